"""Valid files that are too large are refused truthfully, in a process with little memory."""

import gzip
import struct
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from neurocomp import InputError
from neurocomp.formats.arrays.reading import read_variables, stored_shapes
from neurocomp.formats.rdms.reading import load_rdms
from tests.cli.test_robustness import CAPPED

SHAPES = {"square": (12_000, 12_000), "condensed": (1, 12_000 * 11_999 // 2)}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")


def errors_under_cap(calls):
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *calls], capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    return dict(zip(calls, run.stdout.splitlines(), strict=True))


def sparse_npy(path, shape):
    """A valid file of zeros, which takes no room on disk."""
    np.lib.format.open_memmap(path, "w+", np.float64, shape)


def write_headers(name, shape):
    """Files of each kind with this shape. The .npz and .mat end early, so only headers will do."""
    sparse_npy(f"{name}.npy", shape)
    with zipfile.ZipFile(f"{name}.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with h5py.File(f"{name}.h5", "w") as file:
        file.create_dataset("group/x", shape, "f8", chunks=True)
    savemat(f"{name}.mat", {"x": np.ones((3, 3))})
    with open(f"{name}.mat", "r+b") as file:  # noqa: PTH123
        file.seek(file.read().index(struct.pack("<ii", 3, 3)))
        file.write(struct.pack("<ii", *shape))
    return [f"{name}.{suffix}" for suffix in ("npy", "npz", "h5", "mat")]


def test_too_many_images_are_refused_with_the_limit_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("small.npy", np.arange(91.0))
    np.save("tall.npy", np.random.default_rng(0).random((20_000, 14)))
    files = ["tall.npy", *(x for name, shape in SHAPES.items() for x in write_headers(name, shape))]
    calls = [f"run_rsa(brain='{file}', model_rdms='small.npy')" for file in files]
    calls += [f"run_rsa(brain='small.npy', model_rdms='{file}')" for file in files]
    calls += ["run_rsa(responses='tall.npy', model_rdms='small.npy')"]
    for call, message in errors_under_cap(calls).items():
        assert "10,000" in message and "damaged" not in message, call


@pytest.mark.parametrize(("n_lines", "n_cells"), [(12_000, 12_000), (1, SHAPES["condensed"][1])])
def test_text_is_counted_before_it_is_read(tmp_path, n_lines, n_cells):
    # A gzip file may be made of many parts, so one line is compressed only once.
    line = gzip.compress(b"0," * (n_cells - 1) + b"0\n", compresslevel=1)
    (tmp_path / "x.csv.gz").write_bytes(line * n_lines)
    with pytest.raises(InputError, match="limit is 10,000 images"):
        load_rdms(tmp_path / "x.csv.gz")


def test_a_valid_file_larger_than_memory_is_not_called_damaged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("small.npy", np.arange(91.0))
    sparse_npy("wide.npy", (450, 1_000_000))
    with h5py.File("wide.h5", "w") as file:
        file.create_dataset("x", (450, 1_000_000), "f8", chunks=True)
    calls = [f"run_rsa(responses='wide.{x}', model_rdms='small.npy')" for x in ("npy", "h5")]
    assert all("too little memory" in message for message in errors_under_cap(calls).values())
    assert read_variables(tmp_path / "wide.npy")["wide"][-1, -1] == 0  # mapped, without the cap


def test_a_truncated_file_is_damaged_however_much_it_claims(tmp_path):
    sparse_npy(path := tmp_path / "x.npy", (450, 1_000_000))
    with path.open("r+b") as file:
        file.truncate(1000)
    assert stored_shapes(path) == {"x": (450, 1_000_000)}
    with pytest.raises(InputError, match="damaged"):
        read_variables(path)
