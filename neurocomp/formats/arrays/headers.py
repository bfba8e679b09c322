"""What a MAT, NPY, NPZ or HDF5 file holds, from its headers alone, without reading any values."""

import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

_MATLAB_TYPES = {"single": "f4", "double": "f8", "logical": "?", "char": "u2"}


@dataclass(frozen=True)
class Header:
    """The shape and type of an array in a file."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def n_bytes(self) -> int:
        """The size of the array once it is read into memory."""
        return math.prod(self.shape) * self.dtype.itemsize


def read_headers(path: Path) -> dict[str, Header]:
    """The header of each array, by its name. Members of a group are named `group.member`.

    A MAT file older than version 7.3 does not show what lies inside its structs and cells.
    """
    import h5py

    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("rb") as file:
            return {path.stem: _numpy_header(file)}
    if suffix == ".npz":
        return _npz_headers(path)
    if suffix == ".mat" and not h5py.is_hdf5(path):
        return _old_mat_headers(path)
    return _hdf5_headers(path, is_matlab=suffix == ".mat")


def _numpy_header(file: IO[bytes]) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return Header(shape, dtype)


def _npz_headers(path: Path) -> dict[str, Header]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    headers[member.filename.removesuffix(".npy")] = _numpy_header(file)
            else:  # NumPy reads any other member as bytes
                headers[member.filename] = Header((member.file_size,), np.dtype("u1"))
    return headers


def _old_mat_headers(path: Path) -> dict[str, Header]:
    from scipy.io import whosmat

    return {
        name: Header(shape, np.dtype(_MATLAB_TYPES.get(kind, kind)))
        for name, shape, kind in whosmat(path)
        if kind in _MATLAB_TYPES or kind.startswith(("int", "uint"))
    }


def _hdf5_headers(path: Path, is_matlab: bool) -> dict[str, Header]:
    import h5py

    headers = {}

    def note(name: str, member: object) -> None:
        if isinstance(member, h5py.Dataset) and member.shape is not None:  # None: it is empty
            shape = member.shape[::-1] if is_matlab else member.shape  # MATLAB reverses the axes
            headers[name.replace("/", ".")] = Header(shape, member.dtype)

    with h5py.File(path, "r") as file:
        file.visititems(note)
    return headers
