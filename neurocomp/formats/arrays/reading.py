"""The named arrays of a MAT, NPY, NPZ or HDF5 file."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, choose, is_out_of_memory, listing
from neurocomp.formats.arrays.hdf5 import read_hdf5
from neurocomp.formats.arrays.headers import read_headers
from neurocomp.formats.arrays.matlab import read_mat
from neurocomp.labelled.images import natural_key

MAX_BYTES = 16e9
_MAPPED_BYTES = 100e6  # a larger .npy is mapped into memory, not copied
_PICKLED = (
    "It is not a plain array, and pickled objects are never loaded. "
    "Save numbers as a float array, and labels as a string array."
)
_GLMSINGLE_HINT = "If GLMsingle wrote it, run that with wanthdf5=1, and give its .hdf5 file."
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".par", ".1d", *WORKBOOK_SUFFIXES)


def name_splits(source: str | os.PathLike[str]) -> Iterator[tuple[Path, str | None]]:
    """Yield each way to split PATH[:NAME] into a path and a name, since either may hold colons.

    The first takes the whole text as the path, with None as the name.
    """
    text = os.fspath(source)
    for cut in [len(text), *(match.start() for match in re.finditer(":", text))]:
        yield Path(text[:cut]).expanduser(), text[cut + 1 :] or None


def matches(pattern: str | os.PathLike[str]) -> list[Path]:
    """The path itself if it exists, or else the paths that match it as a glob, in natural order."""
    if (path := Path(pattern).expanduser()).exists():
        return [path]
    paths = glob.glob(str(path), recursive=True)  # noqa: PTH207
    return sorted(map(Path, paths), key=lambda x: natural_key(str(x)))


def split_name(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split FILE[:NAME] into an existing file, and the name or None."""
    for path, name in name_splits(source):
        if path.is_file():
            return path, name
    raise InputError(f"No such file: {os.fspath(source)}")


def is_table_file(path: Path) -> bool:
    """Whether the suffix is that of a text table or a workbook, perhaps gzipped."""
    return path.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)


def is_array_file(path: Path) -> bool:
    """Whether the suffix is that of a MAT, NPY, NPZ or HDF5 file."""
    return path.suffix.lower() in _READERS


def read_variables(path: Path) -> dict[str, Any]:
    """Read a file's variables by name. The array of an .npy file is named after the file.

    A large .npy file is mapped into memory, and read as it is used. Pickled objects are refused.
    """
    with reading(path):
        headers = read_headers(path)
        if path.suffix.lower() == ".npy" and headers[path.stem].dtype.hasobject:
            raise InputError(f"{_PICKLED} {_GLMSINGLE_HINT}")
        size = max(path.stat().st_size, sum(header.n_bytes for header in headers.values()))
        if size > MAX_BYTES:
            raise InputError(
                f"It holds {size / 1e9:,.0f} GB, and the limit is {MAX_BYTES / 1e9:g}."
            )
        variables = _READERS[path.suffix.lower()](path)
    for name, header in headers.items():
        # MAT files lose their axes of length 1, but (X, Y, 1, trials) needs all four.
        if len(header.shape) == 4 and isinstance(variables.get(name), np.ndarray):
            variables[name] = variables[name].reshape(header.shape)
    return variables


def read_flat(path: Path) -> dict[str, Any]:
    """Read a file's variables, with the fields of its structs named as `flatten` names them."""
    return dict(flatten(read_variables(path)))


def stored_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shapes of a file's arrays by name, from its headers alone."""
    with reading(path):
        return {name: header.shape for name, header in read_headers(path).items()}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises for a file into an error that gives the true cause."""
    if path.suffix.lower() not in _READERS:
        raise InputError(f"Numbers are read from {listing([*_READERS, *_TABLE_SUFFIXES])} files.")
    try:
        yield
    except InputError, PermissionError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        if is_out_of_memory(error):
            raise InputError(
                f"There is too little memory to read it ({path.stat().st_size / 1e9:.1f} GB on "
                "disk). Allow this process more memory, or save only the part that is needed."
            ) from error
        if "pickle" in str(error):
            raise InputError(_PICKLED) from error
        raise InputError(f"It is damaged, or not a {path.suffix} file ({error}).") from error


def _read_npy(path: Path) -> dict[str, Any]:
    mapped = np.load(path, mmap_mode="c", allow_pickle=False)  # changes never reach the file
    return {path.stem: np.asarray(mapped) if mapped.nbytes > _MAPPED_BYTES else np.array(mapped)}


def _read_npz(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


_READERS = {
    ".mat": read_mat,
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
}


def flatten(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (name, value) for each variable, with the fields of structs named `struct.field`.

    Structs in a list are numbered from 1, as in `cells.2.field`. A struct with a field `RDM`, as
    the MATLAB toolbox writes, is kept whole.
    """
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
    """Pick the numeric array with `n_axes` axes that is called `name`, and return it as floats.

    If `name` is None, there must be only one such array. Extra axes of length 1 are dropped.
    """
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


def is_vector(value: Any) -> bool:
    """Whether a value is a list of strings or numbers, or an array of one axis, and not empty."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(x, str | int | float) for x in value)
    return isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 0
