"""MAT files of every version, as the same Python values."""

from pathlib import Path
from typing import Any

import numpy as np


def read_mat(path: Path) -> dict[str, Any]:
    """Read the variables of a MAT file, by name.

    A struct is a dict, and a struct array a dict of lists. A cell array is a list. Lists run in
    MATLAB's column-major order, and numeric arrays keep MATLAB's axes, less those of length 1.
    """
    from scipy.io import loadmat, matlab

    if matlab.matfile_version(path)[0] == 2:  # version 7.3, which is HDF5
        import pymatreader

        return pymatreader.read_mat(path)
    # pymatreader 1.3 drops elements of an older file's struct array that has several axes.
    variables = loadmat(path, squeeze_me=True)
    return {name: _plain(value) for name, value in variables.items() if not name.startswith("__")}


def _plain(value: Any) -> Any:
    """Turn SciPy's record and object arrays into dicts and lists, at every depth."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.names:
        return {name: _plain(value[name]) for name in value.dtype.names}
    if value.dtype == object:
        return [*map(_plain, value.ravel(order="F"))] if value.ndim else _plain(value.item())
    return value
