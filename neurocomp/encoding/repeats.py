"""From single trials to each voxel's mean response to each image, ready to be predicted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.encoding.ceilings import Ceilings
from neurocomp.encoding.splits import MIN_HELD_OUT, Splits
from neurocomp.stats.missing import averages, moments
from neurocomp.stats.threads import thread_map

type Keep = Callable[[np.ndarray], Any]
"""Puts an array away, perhaps on disk. Indexing what it returns along the first axis reads it."""

VOXELS_IN_PIECE = 128
_FEWEST_FITTED = 10  # responses of a voxel among the training images
_CONSTANT = 1e-6  # a range, relative to the largest value, that is mere rounding


@dataclass(frozen=True, eq=False)
class Targets:
    """What is to be predicted: each voxel's responses, and what is known of them."""

    splits: Splits
    # Each is float32 (voxels, images), or (voxels, trials) if runs have baselines. A voxel's values
    # are z-scored, and NaN where there is no response.
    pieces: list[Any]
    mean: np.ndarray  # (voxels,): over the fitted model's training images, in the responses' units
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

    def read(self, voxels: slice, fold: int | None) -> np.ndarray:
        """The mean responses (voxels, images) of whole pieces of voxels, in a fold's order."""
        first, stop = voxels.start // VOXELS_IN_PIECE, -(-voxels.stop // VOXELS_IN_PIECE)
        pieces = (piece[:] for piece in self.pieces[first:stop])
        if self.splits.trials.baselines is None:
            return np.vstack([*pieces]).take(self.splits.order(fold)[0], axis=1)
        return np.vstack([_without_runs(x.T, self.splits, fold).T for x in pieces], dtype="f4")


def targets_of(values: np.ndarray, columns: np.ndarray, splits: Splits, keep: Keep) -> Targets:
    """Prepare some `columns` of `values` (trials, voxels), a few voxels at a time."""
    trials, ceilings = splits.trials, Ceilings(splits)
    has_runs = trials.baselines is not None

    def prepared(first: int) -> tuple[Any, ...]:
        y = values[:, columns[first : first + VOXELS_IN_PIECE]].astype(float)
        y[~np.isfinite(y)] = np.nan
        rounding = _CONSTANT * np.fmax.reduce(abs(y), axis=0)
        means, counts = averages(y, trials.shown)
        scored, is_scored = means.copy(), []  # Each image's mean as its own fold scores it.
        for fold in range(splits.n_folds):
            order, n = splits.order(fold)
            in_fold = _without_runs(y, splits, fold) if has_runs else means[order]
            scored[order[n:]] = in_fold[n:]
            is_fitted = _varies(in_fold[:n], _FEWEST_FITTED, rounding)
            is_scored.append(is_fitted & _varies(in_fold[n:], MIN_HELD_OUT - 1, rounding))
        n_folds = np.sum(is_scored, axis=0)
        mean = moments(means[splits.folds != splits.final_fold])[0]
        sd = np.where(n_folds, np.sqrt(moments(scored)[1]), np.nan)
        piece = keep(np.ascontiguousarray((((y if has_runs else means) - mean) / sd).T, "f4"))
        n_missing = np.count_nonzero(np.isnan(means) & np.isfinite(sd))
        weights = np.divide(is_scored, np.maximum(n_folds, 1))
        return piece, n_missing, mean, sd, weights, *ceilings(y, scored, counts)

    parts = thread_map(prepared, range(0, len(columns), VOXELS_IN_PIECE))
    pieces, n_missing, *by_voxel = zip(*parts, strict=True)
    mean, sd, weights, ceiling, is_reliable = map(np.hstack, by_voxel)
    mean[np.isnan(sd)] = ceiling[np.isnan(sd)] = np.nan
    return Targets(splits, [*pieces], mean, sd, weights, ceiling, is_reliable, int(sum(n_missing)))


def _without_runs(y: np.ndarray, splits: Splits, fold: int | None) -> np.ndarray:
    """The means (images, voxels) of trials y without their runs' means, in a fold's order."""
    baselines = splits.baselines(fold)
    assert baselines
    return averages(y - averages(y, baselines.groups)[0][baselines.references], baselines.shown)[0]


def _varies(means: np.ndarray, fewest: int, rounding: np.ndarray) -> np.ndarray:
    """Whether each voxel has enough of these values, and they are not all the same."""
    spread = np.fmax.reduce(means, axis=0) - np.fmin.reduce(means, axis=0)
    return (np.count_nonzero(~np.isnan(means), axis=0) >= fewest) & (spread > rounding)
