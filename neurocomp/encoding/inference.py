"""Intervals and tests for scores and their differences, over images and over subjects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurocomp.stats.resampling import two_factor_dof, two_factor_variance
from neurocomp.stats.significance import Alternative, t_margin, t_test_p


class Tested(NamedTuple):
    """An estimate, with its 95% interval and its p against zero."""

    value: float
    ci: tuple[float, float]
    p: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Some scores of one area, such as each model's r, in one or more subjects."""

    values: np.ndarray  # (scores, subjects)
    influences: np.ndarray  # (scores, subjects, images); 0 for an image that was not held out

    def test(self, contrasts: np.ndarray, alternative: Alternative) -> list[Tested]:
        """Test weighted sums of the scores, one for each row of `contrasts` (tests, scores).

        With several subjects, it is their mean, and the result holds for new subjects and new
        images together. The three variances are what a bootstrap of each factor would give.
        """
        n_scores, n_subjects = self.values.shape
        n_images = max(2, int(self.influences.any(axis=(0, 1)).sum()))

        def variance(deviations: np.ndarray) -> np.ndarray:
            flat = deviations.reshape(n_scores, -1).astype(float)
            return np.maximum(((contrasts @ (flat @ flat.T)) * contrasts).sum(axis=1), 0)

        mean, shared = self.values.mean(axis=1), self.influences.mean(axis=1, keepdims=True)
        subjects = variance(self.values - mean[:, None]) / n_subjects**2
        images = variance(shared)
        both = subjects + images + variance(self.influences - shared) / n_subjects**2
        total = two_factor_variance(both, subjects, images, n_subjects, n_images)
        error, dof = np.sqrt(total), two_factor_dof(total, subjects, n_subjects, n_images)
        values, margins = contrasts @ mean, t_margin(error, dof)
        p = t_test_p(values, error, dof, alternative)
        rows = np.transpose([values, margins, p]).tolist()
        return [Tested(x, (x - margin, x + margin), p) for x, margin, p in rows]


def differences(n_models: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places a and b of every pair of models, and the contrasts (pairs, models) for a − b."""
    (a, b), identity = np.triu_indices(n_models, 1), np.eye(n_models)
    return a, b, identity[a] - identity[b]


def partition(sets: list[tuple[int, ...]]) -> np.ndarray:
    """The contrasts (parts, sets) that split explained variance into unique and shared parts.

    `sets` lists every set of the models. The part of a set is what all its members explain and no
    other model does. A set's R² is the sum of the parts that involve any of its members, and these
    contrasts invert that. For two models, the part of A alone is R²(A and B) − R²(B).
    """
    return np.linalg.inv([[bool({*a} & {*b}) for b in sets] for a in sets]).round()
