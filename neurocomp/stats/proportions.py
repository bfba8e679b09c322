"""The uncertainty of an accuracy."""

import math
from itertools import permutations
from statistics import NormalDist

import numpy as np

_AT_ONCE = 1_000_000  # entries of permutations


def wilson_interval(proportion: float, n: int) -> tuple[float, float]:
    """Wilson's 95% interval. For a mean of n fractions, not 0s and 1s, it errs on the wide side."""
    k = NormalDist().inv_cdf(0.975) ** 2 / n
    margin = math.sqrt(k * proportion * (1 - proportion) + k**2 / 4)
    low, high = ((proportion + k / 2 + sign * margin) / (1 + k) for sign in (-1, 1))
    return (low if proportion > 0 else 0.0), (high if proportion < 1 else 1.0)


def matching_p(wins: np.ndarray, n_permutations: int, rng: np.random.Generator) -> float:
    """How often the trace of `wins` (n, n) is reached with its columns permuted.

    If there are no more orders than `n_permutations`, each is counted once. Otherwise that many
    are drawn, and the observed order is added, so that p is never 0.
    """
    n = len(wins)

    def reached(orders: np.ndarray) -> int:
        return int(np.sum(wins[np.arange(n), orders].sum(axis=1) > wins.trace() - 1e-9))

    if math.factorial(min(n, 20)) <= n_permutations:
        return reached(np.array([*permutations(range(n))])) / math.factorial(n)
    step, count = max(1, _AT_ONCE // n), 1
    for done in range(0, n_permutations, step):
        identity = np.tile(np.arange(n), (min(step, n_permutations - done), 1))
        count += reached(rng.permuted(identity, axis=1))
    return count / (n_permutations + 1)
