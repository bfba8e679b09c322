"""Model RDMs against the RDM of every sphere of a volume (Kriegeskorte et al. 2006)."""

import numpy as np
from threadpoolctl import threadpool_limits

from neurocomp.errors import InputError
from neurocomp.progress import Progress
from neurocomp.rsa.comparators import Metric
from neurocomp.rsa.patterns import TrialDistances
from neurocomp.stats.distances import DISTANCES
from neurocomp.stats.kernels import Kernel
from neurocomp.stats.ranks import merge_ties
from neurocomp.stats.threads import Spread, thread_map

MAX_SPHERE = 5000  # voxels
_ENTRIES_IN_TASK = 250_000
_ROUNDING = 1e-12  # A smaller distance is 0, so that equal patterns tie.
_TASKS_IN_BLOCK = 128  # a block goes to one machine


def sphere(affine: np.ndarray, radius: float) -> np.ndarray:
    """(voxels, 3): the steps from a centre to the voxels within `radius` mm, that one included."""
    if 4.19 * radius**3 > MAX_SPHERE * abs(np.linalg.det(affine[:3, :3])):
        raise InputError(f"A sphere of {radius:g} mm holds over {MAX_SPHERE:,} voxels.")
    reach = (radius * np.linalg.norm(np.linalg.inv(affine[:3, :3]), axis=1) + 1e-4).astype(int)
    steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    return steps[np.linalg.norm(steps @ affine[:3, :3].T, axis=1) <= radius + 1e-4]


def searchlight(
    trials: np.ndarray,
    residuals: np.ndarray | None,
    distances: TrialDistances,
    ijk: np.ndarray,
    steps: np.ndarray,
    models: np.ndarray,
    metric: Metric,
    min_voxels: int,
    progress: Progress,
    spread: Spread = map,
) -> np.ndarray:
    """(models, voxels), for `trials` (trials, voxels) at `ijk` (voxels, 3).

    `residuals` (samples, voxels) are a GLM's, if there are any. A sphere holds only the voxels
    given. With under `min_voxels`, or no RDM, it scores NaN.
    """
    corner = ijk.min(axis=0) + steps.min(axis=0)
    lookup = np.full(ijk.max(axis=0) + steps.max(axis=0) - corner + 1, -1, np.int32)
    lookup[tuple((ijk - corner).T)] = np.arange(len(ijk))
    strides = np.array(lookup.strides) // lookup.itemsize
    centres, offsets, flat = (ijk - corner) @ strides, steps @ strides, lookup.ravel()
    entries = distances.present & ~np.isnan(models).any(axis=0)
    prepared = metric.prepare(metric.restricted(merge_ties(models), entries))
    is_plain = distances.name in DISTANCES
    by_voxel = np.ascontiguousarray(
        (distances.rows(trials) if is_plain else trials).T, trials.dtype
    )
    noise = None if is_plain or residuals is None else np.ascontiguousarray(residuals.T)
    n_rows = by_voxel.shape[1]
    if is_plain:
        size = max(1, _ENTRIES_IN_TASK // (n_rows * (n_rows - 1) // 2))
    else:
        n_values = len(steps) * (n_rows + (0 if noise is None else noise.shape[1]))
        size = max(1, _ENTRIES_IN_TASK // max(models.shape[1], n_values // 4))

    def task(first: int) -> np.ndarray:
        members = flat[centres[first : first + size, None] + offsets]
        if is_plain:
            kind = DISTANCES.index(distances.name)
            rdms, defined = _sphere_rdms(by_voxel, members, kind, min_voxels)
            rdms = distances.of_images(rdms)
        else:
            rdms, defined = _whitened_rdms(by_voxel, noise, members, distances, min_voxels)
        rdms = rdms if entries.all() else metric.restricted(rdms, entries)
        wanted = np.ones((len(models), len(rdms)), bool)
        return np.where(defined, metric.score(prepared, metric.prepare(rdms), wanted), np.nan)

    def block(starts: range) -> np.ndarray:
        with threadpool_limits(1, user_api="blas"):
            return np.hstack([*thread_map(task, starts)])

    starts, parts = range(0, len(ijk), size), []
    blocks = [starts[k : k + _TASKS_IN_BLOCK] for k in range(0, len(starts), _TASKS_IN_BLOCK)]
    progress("Searchlight", 0, len(blocks))
    for scores in spread(block, blocks):
        parts.append(scores)
        progress("Searchlight", len(parts), len(blocks))
    return np.hstack(parts)


def _whitened_rdms(
    by_voxel: np.ndarray,
    noise: np.ndarray | None,
    members: np.ndarray,
    distances: TrialDistances,
    min_voxels: int,
) -> tuple[np.ndarray, np.ndarray]:
    """(spheres, pairs), each under its own noise covariance, and whether each is defined."""
    sizes = np.sum(members >= 0, axis=1)
    rdms = np.zeros((len(members), len(distances.present)))
    for size in np.unique(sizes[sizes >= min_voxels]):  # Spheres of one size make one array.
        alike = members[sizes == size]
        voxels = alike[alike >= 0].reshape(-1, size)
        residuals = None if noise is None else noise[voxels].mT
        rdms[sizes == size] = distances.with_noise(by_voxel[voxels].mT, residuals)
    return rdms, sizes >= min_voxels


@Kernel
def _sphere_rdms(
    by_voxel: np.ndarray, members: np.ndarray, distance: int, min_voxels: int
) -> tuple[np.ndarray, np.ndarray]:
    """(spheres, pairs), and whether each is defined. `distance` counts as in DISTANCES."""
    n = by_voxel.shape[1]
    rdms, defined = np.zeros((len(members), n * (n - 1) // 2)), np.zeros(len(members), np.bool_)
    for s in range(len(members)):
        x = by_voxel[members[s][members[s] >= 0]].astype(np.float64)
        if len(x) < min_voxels:
            continue
        if distance == 0:
            x -= x[0].copy()  # so that a constant pattern becomes exactly 0
            x -= x.sum(axis=0) / len(x)
        elif distance == 2:
            x -= x[:, :1].copy()  # so that an offset cancels nothing
        gram = x.T @ x
        squares = np.diag(gram)
        if distance < 2 and squares.min() == 0:
            continue
        defined[s], first = True, 0
        scale = 1 / np.sqrt(np.maximum(squares, 1e-300))
        for i in range(n - 1):
            out, row = rdms[s, first : first + n - 1 - i], gram[i, i + 1 :]
            if distance == 2:
                for j in range(len(out)):
                    lengths = squares[i] + squares[i + 1 + j]
                    value = lengths - 2 * row[j]
                    out[j] = np.sqrt(value) if value > _ROUNDING * lengths else 0
            else:
                others = scale[i + 1 :]
                for j in range(len(out)):
                    value = 1 - row[j] * scale[i] * others[j]
                    out[j] = value if value > _ROUNDING else 0
            first += len(out)
    return rdms, defined
