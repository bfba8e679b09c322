"""The columns of pRFs among arrays: a vector or a volume for each parameter, or one matrix."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import pick_array
from neurocomp.formats.arrays.volumes import place_of_array, volumes_as_rows
from neurocomp.formats.prfs.conventions import CONVENTIONS, DEFAULT
from neurocomp.formats.tables.columns import MissingColumnError, Spellings, heading_key
from neurocomp.labelled.grids import Order, Voxels, long_axes

Table = list[tuple[str, Any]]  # (heading, values)

# A prfpy array has x, y, size, amplitude and baseline; then the model's own columns; then two for
# the HRF, which older releases may leave out; and r2 last. By model, it has this many:
#   Gaussian 6 or 8; compressive 7 or 9; difference of Gaussians 8 or 10; normalisation 10 or 12.
# Models that share a count agree on the columns that are read. Four are x, y, size and r2.
_PRFPY_WIDTHS = (4, 6, 7, 8, 9, 10, 12)
_PRFPY_COMPRESSIVE = (7, 9)
_PRFPY_EXPONENT = 5  # its column, counted from 0
_MOST_COLUMNS = 16  # a longer axis is one of voxels


def columns_of_arrays(
    variables: Mapping[str, Any],
    name: str | None,
    convention: str,
    spellings: Spellings,
    order: Order,
) -> tuple[Table, Voxels | None]:
    """Find the pRF parameters among a file's arrays, as columns with an entry a voxel.

    They are a vector or volume for each parameter, or else one matrix. `name` picks the struct or
    matrix. The voxels' place is returned too if the arrays are volumes, and `order` is how the
    language that wrote them flattens one.
    """
    tool = CONVENTIONS[convention]
    struct = name
    if not name and any(key.startswith(f"{tool.struct}.") for key in variables):
        struct = tool.struct
    fields = [
        (re.sub(r".*\.(?!major$)", "", key), value)
        for key, value in variables.items()
        if struct is None or key.startswith(f"{struct}.")
    ]
    first = tool.required[0]
    for heading, values in fields:
        if heading_key(heading) in (first, *tool.spellings[first]):
            return _flat_fields(fields, np.shape(values), spellings, order)
    if convention not in (DEFAULT, "prfpy") or (len(fields) > 3 and not name):
        return fields or [*variables.items()], None

    candidates = [x for key, x in variables.items() if name in (None, key)]
    place = None
    if any(len(long_axes(getattr(x, "shape", ()))) > 2 and x.ndim == 4 for x in candidates):
        rows, place = volumes_as_rows(pick_array(variables, name, n_axes=4))
        matrix = rows.T
    else:
        matrix = pick_array(variables, name)
    table = _prfpy_columns(matrix) if convention == "prfpy" else _plain_columns(matrix)
    beside = [(heading, x) for heading, x in fields if getattr(x, "ndim", 1) == 1]
    return table + [(k, x) for k, x in beside if np.shape(x) == table[0][1].shape], place


def _flat_fields(
    fields: Table, shape: tuple[int, ...], spellings: Spellings, order: Order
) -> tuple[Table, Voxels | None]:
    """Flatten the parameters into vectors if they are volumes of `shape`, and give their place."""
    if len(long_axes(shape)) < 2:
        return fields, None
    if len(shape) > 3 and long_axes(shape[3:]):
        raise InputError(f"Its arrays are {shape}, which holds several fits of each voxel.")
    wanted = {key for name, others in spellings.items() for key in (name, *others)}
    flat = []
    for heading, values in fields:
        if heading_key(heading) in wanted and np.ndim(values) > 1:
            if long_axes(np.shape(values)) != long_axes(shape):
                raise InputError(f"{heading} is {np.shape(values)}, unlike the others' {shape}.")
            values = np.ravel(values, order)
        flat.append((heading, values))
    return flat, place_of_array(shape, order)


def _plain_columns(matrix: np.ndarray) -> Table:
    """Name the columns of a matrix of x, y, sigma and perhaps r2, which may be transposed."""
    for rows in (matrix.T, matrix):
        if len(rows) in (3, 4):
            return [*zip(["x", "y", "sigma", "r2"], rows, strict=False)]
    raise MissingColumnError(f"pRFs are (voxels, 4): x, y, sigma and r2, not {matrix.shape}.")


def _prfpy_columns(matrix: np.ndarray) -> Table:
    """Pick the columns that we need from an array of prfpy's, which may be transposed."""
    rows = matrix if matrix.shape[1] > _MOST_COLUMNS else matrix.T
    if len(rows) not in _PRFPY_WIDTHS:
        raise InputError(
            f"No model of prfpy gives an array of shape {matrix.shape}: they have 6 to 10 columns, "
            "or 12. Give a table headed x, y, size, r2 and, if it is compressive, n."
        )
    table = [("x", rows[0]), ("y", rows[1]), ("sigma", rows[2]), ("r2", rows[-1])]
    if len(rows) in _PRFPY_COMPRESSIVE:
        table.append(("exponent", rows[_PRFPY_EXPONENT]))
    return table
