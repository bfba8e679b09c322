"""Linear centred kernel alignment (Kornblith et al. 2019)."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError, choose
from neurocomp.options.types import Estimator
from neurocomp.rsa.comparators import as_rdms, compare
from neurocomp.stats.pairs import condense, expand, n_items

ESTIMATORS = get_args(Estimator)
_MIN_IMAGES_TO_DEBIAS = 4
_ROUNDING = 1e-6  # of distances between float32 activations


def linear_cka(a: ArrayLike, b: ArrayLike, estimator: str = "debiased") -> np.ndarray:
    """CKA (n_a, n_b) between layers, given as Euclidean RDMs (n_a, pairs) and (n_b, pairs).

    CKA = <K, L> / (|K| |L|) for the layers' centred Gram matrices K and L. The squared distances
    determine those, so the activations are not needed.

    The "plain" estimator includes each image's product with itself, which brings any two wide
    layers close to 1. The "debiased" one leaves those out (the unbiased HSIC of Song et al. 2012).
    It is near 0 for unrelated layers, and so can be slightly negative.
    """
    first = as_rdms(a, "a")
    second = as_rdms(b, "b", first.shape[1])
    if (n_images := n_items(first.shape[1])) is None:
        raise InputError(f"{first.shape[1]} entries are not the pairs of any number of images.")
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise InputError("CKA needs the distance between every pair of images.")
    gram = (
        _u_centred_gram if checked_estimator(estimator, n_images) == "debiased" else _centred_gram
    )
    return compare([*map(gram, first)], [*map(gram, second)], "cosine")


def checked_estimator(name: str, n_images: int) -> str:
    """The estimator's name, if it exists and there are enough images for it."""
    name = choose("estimator", name, ESTIMATORS)
    if name == "debiased" and n_images < _MIN_IMAGES_TO_DEBIAS:
        raise InputError(
            f"Debiased CKA needs {_MIN_IMAGES_TO_DEBIAS} images, not {n_images}. "
            "Add images, or choose the plain estimator."
        )
    return name


def _centred_gram(rdm: np.ndarray) -> np.ndarray:
    """K = -H D² H / 2, where H subtracts the mean: its diagonal, then √2 times its upper triangle.

    These vectors have the same inner products as the matrices.
    """
    gram = expand(-(rdm**2) / 2)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    return np.concatenate([gram.diagonal(), np.sqrt(2) * condense(gram)])


def _u_centred_gram(rdm: np.ndarray) -> np.ndarray:
    """The upper triangle of A = -D² / 2, centred without its diagonal (Székely & Rizzo 2014):

        K_ij = A_ij - (sum of row i + sum of row j) / (n - 2) + sum of A / ((n - 1) (n - 2))

    The inner product of two such matrices is n (n - 3) times the unbiased HSIC.
    """
    gram = expand(-(rdm**2) / 2)
    n, sums = len(gram), gram.sum(axis=1)
    centred = condense(gram - (sums[:, None] + sums) / (n - 2)) + sums.sum() / ((n - 1) * (n - 2))
    if np.abs(centred).max() < _ROUNDING * rdm.max() ** 2:
        centred[:] = 0  # The images are all equally far apart, and only rounding is left.
    return centred
