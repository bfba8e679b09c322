"""Linear centred kernel alignment (Kornblith et al. 2019)."""

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.rsa.comparators import as_rdms, compare
from neurocomp.stats.pairs import condense, expand, n_items


def linear_cka(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """CKA (n_a, n_b) between layers, given as Euclidean RDMs (n_a, pairs) and (n_b, pairs).

    CKA = <K, L> / (|K| |L|) for the centred Gram matrices K and L. Each is -H D² H / 2, where D
    holds the distances and H subtracts the mean, so the activations are not needed.
    """
    first = as_rdms(a, "a")
    second = as_rdms(b, "b", first.shape[1])
    if n_items(first.shape[1]) is None:
        raise InputError(f"{first.shape[1]} entries are not the pairs of any number of images.")
    return compare([*map(_centred_gram, first)], [*map(_centred_gram, second)], "cosine")


def _centred_gram(rdm: np.ndarray) -> np.ndarray:
    """A vector with the inner products of K: its diagonal, then √2 times its upper triangle."""
    gram = expand(-(rdm**2) / 2)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    return np.concatenate([gram.diagonal(), np.sqrt(2) * condense(gram)])
