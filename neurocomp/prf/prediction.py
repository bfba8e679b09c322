"""A voxel's response to a map: the mean of the map under its pRF (thesis Eq. 8.1 and 8.2).

    p = Σ w_i S_i / Σ w_i        w_i = exp(-((x_i - x)² + (y_i - y)²) / 2σ²)

A Gaussian of width σ is one of width s convolved with one of width √(σ² - s²). So the maps are
blurred once for each half-octave of s, on a grid as coarse as that blur allows, and each voxel
finishes the job on some 25 × 25 nodes of the grid that suits it. All weights are positive, so
nothing cancels. Tiny pRFs, and those far off the image, are summed over the pixels themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError, require_positive
from neurocomp.stats.kernels import Kernel, ReorderingKernel
from neurocomp.stats.threads import thread_map

_FINEST = 2.0  # pixels: the blur s of the first grid
_STEP = 0.75  # of s: summing over such a grid, in place of integrating, errs by 5e-8
_TAIL = 36.0  # weights under exp(-_TAIL / 2) of the nearest pixel's are left out
_FARTHEST = 5.0  # σ off the image; beyond this, the grids' own cut tails would matter
_IMAGES_AT_ONCE = 64
_VOXELS_IN_TASK = 512


class _Axis(NamedTuple):
    nodes: np.ndarray  # evenly spaced positions, in pixels
    mass: np.ndarray  # what an image of ones is at each node


class _Grid(NamedTuple):
    blur: float
    rows: _Axis
    columns: _Axis
    values: np.ndarray  # float32 (images, rows, columns)


def predict(
    maps: ArrayLike, x: ArrayLike, y: ArrayLike, sigma: ArrayLike, radius: float = 5.5
) -> np.ndarray:
    """Predict each voxel's response to each map, as (images, voxels).

    `maps` is (images, H, W), and the pRFs' `x`, `y` and `sigma` are (voxels,), in degrees. Each map
    is first normalised to sum 1; one of zeros counts as uniform. Row 0 is the top, y points up, and
    `radius` is half the image's width in degrees, edge to edge.
    """
    maps = np.asarray(maps)
    if maps.ndim != 3 or not maps.size or maps.dtype.kind not in "biuf":
        raise InputError(f"maps must be numbers (images, H, W), not {maps.dtype} {maps.shape}.")
    x, y, sigma = _checked(x, y, sigma, radius)
    result = np.empty((len(maps), len(x)))
    for first in range(0, len(maps), _IMAGES_AT_ONCE):
        some = slice(first, first + _IMAGES_AT_ONCE)
        scaled, totals = _in_single_precision(maps[some])
        means = weighted_means(scaled, x, y, sigma, radius)
        np.divide(means, np.where(totals > 0, totals, 1)[:, None], out=result[some])
        result[some][totals == 0] = 1 / maps[0].size
    return result


def weighted_means(
    maps: np.ndarray, x: np.ndarray, y: np.ndarray, sigma: np.ndarray, radius: float
) -> np.ndarray:
    """Average float32 maps (images, H, W) under each pRF, giving (images, voxels).

    This is `predict` without its checks, and without normalising the maps.
    """
    n_images, height, width = maps.shape
    per_degree = width / (2 * radius)
    centres = np.stack([(height - 1) / 2 - y * per_degree, (width - 1) / 2 + x * per_degree], 1)
    sizes = np.clip(sigma * per_degree, 1e-3, 1e100)
    nearest = np.clip(centres.round(), 0, [height - 1, width - 1])
    gaps = ((centres - nearest) / sizes[:, None]) ** 2

    # The coarsest grid with s ≤ σ / √2, counted in half-octaves from the finest; -1 for pixels.
    levels = np.floor(2 * np.log2(np.minimum(sizes, height + width) / _FINEST) - 1).clip(min=-1)
    levels[gaps.max(axis=1) > _FARTHEST**2] = -1

    means = np.empty((len(x), n_images), np.float32)
    rows, columns = (_Axis(np.arange(n, dtype=float), np.ones(n)) for n in (height, width))
    grid = _Grid(0, rows, columns, maps)
    for level in np.unique(levels):
        if level >= 0:
            grid = _coarser(grid, _FINEST * 2 ** (level / 2), (height, width))
        _fill(means, np.flatnonzero(levels == level), grid, centres, sizes, gaps)
    return means.T


def _checked(x: ArrayLike, y: ArrayLike, sigma: ArrayLike, radius: float) -> np.ndarray:
    columns = [np.atleast_1d(np.asarray(values, dtype=float)) for values in (x, y, sigma)]
    if len(shapes := {values.shape for values in columns}) > 1 or columns[0].ndim > 1:
        raise InputError(f"x, y and sigma must all be (voxels,), not {sorted(shapes)}.")
    require_positive(radius=radius)
    prfs = np.array(columns)
    if (bad := np.flatnonzero(~np.isfinite(prfs).all(axis=0) | (prfs[2] <= 0))).size:
        raise InputError(
            f"x, y and sigma must be finite, and sigma above 0. {len(bad)} voxels fail, "
            f"the first at index {bad[0]}."
        )
    return prfs


def _in_single_precision(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps as float32, rescaled only if they would not fit, and the sum of each."""

    def sum_if_valid(values: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return values.sum(dtype=np.result_type(values, "f4")) if values.min() >= 0 else np.nan

    totals = np.array([*thread_map(sum_if_valid, list(maps))], dtype=float)
    if not np.isfinite(totals).all():
        raise InputError("Maps must be finite and not negative: densities, not log densities.")
    if ((totals > 0) & (totals < 1e-6) | (totals > 1e20)).any():
        maps, totals = maps / np.where(totals > 0, totals, 1)[:, None, None], np.sign(totals)
    return np.ascontiguousarray(maps, np.float32), totals


def _coarser(grid: _Grid, blur: float, shape: tuple[int, int]) -> _Grid:
    """Blur further, to a total of `blur` pixels, onto nodes that reach past the image."""

    def along(axis: _Axis, n_pixels: int) -> tuple[_Axis, np.ndarray]:
        nodes = np.arange(-7 * blur, n_pixels + 7 * blur, _STEP * blur)
        squares = (nodes[:, None] - axis.nodes) ** 2 / (blur**2 - grid.blur**2)
        # Cut the tails before they become denormal floats, which are slow.
        kernel = np.exp(-squares / 2, where=squares < 64, out=np.zeros_like(squares))
        kernel /= kernel.sum(axis=1).max()
        return _Axis(nodes, kernel @ axis.mass), kernel.astype(np.float32)

    (rows, down), (columns, across) = along(grid.rows, shape[0]), along(grid.columns, shape[1])
    narrow = grid.values.reshape(-1, len(grid.columns.nodes)) @ across.T
    return _Grid(blur, rows, columns, down @ narrow.reshape(len(grid.values), -1, len(across)))


def _fill(
    means: np.ndarray,
    voxels: np.ndarray,
    grid: _Grid,
    centres: np.ndarray,
    sizes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    values = np.ascontiguousarray(np.moveaxis(grid.values, 0, -1))
    voxels = voxels[np.argsort(centres[voxels, 0])]  # neighbours share rows in the CPU's cache

    def task(first: int) -> None:
        some = voxels[first : first + _VOXELS_IN_TASK]
        variances = sizes[some] ** 2 - grid.blur**2
        means[some] = _means(values, grid.rows, grid.columns, centres[some], variances, gaps[some])

    list(thread_map(task, range(0, len(voxels), _VOXELS_IN_TASK)))


@Kernel
def _profile(axis: _Axis, centre: float, variance: float, gap: float) -> tuple[int, np.ndarray]:
    """The first node that counts, and the weights from there on, which turn `mass` into 1."""
    nodes, last = axis.nodes, len(axis.nodes) - 1
    step = nodes[1] - nodes[0] if last else 1.0
    reach = np.sqrt(variance * (_TAIL + gap))
    first = int(min(max(np.floor((centre - reach - nodes[0]) / step), 0), last))
    stop = int(min(max(np.ceil((centre + reach - nodes[0]) / step), 0), last)) + 1
    nearest = np.inf  # its weight is 1, so that no pRF gives 0 / 0
    for k in range(first, stop):
        nearest = min(nearest, abs(nodes[k] - centre))
    weights, total = np.empty(stop - first, np.float32), 0.0
    for k in range(first, stop):
        distance = abs(nodes[k] - centre)
        exponent = (distance - nearest) * (distance + nearest) / variance
        weights[k - first] = np.exp(-exponent / 2) if exponent < 80 else 0.0
        total += weights[k - first] * axis.mass[k]
    for k in range(len(weights)):
        weights[k] /= total
    return first, weights


@ReorderingKernel
def _means(
    values: np.ndarray,
    rows: _Axis,
    columns: _Axis,
    centres: np.ndarray,
    variances: np.ndarray,
    gaps: np.ndarray,
) -> np.ndarray:
    """(voxels, images) from `values` (rows, columns, images)."""
    n_images = values.shape[2]
    flat = values.reshape(len(values), -1)
    means = np.zeros((len(centres), n_images), np.float32)
    for v in range(len(centres)):
        top, down = _profile(rows, centres[v, 0], variances[v], gaps[v, 0])
        left, across = _profile(columns, centres[v, 1], variances[v], gaps[v, 1])
        strip = np.zeros(len(across) * n_images, np.float32)
        for i in range(len(down)):
            row, weight = flat[top + i, left * n_images :], down[i]
            for k in range(len(strip)):
                strip[k] += weight * row[k]
        mean = means[v]
        for j in range(len(across)):
            node, weight = strip[j * n_images :], across[j]
            for k in range(n_images):
                mean[k] += weight * node[k]
    return means
