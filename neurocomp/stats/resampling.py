"""Bootstrap samples as counts, folds that keep copies together, and the two-factor variance."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

# Each fold trains on the others, so a chance likeness between two images of different folds counts
# twice, once for each. That up to doubles the variance of a cross-validated score.
VARIANCE_OF_FOLDS = 2


def draw_counts(n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one bootstrap sample of n items, and return how often each occurs in it, (n,)."""
    return np.bincount(rng.integers(n, size=n), minlength=n)


def draw_folds(counts: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Deal the items of a bootstrap sample into random folds, so that copies stay together.

    `counts` is (n,), from `draw_counts`. The result is each item's fold, or -1 if it was not drawn.
    """
    present = rng.permutation(counts.nonzero()[0])
    folds = np.full(len(counts), -1)
    folds[present] = np.arange(len(present)) % n_folds
    return folds


def variance_without_splits(draws: np.ndarray) -> np.ndarray:
    """Variance over draws, had each draw been cross-validated on every possible split.

    `draws` is (draws, repeats, ...). With r repeats, v_1 the variance of one repeat and v_r that
    of their mean, this is (r v_r - v_1) / (r - 1) (Schütt et al. 2023). Where few draws make
    that negative, v_r, which errs on the large side, takes its place.
    """
    repeats = draws.shape[1]
    of_mean = draws.mean(axis=1).var(axis=0, ddof=1)
    if repeats == 1:
        return of_mean
    of_one = draws.var(axis=0, ddof=1).mean(axis=0)
    corrected = (repeats * of_mean - of_one) / (repeats - 1)
    return np.where(corrected > 0, corrected, of_mean)


def two_factor_variance(
    both: np.ndarray, subjects: np.ndarray, images: np.ndarray, n_subjects: int, n_images: int
) -> np.ndarray:
    """Variance of a score over new subjects and new images (Schütt et al. 2023).

    The arguments are bootstrap variances from resampling both factors and each alone. Resampling
    both counts their interaction three times. With s = S/(S - 1) and i = I/(I - 1), the estimate

        s · subjects + i · images - s · i · (both - subjects - images)

    counts it once. It is kept between the larger of its first two terms and their sum.
    """
    i = n_images / (n_images - 1)
    if n_subjects == 1:
        return i * images
    s = n_subjects / (n_subjects - 1)
    estimate = s * subjects + i * images - s * i * (both - subjects - images)
    return np.clip(estimate, np.maximum(s * subjects, i * images), s * subjects + i * images)


def two_factor_dof(
    total: np.ndarray, subjects: np.ndarray, n_subjects: int, n_images: int
) -> np.ndarray:
    """Degrees of freedom for the variance `total`: min(S, I) - 1, or more where that is under 10.

    There they are Welch and Satterthwaite's, for the part of the variance that is due to subjects
    and the rest. Beyond 10, those reject too often.
    """
    if n_subjects == 1:
        return np.full_like(total, n_images - 1)
    of_subjects = subjects * n_subjects / (n_subjects - 1)
    welch = pooled_dof(
        [of_subjects, total - of_subjects],
        [np.full_like(of_subjects, n - 1) for n in (n_subjects, n_images)],
    )
    return np.maximum(np.minimum(welch, 10), min(n_subjects, n_images) - 1)


def bootstrap_means(
    values: np.ndarray, rng: np.random.Generator, most: int = 1_000_000
) -> np.ndarray:
    """The mean of every bootstrap sample of `values`, or of `most` at random if there are more."""
    n = len(values)
    if n**n <= most:
        return reduce(np.add.outer, [values] * n).ravel() / n
    return sum((rng.choice(values, most) for _ in range(n)), np.zeros(most)) / n


def pooled_dof(variances: Sequence[np.ndarray], dofs: Sequence[np.ndarray]) -> np.ndarray:
    """Welch and Satterthwaite's degrees of freedom for a sum of independent variances."""
    shares = np.array(variances) / np.maximum(np.sum(variances, axis=0), np.finfo(float).tiny)
    return 1 / np.maximum(np.sum(shares**2 / np.maximum(dofs, 1), axis=0), 1e-9)
