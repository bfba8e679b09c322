"""Which hemisphere a voxel of a volume lies in, for maps that do not say."""

from pathlib import Path

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.scans.reading import hemisphere_in_name, open_scans
from neurocomp.labelled.grids import Volume, Voxels, require_same_grid

_RIBBONS = ("ribbon.mgz", "ribbon.mgh", "ribbon.nii.gz", "ribbon.nii")
_LEFT_LABELS, _RIGHT_LABELS = (2, 3), (41, 42)  # FreeSurfer's white matter and cortex
_LEAST_SHARE = 0.25  # each side of x = 0 must hold this share of the voxels for it to decide


def in_right_hemisphere(place: Voxels, map_file: Path) -> np.ndarray:
    """A mask (voxels,) of the voxels of a map that lie in the right hemisphere.

    The file's name decides, or else FreeSurfer's ribbon beside it. The plane x = 0 is the scanner's
    middle and not the brain's, so it decides only if it runs between two clusters.
    """
    grid = place.grid
    assert isinstance(grid, Volume)
    if side := hemisphere_in_name(Path(map_file.name)):  # a folder may be named L by chance
        return np.full(len(place.index), side == "rh")
    for name in _RIBBONS:
        if (ribbon := map_file.with_name(name)).is_file():
            return _by_ribbon(grid, place.index, ribbon)
    is_right = _positions(grid, place.index)[:, 0] > 0
    is_balanced = _LEAST_SHARE <= is_right.mean() <= 1 - _LEAST_SHARE
    if is_balanced and not _touch(grid, place.index[is_right], place.index[~is_right]):
        return is_right
    raise InputError(
        "Its angles run from 0 to 180 in both hemispheres, and nothing says which one a voxel "
        "lies in. Put FreeSurfer's ribbon.mgz, on the same grid, beside the maps, or negate the "
        "right hemisphere's angles."
    )


def _by_ribbon(grid: Volume, index: np.ndarray, path: Path) -> np.ndarray:
    """Whether each voxel lies on the right, going by the nearest voxel that the ribbon labels."""
    from scipy.spatial import KDTree

    [ribbon] = open_scans([path])
    require_same_grid({"the pRFs": grid, str(path): ribbon.grid})
    labels = ribbon.read(grid.everything())[0]
    is_labelled = np.isin(labels, _LEFT_LABELS + _RIGHT_LABELS)
    if not is_labelled.any():
        raise InputError(f"{path} lacks FreeSurfer's labels: 3 for left cortex, and 42 for right.")
    nearest, outside = index.copy(), ~is_labelled[index]
    if outside.any():
        labelled = np.flatnonzero(is_labelled)
        _, rows = KDTree(_positions(grid, labelled)).query(_positions(grid, index[outside]))
        nearest[outside] = labelled[rows]
    return np.isin(labels[nearest], _RIGHT_LABELS)


def _positions(grid: Volume, index: np.ndarray) -> np.ndarray:
    """The position of each voxel, (voxels, 3) in mm, with x rising to the right."""
    ijk = np.transpose(np.unravel_index(index, grid.shape))
    return ijk @ grid.matrix[:3, :3].T + grid.matrix[:3, 3]


def _touch(grid: Volume, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a voxel of one set shares a face, an edge or a corner with one of the other."""
    from scipy.spatial import KDTree

    a, b = (np.transpose(np.unravel_index(index, grid.shape)) for index in (first, second))
    steps, _ = KDTree(a).query(b, p=np.inf, distance_upper_bound=1.5)
    return bool(np.isfinite(steps).any())
