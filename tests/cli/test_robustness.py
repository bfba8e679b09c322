"""Stops in mid-write, a damaged cache, and input far past the limits."""

import gzip
import signal
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from neurocomp import load_result, run_features, run_salience
from neurocomp.datasets.classes import load_classes
from neurocomp.progress import silent

STOPPED = """
import os, signal, sys, numpy, neurocomp
from neurocomp.cli import main
save, calls = numpy.savez, []
def stop(file, **arrays):  # half way through the nth file of arrays
    save(file, **arrays)
    calls.append(os.truncate(getattr(file, "name", file), 100) if len(calls) == {n} else None)
    if len(calls) > {n}:
        {how}
numpy.savez = stop
main()
"""
STOPS = {
    "kill": "os.kill(os.getpid(), signal.SIGKILL)",
    "interrupt": "signal.raise_signal(signal.SIGINT)",
    "full disk": "raise OSError(28, 'No space left on device')",
}


@pytest.mark.parametrize("how", STOPS)
@pytest.mark.parametrize("n", [0, 1], ids=["cache", "result"])
def test_a_stop_in_mid_write_leaves_nothing_half_written(cli, tmp_path, rng, cache, how, n):
    np.save(tmp_path / "rdms.npy", rng.random((3, 91)))
    command = ["rsa", "--brain", tmp_path / "rdms.npy", "--model-rdms", tmp_path / "rdms.npy"]
    command += ["--bootstrap", "0", "--out", out := tmp_path / "out"]
    cli(*command, "--metric", "pearson", "--no-cache")
    script = STOPPED.format(n=n, how=STOPS[how])
    run = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    assert run.returncode == {"kill": -signal.SIGKILL, "interrupt": 130, "full disk": 2}[how]
    assert "Traceback" not in run.stderr and load_result(out).metric == "pearson"
    assert [x.stat().st_size > 100 for x in cache.glob("results/[!.]*")] == [True] * n
    assert cli(*command, "--json")["models"] == cli(*command, "--json", "--no-cache")["models"]
    assert not [*out.glob(".*")]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[: len(x) // 2], lambda x: x[:400] + bytes(99) + x[499:]]
)
def test_a_damaged_entry_is_computed_again(folder, cache, damage):
    def results():
        maps = run_salience(folder, "gbvs").densities
        return run_features("pixels", images=folder, input_size=8).rdms.values, maps

    expected = results()
    for path in cache.glob("results/*"):
        path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_equal(results(), expected)


def test_damaged_decoded_images_are_decoded_again(tmp_path, pictures, cache):
    for k, picture in enumerate(pictures):
        (tmp_path / "ab"[k % 2]).mkdir(exist_ok=True)
        Image.fromarray(picture).save(tmp_path / "ab"[k % 2] / f"{k}.png")
    expected = np.array(load_classes(tmp_path, None, silent).training.pixels)
    [path] = cache.glob("results/*")
    path.write_bytes(path.read_bytes()[:500])
    np.testing.assert_equal(load_classes(tmp_path, None, silent).training.pixels, expected)


def test_the_cache_is_shown_and_only_our_results_are_cleared(cli, folder, cache):
    run_salience(folder, "gbvs")
    (cache / "results/mine.npz").write_text("a user's")
    assert cli("cache", "--json")["parts"][0]["n_files"] == 15
    assert "deleted" in cli("cache", "--clear")
    assert [x.name for x in cache.glob("results/*")] == ["mine.npz"]


CAPPED = """
import resource, sys, nibabel, pandas, pymatreader, scipy.io, neurocomp
names = {name: getattr(neurocomp, name) for name in neurocomp.__all__}
from neurocomp import InputError
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**9,) * 2)
for call in sys.argv[1:]:
    try:
        eval(call, names)
    except InputError as error:
        print(repr(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_files_that_claim_a_terabyte_are_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (1, 1)).save("huge.png")
    png = bytearray((tmp_path / "huge.png").read_bytes())
    for name, side in {"huge.png": 32_000, "large.png": 10_000}.items():
        png[16:24] = struct.pack(">II", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        (tmp_path / name).write_bytes(png)
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (400_000, 400_000)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.write("huge.npy", "record.npy")
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("x", (400_000, 400_000), "f8", chunks=True)
    savemat("huge.mat", {"x": np.ones((3, 3))})
    mat = (tmp_path / "huge.mat").read_bytes()
    (tmp_path / "huge.mat").write_bytes(
        mat.replace(struct.pack("<ii", 3, 3), struct.pack("<ii", 400_000, 400_000))
    )
    header = nib.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000, 100))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    (tmp_path / "huge.safetensors").write_bytes(struct.pack("<Q", 10**12) + b"{}")
    np.save("model.npy", np.arange(91.0))

    calls = [f"run_salience('{name}.png', 'gbvs')" for name in ("huge", "large")]
    for file in ("huge.npy", "huge.npz", "huge.h5", "huge.mat"):
        calls += [
            f"run_rsa({option}='{file}', model_rdms='model.npy')"
            for option in ("brain", "responses")
        ]
    calls += ["run_searchlight('huge.nii.gz', model_rdms='model.npy')", "load_result('huge.npz')"]
    calls += [
        f"run_prf_fit('{x}', apertures='model.npy', radius=5, tr=2)"
        for x in ("huge.nii.gz", "huge.npy")
    ]
    calls += ["run_features('huge.safetensors')"]
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *calls], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 0 and len(run.stdout.splitlines()) == len(calls)
    assert all("huge" in line or "large" in line for line in run.stdout.splitlines())
