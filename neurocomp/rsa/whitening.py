"""Comparators that allow for the covariance of RDM entries (Diedrichsen et al. 2021).

Two entries that share an image share its noise. With B the (pairs, images) matrix that marks each
pair's two images, their covariance is V = 2 I + B Bᵀ, and the whitened cosine is

    aᵀ V⁻¹ b / √(aᵀ V⁻¹ a · bᵀ V⁻¹ b)

By Woodbury's identity 2 V⁻¹ = I - B (2 I + BᵀB)⁻¹ Bᵀ, which needs only an (images, images) system.
"""

import numpy as np

from neurocomp.errors import InputError
from neurocomp.stats.kernels import Kernel
from neurocomp.stats.pairs import expand, n_items


def whitened_scores(
    centred: bool, a: np.ndarray, b: np.ndarray, wanted: np.ndarray, linear: bool = False
) -> np.ndarray:
    """(n_a, n_b), of whole RDMs. An entry that is left out must be NaN in all of them.

    With `linear`, the score is not divided by the length of `b`.
    """
    if (n_images := n_items(a.shape[1])) is None:
        raise InputError(f"A whitened metric needs whole RDMs, and {a.shape[1]} entries are none.")
    present = ~np.isnan(a[0])
    x = np.vstack([a, b])
    if centred:
        x -= x[:, [present.argmax()]]  # so that a constant RDM becomes exactly 0
        x -= x[:, present].mean(axis=1, keepdims=True)
    x[:, ~present] = 0
    links = expand(present.astype(float))
    sums = _sums_by_image(x, n_images)  # x B
    solved = np.linalg.solve(links + np.diag(2 + links.sum(axis=1)), sums.T)
    squares = np.einsum("ij,ij->i", x, x) - np.einsum("ij,ji->i", sums, solved)
    lengths, n = np.sqrt(np.where(squares > 0, squares, np.inf)), len(a)
    if linear:
        lengths[n:] = np.sqrt(present.sum())
    return (x[:n] @ x[n:].T - sums[:n] @ solved[:, n:]) / np.outer(lengths[:n], lengths[n:])


@Kernel
def _sums_by_image(rdms: np.ndarray, n_images: int) -> np.ndarray:
    """(RDMs, images): the sum of the entries that each image has a part in."""
    sums = np.zeros((len(rdms), n_images))
    for row in range(len(rdms)):
        pair = 0
        for i in range(n_images):
            for j in range(i + 1, n_images):
                sums[row, i] += rdms[row, pair]
                sums[row, j] += rdms[row, pair]
                pair += 1
    return sums
