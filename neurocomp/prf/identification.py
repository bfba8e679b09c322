"""Which image was seen: measured patterns against predicted ones (thesis 8.1.5)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.stats.proportions import matching_p, wilson_interval
from neurocomp.stats.resampling import VARIANCE_OF_FOLDS

MIN_VOXELS = 3  # two correlate ±1 whatever they saw
# Predictions are summed in single precision.
_TIE = 1e-6  # between correlations
_CONSTANT = 1e-5  # an SD, relative to the mean


@dataclass(frozen=True, kw_only=True)
class Identification:
    """How often the image that was seen was picked out from the others, and how clearly."""

    accuracy: float  # the fraction of trials, each image counting alike
    ci: tuple[float, float]  # 95%, over images
    p: float  # against chance, by permuting the images
    correct: list[float]  # for each image: the fraction of its trials
    ties: list[float]  # the same for trials that no image won
    confidence: list[float]  # for each image: Eq. 8.4
    # (measured, predicted): Eq. 8.3, over trials. With folds, column j is the j-th image of the
    # row's own fold, and NaN where that fold has fewer.
    correlations: np.ndarray = field(repr=False)


class _Scores(NamedTuple):
    """Means over each image's trials, within one set of candidates."""

    wins: np.ndarray  # (shown, winner)
    correlations: np.ndarray  # (shown, predicted)
    ties: np.ndarray  # (shown,)


def identify(
    measured: ArrayLike, predicted: ArrayLike, permutations: int = 10_000, seed: int = 0
) -> Identification:
    """Identify each row of `measured` among the rows of `predicted`. Both are (images, voxels).

    An image is identified if its measured pattern correlates more with its own prediction than with
    any other. The p value comes from `permutations` shuffles of the images, drawn from `seed`.
    """
    a, b = np.asarray(measured, dtype=float), np.asarray(predicted, dtype=float)
    if a.shape != b.shape or a.ndim != 2 or len(a) < 2 or a.shape[1] < MIN_VOXELS:
        raise InputError(
            f"measured and predicted must both be (images, voxels), with at least 2 images and "
            f"{MIN_VOXELS} voxels, not {a.shape} and {b.shape}."
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise InputError("measured and predicted must be finite. Leave out the voxels with NaN.")
    one_fold = np.zeros(len(a), int)
    return from_correlations([(correlate(a, b), np.arange(len(a)))], one_fold, permutations, seed)


def correlate(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Correlate each row of `a` (m, voxels) with each of `b` (n, voxels), giving r (m, n).

    A constant row gives NaN.
    """
    return _unit_rows(a) @ _unit_rows(b).T


def from_correlations(
    trials: Sequence[tuple[np.ndarray, np.ndarray]], folds: np.ndarray, permutations: int, seed: int
) -> Identification:
    """Identify each image among those of its fold. `folds` (images,) numbers them from 0.

    For each fold, `trials` holds r (trials, its images) and which of those each trial showed.
    Every image needs a trial. The p value permutes the images within each fold.
    """
    scores = [_scores(r, shown) for r, shown in trials]
    correct, ties, confidence = np.empty((3, len(folds)))
    correlations = np.full((len(folds), np.bincount(folds).max()), np.nan)
    for fold, (wins, r, undecided) in enumerate(scores):
        images = folds == fold
        correct[images], ties[images] = wins.diagonal(), undecided
        confidence[images] = r.diagonal() - r.mean(axis=1)
        correlations[images, : len(r)] = r
    accuracy = float(correct.mean())
    rng, factor = np.random.default_rng(seed), VARIANCE_OF_FOLDS if folds.any() else 1
    return Identification(
        accuracy=accuracy,
        ci=wilson_interval(accuracy, len(folds)),
        p=matching_p([x.wins for x in scores], permutations, rng, factor),
        correct=correct.tolist(),
        ties=ties.tolist(),
        confidence=confidence.tolist(),
        correlations=correlations,
    )


def _scores(r: np.ndarray, shown: np.ndarray) -> _Scores:
    """From r (trials, images), and the image shown in each trial.

    A trial is won by the image with strictly the highest r, so a tie is won by none. A constant
    pattern, whose r is NaN, wins nothing and counts 0 in the confidence.
    """
    n = r.shape[1]
    ranked = np.nan_to_num(r, nan=-2)
    second, best = np.partition(ranked, -2, axis=1)[:, -2:].T
    won = (ranked == best[:, None]) & (best - second > _TIE)[:, None]

    def by_image(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((n, n))
        np.add.at(sums, shown, values)
        return sums / np.bincount(shown)[:, None]

    ties = np.bincount(shown, ~won.any(axis=1)) / np.bincount(shown)
    return _Scores(by_image(won), by_image(np.nan_to_num(r)), ties)


def correlation_rdm(patterns: np.ndarray) -> np.ndarray:
    """Compute 1 - r (pairs,) between the rows of (images, voxels). A constant row gives 1."""
    return 1 - np.nan_to_num(correlate(patterns, patterns))[np.triu_indices(len(patterns), 1)]


def z_scores(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Standardise each voxel of `values` (rows, voxels) by its mean and SD in `reference`.

    A voxel that is constant in `reference` becomes 0.
    """
    sd = np.where(is_constant(reference, axis=0), np.inf, reference.std(axis=0))
    return (values - reference.mean(axis=0)) / sd


def is_constant(x: np.ndarray, axis: int) -> np.ndarray:
    """Whether the values along `axis` differ by no more than rounding."""
    return x.std(axis=axis) <= _CONSTANT * np.abs(x.mean(axis=axis))


def _unit_rows(x: np.ndarray) -> np.ndarray:
    lengths = np.where(is_constant(x, axis=1), np.nan, x.std(axis=1) * np.sqrt(x.shape[1]))
    return (x - x.mean(axis=1, keepdims=True)) / lengths[:, None]
