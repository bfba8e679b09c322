"""The Gaussians under which a layer's channels are pooled, one of which is like a voxel's pRF.

A field is a column of (3, fields): x, y and σ. Lengths are in half-widths of the image, from its
centre, with x to the right and y up.
"""

from dataclasses import dataclass

import numpy as np

from neurocomp.stats.missing import ratio

FLAT = 1.6  # a σ under which all of the image counts about equally
# The σ of each size of field, and how many of them lie side by side across the image.
_USUAL = ((FLAT, 1), (0.8, 1), (0.4, 3), (0.2, 5))
_FINER = ((0.1, 10), (0.05, 20))
_MOST_POOLED = 20_000  # fields × channels, which sets the cost of a fit
_AVERAGED = 8  # fields, of the 10 or more that a grid has
_FEWEST_MEASURED, _MOST_MEASURED = 64, 1024  # how many fields may stand for measured pRFs


@dataclass(frozen=True, eq=False)
class Cells:
    """Where the columns and the rows of a feature map lie in the image."""

    x: np.ndarray
    y: np.ndarray

    @property
    def step(self) -> float:
        """The distance between neighbouring cells."""
        return float(max(np.ptp(x) / max(len(x) - 1, 1) for x in (self.x, self.y)))

    def weights(self, fields: np.ndarray) -> np.ndarray:
        """Each field's weight on each cell, as float32 (fields, rows × columns) that sums to 1."""
        x, y, sigma = fields[..., None]
        across, down = _profiles((self.x - x) / sigma), _profiles((self.y - y) / sigma)
        return (down[:, :, None] * across[:, None]).reshape(len(x), -1)


def _profiles(distances: np.ndarray) -> np.ndarray:
    """Gaussian weights that sum to 1 in each row. The nearest cell always has some weight."""
    exponents = distances**2 / 2
    exponents -= exponents.min(axis=1, keepdims=True)
    weights = np.where(exponents < 18, np.exp(-exponents), 0)  # Denormal floats would be slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def grid_of_fields(cells: Cells, n_channels: int, aspect: float) -> np.ndarray:
    """The fields among which pRFs are sought, in an image of height `aspect` times its width.

    There are 36 in a square image. Finer ones are added where the map is fine enough to tell them
    apart, and has so few channels that they cost little.
    """
    longer, fields = max(1, aspect), np.empty((3, 0))
    for sigma, n_across in (*_USUAL, *_FINER):
        x, y = np.meshgrid(*(_centres(half, n_across * half / longer) for half in (1, aspect)))
        more = np.hstack([fields, [x.ravel(), y.ravel(), np.full(x.size, sigma * longer)]])
        is_useful = sigma * longer >= cells.step / 2 and more.shape[1] * n_channels <= _MOST_POOLED
        if (sigma, n_across) in _USUAL or is_useful:
            fields = more
    return fields


def _centres(half_side: float, count: float) -> np.ndarray:
    n = max(1, round(count))
    return half_side * ((2 * np.arange(n) + 1) / n - 1)


def estimated_prfs(fields: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each voxel's x, y and log σ, (3, voxels), from its errors (fields, voxels) under a grid.

    They are means over its best fields. A field's weight is the square of its lead over the best of
    the others. Unlike a likelihood, that finds a pRF between the grid's nodes even in clean data.
    """
    bar = np.partition(errors, _AVERAGED, axis=0)[_AVERAGED]
    weights = np.maximum(bar - errors, 0) ** 2
    return ratio(np.vstack([fields[:2], np.log(fields[2])]) @ weights, weights.sum(axis=0))


def representatives(prfs: np.ndarray, cells: Cells, n_channels: int) -> np.ndarray:
    """Fields to stand for measured pRFs (3, voxels). If there are few pRFs, they are those.

    Each field needs a decomposition of its own, so their number is limited. They are chosen in
    turn, each as the pRF that is least like any chosen before it. The first is the flat field.
    """
    most = min(max(_MOST_POOLED // n_channels, _FEWEST_MEASURED), _MOST_MEASURED)
    fields = [np.array([0, 0, FLAT])]
    best = overlap(prfs, fields[0], cells)
    while len(fields) < most and best.min(initial=1) < 1 - 1e-9:
        fields.append(prfs[:, best.argmin()])
        best = np.maximum(best, overlap(prfs, fields[-1], cells))
    return np.transpose(fields)


def nearest(prfs: np.ndarray, fields: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """For each pRF (3, voxels), the place of the field that overlaps it most, and that overlap.

    A pRF of NaN gets the first field.
    """
    places, best = np.zeros(prfs.shape[1], int), np.full(prfs.shape[1], -1.0)
    for k, field in enumerate(fields.T):
        shared = overlap(prfs, field, cells)
        places[shared > best], best = k, np.maximum(best, shared)
    return places, best


def overlap(prfs: np.ndarray, field: np.ndarray, cells: Cells) -> np.ndarray:
    """The cosine between each pRF (3, voxels) and one field, from 0 to 1.

    Both are blurred by half a cell, since the map cannot tell them apart any more finely.
    """
    blur = (cells.step / 2) ** 2
    a, b = prfs[2] ** 2 + blur, field[2] ** 2 + blur
    distance = (prfs[0] - field[0]) ** 2 + (prfs[1] - field[1]) ** 2
    return 2 * np.sqrt(a * b) / (a + b) * np.exp(-distance / (2 * (a + b)))
