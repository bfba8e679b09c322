"""Responses among the arrays of a MAT, NPY, NPZ or HDF5 file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurocomp.data.arrays import pick_array
from neurocomp.data.columns import heading_key
from neurocomp.data.grids import Voxels, parse_grid
from neurocomp.data.hdf5 import as_text
from neurocomp.data.response_tables import KINDS
from neurocomp.data.responses import Responses
from neurocomp.data.tables import is_text
from neurocomp.errors import InputError, listing


def responses_of_arrays(variables: Mapping[str, Any], name: str | None) -> Responses:
    """A matrix, labelled by the vectors that are beside it in its struct."""
    values = pick_array(variables, name)
    struct = (name or "").rpartition(".")[0].casefold()
    vectors = {
        field: as_text(x)
        for key, x in variables.items()
        for own, _, field in [key.rpartition(".")]
        if (not name or own.casefold() in (struct, "")) and _is_vector(x)
    }
    labels: dict[str, tuple[str, ...]] = {}
    for field, x in vectors.items():
        kind = KINDS.get(heading_key(field))
        if kind and labels.setdefault(kind, x) != x:
            raise InputError(f"Several of {listing(vectors)} could name each {kind}. Keep one.")
    images, voxels, runs = (labels.get(kind) for kind in ("image", "voxel", "run"))
    if not images and not voxels:  # then any vector of distinct words may label an axis
        words = [x for x in vectors.values() if len(set(x)) == len(x) and all(map(is_text, x))]
        rows, columns = (next((x for x in words if len(x) == n), None) for n in values.shape)
        return Responses(values, rows, None if columns is rows else columns, oriented=False)
    place = None
    if "grid" in variables and voxels:
        place = Voxels.labelled(parse_grid(str(variables["grid"])), voxels, "the responses")
    for y in (values, values.T):
        if len(images or y) == len(runs or y) == len(y) and len(voxels or y.T) == len(y.T):
            return Responses(y, images, voxels, True, runs, place)
    raise InputError(f"Its labels do not fit responses of shape {values.shape}.")


def _is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(x, str | int | float) for x in value)
    return isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 0
