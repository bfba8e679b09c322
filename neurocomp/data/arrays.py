"""The named arrays of a MAT, NPY, NPZ or HDF5 file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data.hdf5 import read_hdf5
from neurocomp.data.matlab import read_mat
from neurocomp.errors import InputError, choose, listing

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


def split_name(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split FILE[:NAME]. Either part may hold colons."""
    text = os.fspath(source)
    for cut in [len(text), *(match.start() for match in re.finditer(":", text))]:
        if (path := Path(text[:cut]).expanduser()).is_file():
            return path, text[cut + 1 :] or None
    raise InputError(f"No such file: {text}")


def read_variables(path: Path) -> dict[str, Any]:
    readers = {".mat": read_mat, ".npy": _read_numpy, ".npz": _read_numpy}
    readers |= {".h5": read_hdf5, ".hdf5": read_hdf5}
    if path.suffix.lower() not in readers:
        raise InputError(f"Numbers are read from {listing([*readers, *TEXT_SUFFIXES])} files.")
    try:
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


def _read_numpy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        return {path.stem: content} if isinstance(content, np.ndarray) else dict(content)


def flatten(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Fields of structs as `struct.field`, except in the MATLAB toolbox's struct of RDMs."""
    for key, value in group.items():
        if isinstance(value, dict) and "RDM" not in value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def pick_matrix(variables: Mapping[str, Any], name: str | None) -> np.ndarray:
    """The numeric array of two axes that is called `name`, or else the only one."""
    matrices = {
        key: value
        for key, value in variables.items()
        if isinstance(value, np.ndarray) and value.squeeze().ndim == 2
        if value.dtype.kind in "biuf"
    }
    if not matrices:
        shapes = (f"{key} {getattr(value, 'shape', '')}" for key, value in variables.items())
        raise InputError(f"It holds no matrix of numbers, only: {listing(shapes)}.")
    if name is None and len(matrices) > 1:
        raise InputError(f"It holds several matrices: {listing(matrices)}. Pick one by FILE:NAME.")
    return matrices[choose("variable", name or next(iter(matrices)), matrices)].squeeze()
