"""The named arrays of a MAT, NPY, NPZ or HDF5 file."""

import glob
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neurocomp.data.hdf5 import read_hdf5
from neurocomp.data.images import natural_key
from neurocomp.data.matlab import read_mat
from neurocomp.errors import InputError, choose, listing

MAX_BYTES = 16e9
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".par", ".1d")


def name_splits(source: str | os.PathLike[str]) -> Iterator[tuple[Path, str | None]]:
    """Each way to read PATH[:NAME]. Either part may hold colons."""
    text = os.fspath(source)
    for cut in [len(text), *(match.start() for match in re.finditer(":", text))]:
        yield Path(text[:cut]).expanduser(), text[cut + 1 :] or None


def matches(pattern: str | os.PathLike[str]) -> list[Path]:
    """The path, if it exists, or else those that it matches as a pattern, in natural order."""
    path = Path(pattern).expanduser()
    found = [path] if path.exists() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    return sorted(found, key=lambda x: natural_key(str(x)))


def split_name(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file and the name of FILE[:NAME]."""
    for path, name in name_splits(source):
        if path.is_file():
            return path, name
    raise InputError(f"No such file: {os.fspath(source)}")


def is_text_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_TEXT_SUFFIXES)


def read_variables(path: Path) -> dict[str, Any]:
    readers = {".mat": read_mat, ".npy": _read_numpy, ".npz": _read_numpy}
    readers |= {".h5": read_hdf5, ".hdf5": read_hdf5}
    if path.suffix.lower() not in readers:
        raise InputError(f"Numbers are read from {listing([*readers, *_TEXT_SUFFIXES])} files.")
    try:
        if (size := _unpacked_bytes(path)) > MAX_BYTES:
            raise InputError(
                f"It holds {size / 1e9:,.0f} GB, and the limit is {MAX_BYTES / 1e9:g}."
            )
        return readers[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        if "pickle" in str(error):
            raise InputError(
                "It is not a plain array, and pickled objects are never loaded. "
                "Save numbers as a float array, and labels as a string array."
            ) from error
        raise InputError(f"It is damaged, or not a {path.suffix} file ({error}).") from error


def _unpacked_bytes(path: Path) -> int:
    """What reading the file would take, by its headers."""
    sizes = [path.stat().st_size]
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            return sum(x.file_size for x in archive.infolist())
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            file.visititems(lambda _, x: sizes.append(getattr(x, "nbytes", 0)))
    return max(sizes[0], sum(sizes[1:]))


def _read_numpy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        return {path.stem: content} if isinstance(content, np.ndarray) else dict(content)


def flatten(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Fields of structs as `struct.field`, except in the MATLAB toolbox's struct of RDMs."""
    for key, value in group.items():
        if _is_plain_struct(value):
            yield from flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(map(_is_plain_struct, value)):
            yield from flatten({str(k): x for k, x in enumerate(value, 1)}, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_plain_struct(value: Any) -> bool:
    return isinstance(value, dict) and "RDM" not in value


def pick_array(variables: Mapping[str, Any], name: str | None, n_axes: int = 2) -> np.ndarray:
    """The numeric array of `n_axes` that is called `name`, or else the only one, as floats."""
    arrays = {
        key: value if value.ndim == n_axes else value.squeeze()
        for key, value in variables.items()
        if isinstance(value, np.ndarray) and n_axes in (value.ndim, value.squeeze().ndim)
        if value.dtype.kind in "biuf" and value.size
    }
    if not arrays:
        shapes = (f"{key} {getattr(value, 'shape', '')}" for key, value in variables.items())
        raise InputError(f"It holds no numbers on {n_axes} axes, only: {listing(shapes)}.")
    if name is None and len(arrays) > 1:
        raise InputError(f"It holds several arrays: {listing(arrays)}. Pick one by FILE:NAME.")
    array = arrays[choose("variable", name or next(iter(arrays)), arrays)]
    return array.astype(np.result_type(array, np.float32), copy=False)
