"""Noise ceilings from the repeats of images.

The ceiling is the correlation that a perfect model would reach with a voxel's mean responses. With
σ² the variance between repeats of an image, and nᵢ the number of repeats of image i:

    ceiling² = 1 − σ² mean(1 / nᵢ) / var(means)

Where runs' means are removed, σ² is what neither images nor runs explain, and the second factor is
worked out for the means as they are scored.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from neurocomp.encoding.splits import Splits
from neurocomp.grouping import grouped
from neurocomp.stats.missing import averages, members, moments, ratio

_PATTERNS_KEPT = 32


class _Runs(NamedTuple):
    """What the runs mean for the voxels that have one set of trials."""

    effects: np.ndarray  # takes the runs' sums of residuals to their independent effects
    noise_left: float  # the factor by which removing their means changes the noise of a mean


class Ceilings:
    """Gives voxels their noise ceilings for the held-out images."""

    def __init__(self, splits: Splits) -> None:
        self._splits, self._known = splits, dict[bytes, _Runs]()

    def __call__(
        self, y: np.ndarray, scored: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's ceiling, and whether an F test puts it above 0.

        `y` holds the trials (trials, voxels). `scored` and `counts` are (images, voxels): each mean
        as it is scored, and the number of trials in it.
        """
        n_voxels, trials = y.shape[1], self._splits.trials
        if len(y) == len(scored):
            return np.full(n_voxels, np.nan), np.zeros(n_voxels, bool)
        residuals = np.nan_to_num(y - averages(y, trials.shown)[0][trials.shown])
        squares, dof = (residuals**2).sum(axis=0), np.maximum(counts - 1, 0).sum(axis=0)
        noise_left = np.ones(n_voxels)
        if trials.baselines is not None:
            sums, is_present = members(trials.baselines) @ residuals, ~np.isnan(y.T)
            for voxels in grouped((x.tobytes(), k) for k, x in enumerate(is_present)).values():
                effects, noise_left[voxels] = self._runs(is_present[voxels[0]])
                squares[voxels] -= ((effects @ sums[:, voxels]) ** 2).sum(axis=0)
                dof[voxels] -= len(effects)

        is_held_out = self._splits.folds >= 0
        _, total, n = moments(scored[is_held_out])
        of_a_mean = noise_left * moments(ratio(np.ones(1), counts[is_held_out]))[0]
        noise = ratio(np.maximum(squares, 0), dof) * of_a_mean
        squared = np.maximum(1 - ratio(noise, total), -1)
        f = total / np.maximum(noise, 1e-12 * total + np.finfo(float).tiny)
        p = fdtrc((n - 1) * np.minimum(noise_left, 1), dof, f)
        return np.sign(squared) * np.sqrt(abs(squared)), p < 0.05

    def _runs(self, is_present: np.ndarray) -> _Runs:
        """Most voxels have the same trials, so the first few sets of trials are remembered."""
        if not (runs := self._known.get(key := is_present.tobytes())):
            runs = _Runs(self._effects(is_present), self._noise_left(is_present))
            if len(self._known) < _PATTERNS_KEPT:
                self._known[key] = runs
        return runs

    def _effects(self, is_present: np.ndarray) -> np.ndarray:
        """The inverse root of ZᵀZ, where Z marks each trial's run, less its image's mean."""
        trials = self._splits.trials
        assert trials.baselines is not None
        table = (members(trials.baselines) * is_present) @ members(trials.shown).T  # (runs, images)
        shared = (table / table.sum(axis=0).clip(1)) @ table.T
        values, vectors = np.linalg.eigh(np.diag(table.sum(axis=1)) - shared.toarray())
        return (vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8])).T

    def _noise_left(self, is_present: np.ndarray) -> float:
        splits = self._splits
        counts = np.bincount(splits.trials.shown, is_present)[splits.folds >= 0]
        if (n := np.count_nonzero(counts)) < 2:
            return np.nan
        by_fold = [(splits.baselines(k), splits.order(k)[1]) for k in range(splits.n_folds)]
        parts = [x.noise(n_training, is_present) for x, n_training in by_fold if x]
        squares, in_sum = (np.sum(x, axis=0) for x in zip(*parts, strict=True))
        return float((squares - in_sum @ in_sum / n) / (n - 1) / np.mean(1 / counts[counts > 0]))
