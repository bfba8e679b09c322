"""Tests and their correction. Each takes several statistics at once; NaN means not estimable."""

from typing import Literal

import numpy as np
from scipy import stats

Alternative = Literal["greater", "two-sided"]
_MOST_ENUMERATED = 13  # subjects; beyond this, a test with ties is approximate, as in SciPy


def signed_rank_p(values: np.ndarray, alternative: Alternative) -> np.ndarray:
    """The p of Wilcoxon's signed-rank test against zero, for each row of (tests, subjects)."""
    if values.shape[1] < 2:
        return np.full(len(values), np.nan)
    ordered, p = np.sort(abs(values)), np.ones(len(values))
    untied = (np.diff(ordered, prepend=0) > 0).all(axis=1)
    if untied.any():  # SciPy picks one method for all rows, so those with ties go one by one
        p[untied] = stats.wilcoxon(values[untied], alternative=alternative, axis=1).pvalue
    for k in np.flatnonzero(~untied & values.any(axis=1)):
        if values.shape[1] <= _MOST_ENUMERATED:
            p[k] = _exact_signed_rank_p(values[k], alternative)
        else:
            p[k] = stats.wilcoxon(values[k], alternative=alternative).pvalue
    return p


def _exact_signed_rank_p(values: np.ndarray, alternative: Alternative) -> float:
    """The share of all choices of signs that give as extreme a sum of ranks. Zeros are left out.

    SciPy gives the same p, but takes a second to try each choice in turn.
    """
    if np.isnan(values).any():
        return np.nan
    values = values[values != 0]
    ranks = stats.rankdata(abs(values))
    sums = np.zeros(1)
    for rank in ranks:
        sums = np.concatenate([sums, sums + rank])
    observed = ranks[values > 0].sum()
    above, below = np.mean(sums >= observed), np.mean(sums <= observed)
    return float(above if alternative == "greater" else min(1, 2 * above, 2 * below))


def t_test_p(
    estimate: np.ndarray, error: np.ndarray, dof: np.ndarray, alternative: Alternative
) -> np.ndarray:
    """The p-value of Student's t test against zero, where `error` is the standard error."""
    t = estimate / np.maximum(error, np.finfo(float).eps)
    return stats.t.sf(t, dof) if alternative == "greater" else 2 * stats.t.sf(np.abs(t), dof)


def t_margin(error: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Half the width of the 95% t interval of an estimate that has this standard error."""
    return stats.t.ppf(0.975, dof) * error


def fdr_adjust(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values (q) for one family of tests.

    A NaN is a test that could not be made. It stays NaN, and does not count in the family.
    """
    p = np.asarray(p, dtype=float)
    q, is_tested = np.full(p.shape, np.nan), ~np.isnan(p)
    q[is_tested] = stats.false_discovery_control(p[is_tested])
    return q
