"""Distances that discount noise, and comparators that whiten, both through rsatoolbox."""

from typing import Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.stats.pairs import n_items

NOISE_DISTANCES = ("mahalanobis", "crossnobis")
MAX_VOXELS = 10_000  # whose covariance must be inverted


def noise_distances(
    trials: np.ndarray, shown: np.ndarray, runs: np.ndarray, distance: str
) -> np.ndarray:
    """(pairs,): squared distances a voxel, from `trials` (trials, voxels) of images 0, 1, ...

    The noise covariance is that of each image's repeats about their mean, shrunk to its diagonal.
    """
    from rsatoolbox.data import Dataset
    from rsatoolbox.data.noise import prec_from_unbalanced
    from rsatoolbox.rdm import calc_rdm

    if trials.shape[1] > MAX_VOXELS:
        raise InputError(f"{distance} takes {MAX_VOXELS:,} voxels at most. Give a --mask.")
    order = np.lexsort([runs, shown])  # rsatoolbox keeps images in the order in which they come
    data = Dataset(trials[order], obs_descriptors={"image": shown[order], "run": runs[order]})
    noise = prec_from_unbalanced(data, "image")
    rdm: Any = calc_rdm(data, distance, "image", noise, cv_descriptor="run")
    return rdm.dissimilarities[0]


def whitened_scores(method: str, a: np.ndarray, b: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(n_a, n_b), allowing for the covariance of entries that share an image (Diedrichsen 2021)."""
    from rsatoolbox.rdm import compare

    if n_items(a.shape[1]) is None:
        raise InputError(f"A whitened metric needs whole RDMs, and {a.shape[1]} entries are none.")
    return compare(a, b, method)  # type: ignore[arg-type]  # it takes arrays too
