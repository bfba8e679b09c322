"""The covariance of the noise between voxels, and patterns weighed by its inverse.

Every array may have leading axes, such as one of a searchlight's spheres.
"""

from collections.abc import Callable

import numpy as np

MIN_DOF = 10  # With fewer degrees of freedom, the variances would add more noise than they remove.
_MOST_SAMPLES = 2000  # More would cost much time and memory, and change little.
_LEAST_SHRINKAGE = 1e-3  # This keeps the covariance invertible.

Precision = Callable[[np.ndarray], np.ndarray]
"""Multiplies patterns (..., rows, voxels) by the inverse of the noise covariance."""


def precision_of(residuals: np.ndarray, dof: float) -> Precision:
    """From `residuals` (..., samples, voxels), which have mean 0 and `dof` degrees of freedom.

    The correlations R between voxels are shrunk towards 0, as Schäfer and Strimmer (2005) propose:

        Σ = S (λ I + (1 - λ) R) S,   λ = Σ_{i≠j} var(r_ij) / Σ_{i≠j} r_ij²

    where the diagonal S holds the voxels' SDs. With more voxels than samples, Woodbury's identity
    gives the inverse from a (samples, samples) matrix, so none of (voxels, voxels) is ever made.
    """
    step = -(-residuals.shape[-2] // _MOST_SAMPLES)
    residuals, dof = residuals[..., ::step, :], dof / step
    n_samples, n_voxels = residuals.shape[-2:]
    sd = np.sqrt(np.einsum("...kv,...kv->...v", residuals, residuals, dtype=float) / dof)[
        ..., None, :
    ]
    # A voxel that shows no noise here, as a silent neuron does, is weighed like an average one.
    usual = sd.mean(axis=-1, keepdims=True)
    sd = np.where(sd > 1e-6 * usual, sd, np.where(usual > 0, usual, 1))
    z = residuals / (sd * np.sqrt(dof))  # R = zᵀz
    is_wide = n_voxels > n_samples
    gram = z @ z.mT if is_wide else z.mT @ z
    shrinkage = _shrinkage(z, gram, dof)[..., None, None]
    inverse = np.linalg.inv((1 - shrinkage) * gram + shrinkage * np.eye(gram.shape[-1]))
    if not is_wide:
        inverse /= sd * sd.mT
        return lambda patterns: patterns @ inverse

    def by_woodbury(patterns: np.ndarray) -> np.ndarray:
        x = patterns / sd
        x -= ((1 - shrinkage) * (x @ z.mT) @ inverse) @ z
        x /= shrinkage * sd
        return x

    return by_woodbury


def precision_of_repeats(trials: np.ndarray, shown: np.ndarray) -> Precision:
    """From how `trials` (..., trials, voxels) vary about the mean of the image `shown` in each."""
    repeated = np.bincount(shown)[shown] > 1
    trials, groups = trials[..., repeated, :], np.unique(shown[repeated], return_inverse=True)[1]
    residuals = trials - group_means(trials, groups)[..., groups, :]
    # What is left of repeats that are equal is rounding error, and says nothing of noise.
    size = np.abs(trials).max(axis=-2, keepdims=True)
    residuals *= np.abs(residuals).max(axis=-2, keepdims=True) > 1e-6 * size
    return precision_of(residuals, repeats_dof(shown))


def repeats_dof(shown: np.ndarray) -> int:
    """The degrees of freedom that repeats of images leave for the noise."""
    return len(shown) - len(np.unique(shown))


def group_means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Float64 (..., groups, voxels): the mean of the `rows` of each group 0, 1, 2 and so on."""
    sizes, order = np.bincount(groups), groups.argsort(kind="stable")
    starts = np.cumsum(sizes) - sizes
    sums = rows[..., order[starts], :].astype(float, copy=False)
    for repeat in range(1, sizes.max()):
        has_more = sizes > repeat
        sums[..., has_more, :] += rows[..., order[starts[has_more] + repeat], :]
    return sums if sizes.max() == 1 else sums / sizes[:, None]


def _shrinkage(z: np.ndarray, gram: np.ndarray, dof: float) -> np.ndarray:
    """λ, from sums that need no (voxels, voxels) matrix. `gram` is zᵀz or zzᵀ."""
    n, squares = z.shape[-2], z * z
    # Both are sums over the pairs of different voxels: of r_ij², and of Σ_k (z_ki z_kj)².
    correlations = np.sum(gram * gram, axis=(-2, -1)) - np.sum(squares.sum(axis=-2) ** 2, axis=-1)
    products = np.sum(squares.sum(axis=-1) ** 2, axis=-1)
    products -= np.einsum("...kv,...kv->...", squares, squares)
    ratio = dof * products / np.maximum(correlations, 1e-300)
    return np.clip(np.where(correlations > 1e-12, n / dof**2 * (ratio - 1), 1), _LEAST_SHRINKAGE, 1)
