"""From the trials of one subject to an RDM that noise cannot fool.

A plain distance grows with the noise of its two patterns, and patterns of one run share noise. So
images with unequal repeats, or a category a run, would give an effect where there is none.
"""

from collections.abc import Sequence

import numpy as np

from neurocomp.errors import InputError
from neurocomp.rsa.crossnobis import Crossnobis, gram_distances
from neurocomp.rsa.noise import group_means, precision_of, precision_of_repeats, repeats_dof
from neurocomp.stats.distances import DISTANCES, distances_and_lengths
from neurocomp.stats.pairs import condense, pair_index

MAX_TRIALS = 10_000  # that are compared one by one


class TrialDistances:
    """How an RDM follows from trials, given the image `shown` in each and, if known, its run.

    Both count from 0. Without a `distance`, the design picks one:

    - Where most images repeat over runs, it is crossnobis.
    - Where they do not, it is the correlation distance between trials of different runs. A pair of
      images from one run has none.
    - Where runs are unknown, it is the correlation distance between the images' mean patterns.
    """

    def __init__(
        self, shown: np.ndarray, runs: np.ndarray | None, distance: str | None, has_residuals: bool
    ) -> None:
        self.shown, n_images = shown, shown.max() + 1
        n_runs = np.ones(n_images) if runs is None else _runs_of_each(shown, runs)
        repeats = np.mean(n_runs > 1) >= 0.5
        self.name = distance or ("crossnobis" if repeats else "correlation")
        self.crossnobis: Crossnobis | None = None
        self._pair_of_trials: np.ndarray | None = None
        self.present = np.ones(n_images * (n_images - 1) // 2, bool)  # the pairs with a distance
        if self.name == "crossnobis":
            if repeats_dof(shown) == 0:
                raise InputError("crossnobis needs repeats of the images, in 2 runs or more.")
            if runs is None or np.sum(n_runs > 1) < 3:
                raise InputError(
                    "crossnobis needs images that repeat over runs, named in a column `run`."
                )
            self.crossnobis = Crossnobis(shown, runs, has_residuals)
            self.present = self.crossnobis.present
        elif self.name == "mahalanobis" and not has_residuals and repeats_dof(shown) < n_images:
            raise InputError("mahalanobis needs repeats of the images, or the output of `glm`.")
        if self.name != "crossnobis" and runs is not None and not repeats:
            if runs.any():
                self._compare_across(runs)
            elif distance is None:
                raise InputError(
                    "All trials are of one run, so they share noise, which can pass for an effect. "
                    "Give 2 runs or more. If each subject saw the images in another random order, "
                    "--brain-distance correlation compares them within the run."
                )

    @property
    def is_across_runs(self) -> bool:
        """Whether a plain distance is taken between the single trials of different runs."""
        return self._pair_of_trials is not None

    @property
    def methods(self) -> list[str]:
        """How noise is kept out: "across runs", the `noise_source` of crossnobis, or not at all."""
        if self.crossnobis:
            return [self.crossnobis.noise_source]
        return ["across runs"] if self.is_across_runs else []

    @property
    def needs_means_only(self) -> bool:
        """Whether the RDM follows from each image's mean pattern alone."""
        return self.name in DISTANCES and not self.is_across_runs

    def __call__(
        self, trials: np.ndarray, residuals: np.ndarray | None, labels: Sequence[str] | None = None
    ) -> np.ndarray:
        """(pairs,), from `trials` (trials, voxels) and a GLM's `residuals` (samples, voxels).

        The images' `labels` serve to name one whose pattern is constant.
        """
        if self.name not in DISTANCES:
            return self.with_noise(trials, residuals)
        x = self.rows(trials)
        images = self.shown if self.is_across_runs else range(len(x))
        labels = [labels[k] if labels else str(k + 1) for k in images]
        values, _ = distances_and_lengths(lambda *block: x[block], labels, x.shape[1], self.name)
        # Patterns that differ by no more than the rounding of their values are the same.
        rounding = 8 * np.finfo(trials.dtype).eps
        least = rounding**2
        if self.name == "euclidean":
            least = rounding * np.linalg.norm(x, axis=1).max()
        values[values < least] = 0
        return self.of_images(values)

    def with_noise(self, trials: np.ndarray, residuals: np.ndarray | None) -> np.ndarray:
        """(..., pairs): crossnobis or Mahalanobis distances. Both arrays may have leading axes."""
        if self.crossnobis:
            return self.crossnobis(trials, residuals)
        if residuals is None:
            precision = precision_of_repeats(trials, self.shown)
        else:
            precision = precision_of(residuals, residuals.shape[-2])
        x = self.rows(trials)
        x = x - x.mean(axis=-2, keepdims=True)
        return self.of_images(condense(gram_distances(precision(x) @ x.mT)) / x.shape[-1])

    def rows(self, trials: np.ndarray) -> np.ndarray:
        """The patterns between which a distance is taken: single trials, or each image's mean."""
        return trials.astype(float) if self.is_across_runs else group_means(trials, self.shown)

    def of_images(self, rdms: np.ndarray) -> np.ndarray:
        """(..., pairs of images), from the distances (..., pairs) between `rows`."""
        if self._pair_of_trials is None:
            return rdms
        pairs, size = self._pair_of_trials, len(self.present) + 1
        sums = np.array([np.bincount(pairs, x, size) for x in rdms.reshape(-1, len(pairs))])
        means = (sums / np.maximum(np.bincount(pairs, minlength=size), 1))[:, 1:]
        return np.where(self.present, means, np.nan).reshape(*rdms.shape[:-1], -1)

    def _compare_across(self, runs: np.ndarray) -> None:
        if len(runs) > MAX_TRIALS:
            raise InputError(
                f"Images that do not repeat over runs are compared trial by trial, and the limit "
                f"is {MAX_TRIALS:,} trials. Average each image's repeats within its run."
            )
        # Each pair of trials gets its pair of images, from 1. Trials of one run or image get 0.
        pairs = pair_index(self.shown.max() + 1)[np.ix_(self.shown, self.shown)] + 1
        self._pair_of_trials = condense(np.where(runs == runs[:, None], 0, pairs))
        self.present = np.bincount(self._pair_of_trials, minlength=len(self.present) + 1)[1:] > 0


def _runs_of_each(shown: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """(images,): in how many runs each image occurs."""
    return np.bincount(np.unique([shown, runs], axis=1)[0])
