"""Arrays in the shape of a volume, such as GLMsingle's (X, Y, Z, trials), which have no affine.

Such an array gives each voxel's indices. A flat list of voxels does not: MATLAB runs through the
first axis fastest ("F", column-major), and NumPy through the last ("C").
"""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import split_name
from neurocomp.formats.scans.reading import find_scans, is_path_list
from neurocomp.labelled.grids import Grid, Order, Surface, Volume, Voxels, long_axes
from neurocomp.labelled.responses import MAX_RESPONSES, Responses

_ORDERS: dict[str, Order] = {".mat": "F", ".npy": "C", ".npz": "C", ".h5": "C", ".hdf5": "C"}


def flattening_order(source: Any) -> Order | None:
    """The order in which the language that made `source` flattens a volume.

    It is "F" for a MAT file, "C" for other arrays, and None for tables and brain images.
    """
    if is_path_list(source) and len(source) == 1:
        [source] = source
    if find_scans(source)[0] or hasattr(source, "to_csv") or isinstance(source, Responses):
        return None
    if isinstance(source, str | os.PathLike):
        return _ORDERS.get(split_name(source)[0].suffix.lower())
    return "C"


def flattened(grid: Volume, order: Order) -> Voxels:
    """Every voxel of a volume, listed in the order in which `ravel(order)` would list them."""
    return Voxels(grid, grid.everything().reshape(grid.shape).ravel(order))


def place_of_array(shape: tuple[int, ...], order: Order) -> Voxels | None:
    """The voxels of a volume of this shape, in the order in which it is flattened.

    A shape such as (N, 1, 1) is a mere list and no volume, so it gives None.
    """
    if len(long_axes(shape)) < 2:
        return None
    return flattened(Volume((*shape, 1)[:3]), order)


def volumes_as_rows(array: np.ndarray) -> tuple[np.ndarray, Voxels | None]:
    """Reshape (X, Y, Z, volumes) to (volumes, voxels), and return the voxels' place too.

    The order of flattening follows the array's memory, so a contiguous array is not copied.
    """
    order: Order = "F" if array.flags.f_contiguous else "C"
    rows = array.reshape((-1, array.shape[-1]), order=order).T
    return rows, place_of_array(array.shape[:-1], order)


def place_of_list(
    grid: Grid, n_voxels: int, orders: tuple[Order | None, Order | None], what: str
) -> Voxels:
    """Place a list of `n_voxels` unlabelled voxels on `grid`, of which it must have every one.

    Vertices have one order. The voxels of a volume have several, so the list and the volume must
    both come from MATLAB, or both from NumPy. `orders` holds the `flattening_order` of each. `what`
    names the list in error messages.
    """
    if n_voxels == len(grid.everything()):
        if isinstance(grid, Surface):
            return Voxels(grid, grid.everything())
        if orders[0] and orders[0] == orders[1]:
            return flattened(grid, orders[0])
    if isinstance(grid, Volume) and not grid.affine:
        raise InputError(
            f"Nothing says where the {n_voxels:,} voxels of {what} lie in the volume of {grid}. "
            "Give them in that shape too, or label each i_j_k, from 0. A list of all its voxels "
            "will do only if both come from MATLAB, or both from NumPy, as their orders differ."
        )
    return Voxels.labelled(grid, ["unlabelled"], what)  # raises, and says how to label them


def responses_within(responses: Responses, within: Voxels | None, what: str) -> Responses:
    """Keep an array's responses at the voxels `within`, which error messages call `what`.

    Responses that cannot be placed in the brain are returned whole. A volume without an affine
    takes that of `within`, and is then treated as a brain image is: a voxel that is 0 throughout is
    missing.
    """
    if within and not responses.place and _lists_every_vertex(responses, within.grid):
        responses = responses.placed(Voxels(within.grid, within.grid.everything()))
    if not (place := responses.place):
        return responses
    lacks_affine = isinstance(place.grid, Volume) and not place.grid.affine
    if within:
        columns, entries = place.shared(within, ("the responses", what))
        responses = responses.at(columns)
        if lacks_affine:
            responses = responses.placed(within[entries])
    if not lacks_affine:
        return responses
    if math.prod(responses.values.shape) > MAX_RESPONSES:
        raise InputError(f"There are over {MAX_RESPONSES:,} responses. Give a --mask.")
    if (is_measured := responses.values.any(axis=0)).all():
        return responses
    return replace(responses, values=np.where(is_measured, responses.values, np.nan))


def _lists_every_vertex(responses: Responses, grid: Grid) -> bool:
    """Whether unlabelled responses have a column for each point of a grid of only one order."""
    has_one_order = isinstance(grid, Surface) or len(long_axes(grid.shape)) < 2
    is_bare = responses.oriented and not responses.voxels
    return has_one_order and is_bare and responses.values.shape[1] == len(grid.everything())
