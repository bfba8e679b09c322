"""A full disk and a lack of memory end in a short message."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import neurocomp
from tests.commands.test_stored import inputs  # noqa: F401

FULL_DISK = """
import resource, sys
from typer.testing import CliRunner
from tests.conftest import app
for command in sys.argv[1:]:
    for limit in (resource.RLIM_INFINITY, 0, 1000, 2000):  # bytes in any one file
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        run = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        print(run.exit_code, "Free some space" in run.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on a file's size is Linux's")
@pytest.mark.usefixtures("inputs")
def test_a_full_disk_is_a_short_message_and_keeps_the_earlier_result():
    commands = [
        "glm --bold task1.nii --events task1.tsv --tr 2 --out glm",
        "features --model pixels --images images --export activations --input-size 8 --out layers",
        "salience images --map luminance --out maps",
    ]
    environment = os.environ | {"PYTHONPATH": str(Path(neurocomp.__file__).parents[1])}
    run = subprocess.run(
        [sys.executable, "-c", FULL_DISK, *commands],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.splitlines() == ["0 False", "2 True", "2 True", "2 True"] * len(commands)
    for folder in ("glm", "layers", "maps"):
        assert len(neurocomp.load_result(folder).images) == 12
        assert not [*Path(folder).rglob(".*")]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError("Unable to allocate 9 GiB"), "not enough memory (Unable to allocate 9 GiB)"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "There is not enough memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "There is not enough memory"),
        (RuntimeError("CUDA out of memory. " + "Statistics. " * 50), "The GPU has too little"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "The GPU has too little"),
    ],
)
def test_a_lack_of_memory_is_a_short_message(cli, monkeypatch, error, message):
    def too_large(*_):
        raise error

    monkeypatch.setattr("neurocomp.commands.cache.steps.run", too_large)
    assert message in (printed := cli("cache", status=2)) and len(printed) < 150
