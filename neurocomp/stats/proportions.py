"""The uncertainty of an accuracy."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import permutations
from statistics import NormalDist

import numpy as np

_AT_ONCE = 1_000_000  # the most entries of random permutations that are held in memory


def wilson_interval(proportion: float, n: int) -> tuple[float, float]:
    """Wilson's 95% interval, (low, high), for a proportion of n trials.

    If the trials score fractions, and not only 0 or 1, it errs on the wide side.
    """
    k = NormalDist().inv_cdf(0.975) ** 2 / n
    margin = math.sqrt(k * proportion * (1 - proportion) + k**2 / 4)
    low, high = ((proportion + k / 2 + sign * margin) / (1 + k) for sign in (-1, 1))
    return (low if proportion > 0 else 0.0), (high if proportion < 1 else 1.0)


def matching_p(
    wins: Sequence[np.ndarray],
    n_permutations: int,
    rng: np.random.Generator,
    variance_factor: float = 1,
) -> float:
    """The permutation p-value of an identification: could shuffled labels score as well?

    Each of `wins` is a square matrix of scores, whose diagonal holds those of the right matches.
    The statistic is the sum of all traces, and the null permutes each matrix's columns on its own.
    If there are no more orders than `n_permutations`, each is counted once. Otherwise that many are
    drawn, and the observed order is added, so p is never 0.

    If the matrices depend on each other, the sum varies `variance_factor` times as much as under
    these permutations, so its excess over chance is first divided by the root of that.
    """

    def traces(block: np.ndarray, orders: np.ndarray) -> np.ndarray:
        return block[np.arange(len(block)), orders].sum(axis=1)

    def random_traces(block: np.ndarray) -> np.ndarray:
        step, parts = max(1, _AT_ONCE // len(block)), []
        for done in range(0, n_permutations, step):
            identity = np.tile(np.arange(len(block)), (min(step, n_permutations - done), 1))
            parts.append(traces(block, rng.permuted(identity, axis=1)))
        return np.concatenate(parts)

    chance = sum(block.sum() / len(block) for block in wins)
    total = sum(block.trace() for block in wins)
    observed = min(total, chance + (total - chance) / math.sqrt(variance_factor)) - 1e-9
    if math.prod(math.factorial(min(len(block), 20)) for block in wins) <= n_permutations:
        every = [traces(block, np.array([*permutations(range(len(block)))])) for block in wins]
        return float(np.mean(reduce(np.add.outer, every) > observed))
    reached = np.count_nonzero(sum(map(random_traces, wins)) > observed)
    return (int(reached) + 1) / (n_permutations + 1)
