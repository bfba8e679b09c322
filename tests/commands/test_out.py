"""`--out` loses nothing: not a user's file, not another result, and not after a kill."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neurocomp
from neurocomp import InputError, load_result, run_features, run_salience
from neurocomp.datasets import catalogue
from neurocomp.storage.files import sha256
from neurocomp.storage.manifest import MANIFEST_FILE
from tests.commands.test_stored import STORED, inputs, unpacked  # noqa: F401
from tests.stored import write

pytestmark = pytest.mark.usefixtures("inputs")
OUT = Path("out")
PIXELS = {"model": "pixels", "images": "images", "input_size": 4}


def contents(folder=OUT):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def no_work(task, done, total):
    pytest.fail(f"The work began: {task}")


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        ("rsa", "subjects.csv"),
        ("rsa", "report.html"),
        ("glm", "responses.nii.gz"),
        ("prf-fit", "maps/angle.nii.gz"),
        ("prf-fit", "maps"),
        ("searchlight", "maps/other.nii.gz"),
        ("salience", "é.npy"),
        ("salience", "overlays/image2.jpg"),
        ("salience-train", "icf.safetensors"),
        ("features-activations", "activations.h5"),
        ("train", "model.safetensors"),
        ("sweep", "runs/sae/seed0/training.csv"),
    ],
)
def test_a_foreign_file_in_the_way_is_an_error_before_the_work(folder, file):
    command, options = write.commands()[folder]
    if "responses" in options:
        options["responses"] = STORED / "0.2.0/glm/responses.h5"
    put(OUT / file)
    with pytest.raises(InputError, match=f"would overwrite.*{Path(file).name}"):
        getattr(neurocomp, f"run_{command}")(**options, progress=no_work, out=OUT)
    assert contents() == {file: b"mine"}


def test_a_file_that_appears_during_the_work_is_not_overwritten():
    run_features(**PIXELS, out=OUT)
    earlier = contents()
    with pytest.raises(InputError, match=r"would overwrite.*layers\.csv"):
        run_features(**PIXELS, progress=lambda *_: put(OUT / "layers.csv"), out=OUT)
    assert contents() == earlier | {"layers.csv": b"mine"}


def test_a_rerun_replaces_its_result_whole_and_keeps_other_and_edited_files():
    run_salience("images", "luminance", fixations="fixations.csv", out=OUT)
    shutil.copytree(OUT, moved := Path("moved"), copy_function=shutil.copyfile)  # with new times
    put(moved / "overlays/mine.jpg")
    (moved / "image2.npy").write_bytes((moved / "image3.npy").read_bytes())  # of the same size
    run_salience("images/image1.png", "luminance", out=moved)
    ours = {"image1.npy", "overlays/image1.jpg", "result.json", "result.npz", "report.html"}
    assert contents(moved).keys() == {*ours, MANIFEST_FILE, "overlays/mine.jpg", "image2.npy"}
    manifest = json.loads((moved / MANIFEST_FILE).read_bytes())
    assert (manifest["format_version"], manifest["command"]) == (1, "salience")
    hashes = {name: entry["sha256"] for name, entry in manifest["files"].items()}
    assert hashes == {name: sha256(moved / name) for name in ours}


def test_the_other_export_of_features_does_not_stay():
    run_features(**PIXELS, export="activations", out=OUT)
    run_features(**PIXELS, out=OUT)
    assert [path.name for path in OUT.glob("*.h5")] == ["rdms.h5"]


@pytest.mark.parametrize("command", ["list", "cache", "fetch contrast", "regularization runs.csv"])
def test_another_command_leaves_a_result_alone(cli, command):
    run_features(**PIXELS, out=OUT)
    earlier = contents()
    assert "a result of `neurocomp features`" in cli(*command.split(), "--out", OUT, status=2)
    assert contents() == earlier


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    run_salience("images/image1.png", "luminance", out=OUT)
    elsewhere = Path(shutil.move(OUT / "overlays", "elsewhere"))
    (OUT / "overlays").symlink_to(elsewhere.resolve())
    with pytest.raises(InputError, match=r"would overwrite.*overlays"):
        run_salience("images/image2.png", "luminance", out=OUT)

    (OUT / "overlays").rename(OUT / "link")
    (OUT / "link.jpg").symlink_to(picture := tmp_path / "elsewhere/image1.jpg")
    manifest = json.loads((OUT / MANIFEST_FILE).read_bytes())
    for name in ("link/image1.jpg", "link.jpg", "../elsewhere/image1.jpg", str(picture), "", "."):
        manifest["files"][name] = manifest["files"]["overlays/image1.jpg"]
    (OUT / MANIFEST_FILE).write_text(json.dumps(manifest))
    run_salience("images/image2.png", "luminance", out=OUT)
    assert picture.exists() and (OUT / "link.jpg").exists() and not (OUT / "image1.npy").exists()


@pytest.mark.parametrize(
    ("text", "message"), {"[1": "damaged", '{"format_version": 2}': "later neurocomp"}.items()
)
def test_a_manifest_that_cannot_be_read_stops_the_command(text, message):
    put(OUT / MANIFEST_FILE, text)
    with pytest.raises(InputError, match=message):
        run_features(**PIXELS, out=OUT)


def test_a_second_process_is_refused_at_once():
    second = []

    def start_second(task, done, total):
        if task == "Writing" and not done:
            command = [sys.executable, "-m", "neurocomp", "list", "--out", OUT]
            source = {"PYTHONPATH": str(Path(neurocomp.__file__).parents[1])}
            second.append(subprocess.run(command, capture_output=True, env=os.environ | source))

    run_features(**PIXELS, progress=start_second, out=OUT)
    assert second[0].returncode == 2 and b"Another neurocomp command" in second[0].stderr
    assert load_result(OUT).model == "pixels"


@pytest.mark.parametrize("earlier_release", [None, "0.1.0"])
def test_a_kill_at_any_point_leaves_one_whole_result(earlier_release, monkeypatch):
    """A copy of the folder before each change to it is what a kill at that point would leave."""
    if earlier_release:
        unpacked(f"{earlier_release}/salience", OUT)
    else:
        run_salience("images/image1.png", "luminance", out=OUT)
    earlier, copies = contents(), []

    def copying_first(change):
        def changed(*arguments, **options):
            copies.append(shutil.copytree(OUT, Path(f"killed{len(copies)}")))
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        run_salience("images/image1.png", "luminance", center_bias=True, out=OUT)
    later, outcomes = contents(), set()

    def visible(files):
        return {x for x in files.items() if not x[0].startswith((".", MANIFEST_FILE))}

    for copy in copies:
        left = visible(contents(copy))
        assert left <= visible(earlier) or left <= visible(later)
        assert left in (visible(earlier), visible(later)) or not (copy / "result.json").exists()
        rerun = shutil.copytree(copy, Path(f"{copy}-rerun"))
        outcomes.add(is_later := load_result(copy).center_bias)
        assert visible(contents(copy)) == visible(later if is_later else earlier)
        run_salience("images/image1.png", "luminance", out=rerun)
        assert contents(rerun).keys() == later.keys()
    assert outcomes == {False, True}


def test_a_failed_first_run_leaves_no_folder(cli):
    cli("salience", "missing", "--out", "a/b", status=2)
    assert not Path("a").exists()


@pytest.mark.parametrize(
    "command",
    [
        "salience images/image1.png --map luminance --out luminance",
        "features --model pixels --images images --input-size 4 --out pixels",
        "features --model pixels --images images --input-size 4 --out rdms --export rdms",
        "features --model pixels --images images --input-size 4 --out . --layers layer*",
    ],
)
def test_a_folder_may_have_the_name_of_an_options_value(cli, command):
    words = command.split()
    first = cli(*words)
    put(Path(words[words.index("--out") + 1], "mine.png"))
    assert cli(*words) == first


def test_an_input_is_never_altered(cli):
    run_salience("images", "luminance", out=OUT)
    earlier = contents(Path())
    for command in [
        "salience images --map out --out out",
        "salience out/overlays --map luminance --out out",
        "salience images --map luminance --out images",
        "invariance --model pixels --images classes --out classes",
    ]:
        assert "would alter the input" in cli(*command.split(), status=2)
    assert contents(Path()) == earlier


def test_save_overwrites_only_a_saved_result():
    result = run_features(**PIXELS, out=OUT)
    np.savez("arrays.npz", x=[1])
    earlier = contents(Path())
    for name in ("runs.csv", "arrays.npz", "brain.npy", "out/result.json", "out/result.npz"):
        with pytest.raises(InputError, match="Use another name"):
            result.save(name)
    assert contents(Path()) == earlier
    load_result(STORED / "0.2.0/rsa").save("saved.npz")
    result.save("saved.npz")
    assert load_result("saved.npz").model == "pixels"
    with np.load("saved.npz") as file:
        assert json.loads(file["record"].tobytes())["format_version"] == 2


def test_fetched_files_add_up_and_replace_nothing(monkeypatch, tmp_path):
    def entry(name):
        put(path := tmp_path / "share" / name / "images.mat", name)
        file = catalogue.File(f"{name}/images.mat", sha256(path), url="")
        about = {"description": "", "terms": "", "citation": "", "variable": "", "radius": 1}
        return catalogue.Stimuli(file=file, **about)

    entries = catalogue.stimuli() | {name: entry(name) for name in "abc"}
    monkeypatch.setattr(catalogue, "stimuli", lambda: entries)
    monkeypatch.setenv("NEUROCOMP_DATA", str(tmp_path / "share"))
    for name in "aba":
        neurocomp.run_fetch(name, out=OUT)
    put(OUT / "c/images.mat")
    with pytest.raises(InputError, match="would be overwritten"):
        neurocomp.run_fetch("c", progress=no_work, out=OUT)
    assert [(OUT / x / "images.mat").read_text() for x in "abc"] == ["a", "b", "mine"]


def test_a_sweep_keeps_the_runs_that_its_study_no_longer_has():
    Path("study.toml").write_text('[train]\nrecipe = "sae.toml"\ndata = "images"\nseed = 1')
    neurocomp.run_sweep("study.toml", out=unpacked("0.2.0/sweep", OUT))
    assert [load_result(OUT / f"runs/sae/seed{k}").recipe.seed for k in (0, 1)] == [0, 1]
    assert not (OUT / "scores.csv").exists()
