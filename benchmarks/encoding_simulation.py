"""Simulated features and responses, for the benchmarks and the tests of encoding."""

import numpy as np


def linear_responses(n_images, n_features, n_voxels, rng, dtype=np.float32):
    """Features whose variances fall as 1 / k, as a network's do, and voxels of varied noise."""
    features = rng.standard_normal((n_images, n_features), dtype)
    features /= np.sqrt(np.arange(1, n_features + 1, dtype=dtype))
    signal = features @ rng.standard_normal((n_features, n_voxels), dtype)
    noise = rng.standard_normal(signal.shape, dtype) * rng.uniform(0.5, 3, n_voxels).astype(dtype)
    return features, signal / signal.std(axis=0) + noise


def responses_under_prfs(maps, prfs, rng, noise=1.0):
    """Voxels that weigh the channels of maps (images, channels, rows, columns) under their pRFs.

    `prfs` holds x, y and σ, in half-widths of the map with y up. The signal has a variance of 1.
    """
    n_rows, n_columns = maps.shape[2:]
    x = (2 * np.arange(n_columns) + 1) / n_columns - 1
    y = (n_rows - 1 - 2 * np.arange(n_rows)) / n_columns
    columns = []
    for x0, y0, sigma in np.transpose(prfs):
        field = np.exp(-((x - x0) ** 2 + (y[:, None] - y0) ** 2) / (2 * sigma**2))
        columns.append((maps * field).sum(axis=(2, 3)) @ rng.normal(size=maps.shape[1]))
    signal = np.transpose(columns)
    return signal / signal.std(axis=0) + noise * rng.normal(size=signal.shape)


def mean_r(a, b):
    """The mean over columns of Pearson's r."""
    a, b = (np.asarray(x, float) - np.mean(x, axis=0, dtype=float) for x in (a, b))
    return float(np.mean((a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))))
