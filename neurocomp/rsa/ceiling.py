"""The noise ceiling: how well the true model could score, given how much subjects differ."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.rsa.comparators import METRICS, Metric, as_rdms, metric_name


def noise_ceiling(brain: ArrayLike, metric: str = "tau-a") -> tuple[float, float]:
    """The lower and upper bound for RDMs (subjects, pairs) (Nili et al. 2014).

    Upper: each subject against the pool of all. Lower: against the pool of the others. Subjects
    are pooled as ranks, as z-scores for Pearson, and at unit length for cosine.
    """
    subjects = as_rdms(brain, "brain")
    if len(subjects) < 2:
        raise InputError("A noise ceiling needs at least 2 subjects.")
    return mean_ceiling([subjects], METRICS[metric_name(metric)])


def mean_ceiling(subsets: Iterable[np.ndarray], metric: Metric) -> tuple[float, float]:
    """The bounds, averaged over subsets of the pairs, each (subjects, pairs in the subset)."""
    lower, upper = np.mean([_bounds(brain, metric) for brain in subsets], axis=0)
    return float(lower), float(upper)


def _bounds(brain: np.ndarray, metric: Metric) -> tuple[float, float]:
    n = len(brain)
    normalised = metric.normalise(brain)
    everyone = normalised.sum(axis=0)
    wanted = np.vstack([np.eye(n, dtype=bool), np.ones(n, bool)])
    scores = metric(np.vstack([everyone - normalised, everyone]), brain, wanted)
    return scores.diagonal().mean(), scores[n].mean()
