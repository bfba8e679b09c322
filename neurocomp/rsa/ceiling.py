"""The noise ceiling: how well the true model could score, given how much subjects differ."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.rsa.comparators import METRICS, Metric, as_rdms, metric_name
from neurocomp.stats.pairs import mean_of_present
from neurocomp.stats.ranks import merge_ties


def noise_ceiling(brain: ArrayLike, metric: str = "tau-a") -> tuple[float, float]:
    """The lower and upper bound for RDMs (subjects, pairs) (Nili et al. 2014).

    Upper: each subject against the pool of all. Lower: against the pool of the others. Subjects
    are pooled as ranks, as z-scores for Pearson, and at unit length for cosine. Each entry is
    pooled over the subjects who have it.
    """
    subjects = as_rdms(brain, "brain", missing=True)
    if len(subjects) < 2:
        raise InputError("A noise ceiling needs at least 2 subjects.")
    return mean_ceiling([subjects], METRICS[metric_name(metric)].suited_to(subjects))


def mean_ceiling(subsets: Iterable[np.ndarray], metric: Metric) -> tuple[float, float]:
    """The bounds, averaged over subsets of the pairs, each (subjects, pairs in the subset)."""
    lower, upper = mean_of_present(np.array([_bounds(brain, metric) for brain in subsets]))
    return float(lower), float(upper)


def _bounds(brain: np.ndarray, metric: Metric) -> tuple[float, float]:
    n = len(brain)
    normalised = metric.comparable(brain)
    everyone = np.nansum(normalised, axis=0)
    pools = np.vstack([everyone - np.nan_to_num(normalised), everyone])
    if metric.expects_missing:
        present = ~np.isnan(brain)
        sizes = np.vstack([present.sum(axis=0) - present, present.sum(axis=0)])
        pools = pools / np.where(sizes > 0, sizes, np.nan)
        pools = merge_ties(pools) if metric.uses_ranks else pools
    scores = metric(pools, brain, np.vstack([np.eye(n, dtype=bool), np.ones(n, bool)]))
    lower, upper = mean_of_present(np.column_stack([scores.diagonal(), scores[n]]))
    return lower, upper
