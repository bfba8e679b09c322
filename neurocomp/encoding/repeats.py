"""From single trials to each voxel's mean response to each image, and its noise ceiling.

The ceiling is the correlation that a perfect model would reach with those means. With σ² the
variance between repeats of an image, and nᵢ the number of repeats of image i:

    ceiling² = 1 − σ² mean(1 / nᵢ) / var(means)
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from neurocomp.encoding.splits import MIN_HELD_OUT, Splits, Trials
from neurocomp.stats.threads import thread_map

type Keep = Callable[[np.ndarray], Any]
"""Puts an array away, perhaps on disk. Indexing what it returns along the first axis reads it."""

VOXELS_IN_PIECE = 128
_FEWEST_FITTED = 10  # responses of a voxel among the training images
_CONSTANT = 1e-6  # an SD, relative to the largest value, that is mere rounding


@dataclass(frozen=True, eq=False)
class Targets:
    """What is to be predicted: each voxel's mean response to each image."""

    # Each is float32 (voxels, images), z-scored by voxel, and NaN where there is no response.
    pieces: list[Any]
    mean: np.ndarray  # (voxels,), in the responses' own units
    sd: np.ndarray
    # (folds, voxels): each fold's share in a voxel's score. It is 0 where the voxel is constant, or
    # has too few responses.
    fold_weights: np.ndarray
    # (voxels,): the noise ceiling, NaN without repeats. It is negative where its square came out
    # so, which keeps a mean over voxels of pure noise at 0.
    ceiling: np.ndarray
    is_reliable: np.ndarray  # whether the ceiling is above 0, at p < 0.05
    n_missing: int  # pairs of a usable voxel and an image

    @property
    def is_usable(self) -> np.ndarray:
        """Which voxels (voxels,) can be scored."""
        return self.fold_weights.any(axis=0)

    def read(self, voxels: slice) -> np.ndarray:
        """The responses (voxels, images) of some voxels, which must be whole pieces."""
        first, stop = voxels.start // VOXELS_IN_PIECE, -(-voxels.stop // VOXELS_IN_PIECE)
        return np.vstack([piece[:] for piece in self.pieces[first:stop]])


def targets_of(
    values: np.ndarray, columns: np.ndarray, trials: Trials, splits: Splits, keep: Keep
) -> Targets:
    """Average the repeats in some `columns` of `values` (trials, voxels), a few voxels at a time.

    Each run's own mean is first removed. Otherwise a model could score by telling runs apart.
    """
    baselines = trials.baselines()

    def prepared(first: int) -> tuple[Any, ...]:
        y = values[:, columns[first : first + VOXELS_IN_PIECE]].astype(float)
        y[~np.isfinite(y)] = np.nan
        rounding = _CONSTANT * np.fmax.reduce(abs(y), axis=0)
        if baselines is not None:
            y += _moments(y)[0] - _averages(y, baselines)[0][baselines]
        means, counts = _averages(y, trials.shown)
        mean, variance, _ = _moments(means)
        weights = _fold_weights(means, splits, rounding)
        sd = np.where(weights.any(axis=0), np.sqrt(variance), np.nan)
        n_missing = np.count_nonzero(np.isnan(means) & np.isfinite(sd))
        piece = keep(np.ascontiguousarray(((means - mean) / sd).T, np.float32))
        return piece, n_missing, mean, sd, weights, *_ceiling(y, means, counts, trials, splits)

    parts = thread_map(prepared, range(0, len(columns), VOXELS_IN_PIECE))
    pieces, n_missing, *by_voxel = zip(*parts, strict=True)
    mean, sd, weights, ceiling, is_reliable = map(np.hstack, by_voxel)
    ceiling[np.isnan(sd)] = np.nan
    return Targets([*pieces], mean, sd, weights, ceiling, is_reliable, int(sum(n_missing)))


def _averages(y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the count of the values that each group of rows has, (groups, voxels)."""
    members = csr_array((np.ones(len(y)), (groups, np.arange(len(y)))))
    is_present = ~np.isnan(y)
    counts = members @ is_present
    return _ratio(members @ np.where(is_present, y, 0), counts), counts


def _moments(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance and the count of the values in each column, leaving out NaN."""
    is_present = ~np.isnan(y)
    n = np.count_nonzero(is_present, axis=0)
    mean = _ratio(y.sum(axis=0, where=is_present), n)
    return mean, _ratio(((y - mean) ** 2).sum(axis=0, where=is_present), n - 1), n


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, or NaN where b is not above 0."""
    return a / np.where(b > 0, b, np.nan)


def _fold_weights(means: np.ndarray, splits: Splits, rounding: np.ndarray) -> np.ndarray:
    """Equal shares (folds, voxels) for the folds in which a voxel can be fitted and scored."""

    def varies(rows: np.ndarray, fewest: int) -> np.ndarray:
        some = means[rows]
        spread = np.fmax.reduce(some, axis=0) - np.fmin.reduce(some, axis=0)
        return (np.count_nonzero(~np.isnan(some), axis=0) >= fewest) & (spread > rounding)

    held_out = splits.folds == np.arange(splits.n_folds)[:, None]
    counts = np.array([varies(x, MIN_HELD_OUT - 1) & varies(~x, _FEWEST_FITTED) for x in held_out])
    return counts / np.maximum(counts.sum(axis=0), 1)


def _ceiling(
    y: np.ndarray, means: np.ndarray, counts: np.ndarray, trials: Trials, splits: Splits
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's noise ceiling for the held-out images, and whether an F test puts it above 0."""
    if len(y) == len(means):
        return np.full(y.shape[1], np.nan), np.zeros(y.shape[1], bool)
    dof = np.maximum(counts - 1, 0).sum(axis=0)
    of_a_trial = _ratio(np.nansum((y - means[trials.shown]) ** 2, axis=0), dof)
    is_scored = splits.folds >= 0
    _, total, n = _moments(means[is_scored])
    noise = of_a_trial * _moments(_ratio(np.ones(1), counts[is_scored]))[0]
    squared = np.maximum(1 - _ratio(noise, total), -1)
    p = fdtrc(n - 1, dof, total / np.maximum(noise, 1e-12 * total + np.finfo(float).tiny))
    return np.sign(squared) * np.sqrt(abs(squared)), p < 0.05
