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
    with np.errstate(invalid="ignore"):  # as it averages the descriptors
        rdm: Any = calc_rdm(data, distance, "image", noise, cv_descriptor="run")
    return rdm.dissimilarities[0]


def whitened_scores(method: str, a: np.ndarray, b: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(n_a, n_b), allowing for the covariance of entries that share an image (Diedrichsen 2021)."""
    from rsatoolbox.rdm import RDMs, compare

    if n_items(a.shape[1]) is None:
        raise InputError(f"A whitened metric needs whole RDMs, and {a.shape[1]} entries are none.")
    # Given an RDM of length 0, rsatoolbox 0.3.2 puts the other scores in the wrong places.
    centred = method == "corr_cov"
    rows, columns = (
        np.nanmax(np.abs(x.T - centred * np.nanmin(x, axis=1)), axis=0) > 0 for x in (a, b)
    )
    scores = np.zeros((len(a), len(b)))
    if rows.any() and columns.any():
        scores[np.ix_(rows, columns)] = compare(RDMs(a[rows]), RDMs(b[columns]), method)
    return scores
