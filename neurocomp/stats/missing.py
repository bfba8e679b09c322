"""Means and variances of the columns of an array in which NaN marks a missing value."""

import numpy as np
from scipy.sparse import csr_array


def members(groups: np.ndarray) -> csr_array:
    """The matrix (groups, rows) that sums the rows of each group."""
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def averages(y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the count of the values that each group of rows has, (groups, columns)."""
    summing, is_present = members(groups), ~np.isnan(y)
    counts = summing @ is_present
    return ratio(summing @ np.where(is_present, y, 0), counts), counts


def moments(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance and the count of the values in each column, leaving out NaN."""
    is_present = ~np.isnan(y)
    n = np.count_nonzero(is_present, axis=0)
    mean = ratio(y.sum(axis=0, where=is_present), n)
    return mean, ratio(((y - mean) ** 2).sum(axis=0, where=is_present), n - 1), n


def ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, or NaN where b is not above 0."""
    return a / np.where(b > 0, b, np.nan)
