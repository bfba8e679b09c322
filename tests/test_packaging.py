import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_holds_the_catalogue_and_runs_anywhere(tmp_path):
    root = Path(__file__).parents[1]
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root]
    subprocess.run(build, check=True, capture_output=True)  # by way of the source distribution
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [path.name for path in site.iterdir() if "dist-info" not in path.name] == ["neurocomp"]

    command = [sys.executable, "-m", "neurocomp", "list", "--json"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    (site / "neurocomp/catalogue/models/wrn_light.toml").unlink()  # shows which copy is read
    run = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    names = {item["name"] for item in json.loads(run.stdout)["models"]}
    assert "wrn_heavier" in names and "wrn_light" not in names
