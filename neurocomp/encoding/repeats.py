"""From single trials to each voxel's mean response to each image, and its noise ceiling.

The ceiling is the correlation that a perfect model would reach with those means. With σ² the
variance between repeats of an image, and nᵢ the number of repeats of image i:

    ceiling² = 1 − σ² mean(1 / nᵢ) / var(means)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from neurocomp.encoding.splits import MIN_HELD_OUT, Splits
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
    trials, ceilings = splits.trials, _Ceilings(splits)
    has_runs = trials.baselines is not None

    def prepared(first: int) -> tuple[Any, ...]:
        y = values[:, columns[first : first + VOXELS_IN_PIECE]].astype(float)
        y[~np.isfinite(y)] = np.nan
        rounding = _CONSTANT * np.fmax.reduce(abs(y), axis=0)
        means, counts = _averages(y, trials.shown)
        scored, is_scored = means.copy(), []  # Each image's mean as its own fold scores it.
        for fold in range(splits.n_folds):
            order, n = splits.order(fold)
            in_fold = _without_runs(y, splits, fold) if has_runs else means[order]
            scored[order[n:]] = in_fold[n:]
            is_fitted = _varies(in_fold[:n], _FEWEST_FITTED, rounding)
            is_scored.append(is_fitted & _varies(in_fold[n:], MIN_HELD_OUT - 1, rounding))
        n_folds = np.sum(is_scored, axis=0)
        mean = _moments(means[splits.folds != splits.final_fold])[0]
        sd = np.where(n_folds, np.sqrt(_moments(scored)[1]), np.nan)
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
    return _averages(y - _averages(y, baselines.groups)[0][baselines.references], baselines.shown)[
        0
    ]


def _varies(means: np.ndarray, fewest: int, rounding: np.ndarray) -> np.ndarray:
    """Whether each voxel has enough of these values, and they are not all the same."""
    spread = np.fmax.reduce(means, axis=0) - np.fmin.reduce(means, axis=0)
    return (np.count_nonzero(~np.isnan(means), axis=0) >= fewest) & (spread > rounding)


def _members(groups: np.ndarray) -> csr_array:
    """The matrix (groups, rows) that sums the rows of each group."""
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def _averages(y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the count of the values that each group of rows has, (groups, voxels)."""
    members, is_present = _members(groups), ~np.isnan(y)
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


@dataclass(frozen=True, eq=False)
class _Ceilings:
    """Gives voxels their noise ceilings for the held-out images, as those are scored."""

    splits: Splits

    def __call__(
        self, y: np.ndarray, scored: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's ceiling, and whether an F test puts it above 0."""
        if len(y) == len(scored):
            return np.full(y.shape[1], np.nan), np.zeros(y.shape[1], bool)
        of_a_trial, dof = self._trial_variance(y)
        is_held_out = self.splits.folds >= 0
        _, total, n = _moments(scored[is_held_out])
        noise = self._noise_left * of_a_trial * _moments(_ratio(np.ones(1), counts[is_held_out]))[0]
        squared = np.maximum(1 - _ratio(noise, total), -1)
        f = total / np.maximum(noise, 1e-12 * total + np.finfo(float).tiny)
        p = fdtrc((n - 1) * min(self._noise_left, 1), dof, f)
        return np.sign(squared) * np.sqrt(abs(squared)), p < 0.05

    def _trial_variance(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """σ², as the residual variance beside the effects of images and of runs, and its dof."""
        shown, runs = self.splits.trials.shown, self.splits.trials.baselines
        if runs is not None:
            y = y - _averages(y, runs)[0][runs]
        means, counts = _averages(y, shown)
        residuals = np.nan_to_num(y - means[shown])
        squares, dof = (residuals**2).sum(axis=0), np.maximum(counts - 1, 0).sum(axis=0)
        if runs is not None:
            explained = self._run_effects @ (_members(runs) @ residuals)
            squares, dof = np.maximum(squares - (explained**2).sum(axis=0), 0), dof - len(explained)
        return _ratio(squares, dof), dof

    @cached_property
    def _run_effects(self) -> np.ndarray:
        """Takes the runs' sums of residuals to the independent effects of runs on repeats."""
        shown, runs = self.splits.trials.shown, self.splits.trials.baselines
        assert runs is not None
        table = _members(runs) @ _members(shown).T  # (runs, images)
        products = np.diag(table.sum(axis=1)) - ((table / np.bincount(shown)) @ table.T).toarray()
        values, vectors = np.linalg.eigh(products)
        return (vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8])).T

    @cached_property
    def _noise_left(self) -> float:
        """The factor by which removing the runs' means changes the variance of noise in means."""
        splits = self.splits
        by_fold = [
            (splits.baselines(fold), splits.order(fold)[1]) for fold in range(splits.n_folds)
        ]
        if not (parts := [baselines.noise(n) for baselines, n in by_fold if baselines]):
            return 1
        squares, in_sum = (np.sum(x, axis=0) for x in zip(*parts, strict=True))
        counts = np.bincount(splits.trials.shown)[splits.folds >= 0]
        variance = (squares - in_sum @ in_sum / len(counts)) / (len(counts) - 1)
        return float(variance / np.mean(1 / counts))
