"""How alike two RDMs are. An RDM that is constant scores 0 in every correlation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError, choose
from neurocomp.rsa.patterns import whitened_scores
from neurocomp.stats.ranks import Ranking, concordance, rank
from neurocomp.stats.threads import thread_map


def centre(x: np.ndarray) -> np.ndarray:
    """Subtract each row's mean. Constant rows become exactly 0."""
    x = x - x[:, :1]
    return x - x.mean(axis=1, keepdims=True)


def _unit(x: np.ndarray) -> np.ndarray:
    length = np.sqrt(np.einsum("ij,ij->i", x, x))
    return x / np.where(length > 0, length, 1)[:, None]


def _standardise(x: np.ndarray) -> np.ndarray:
    return _unit(centre(x))


def _ranks(x: np.ndarray) -> np.ndarray:
    return rank(x).average()


def _rho_a_ranks(x: np.ndarray) -> np.ndarray:
    """Centred ranks over the length that they would have without ties, √((m³ - m) / 12)."""
    m = x.shape[1]
    return centre(_ranks(x)) * np.sqrt(12 / (m**3 - m))


def _dot(a: np.ndarray, b: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return a @ b.T


def _tau_a(a: Ranking, b: Ranking, wanted: np.ndarray) -> np.ndarray:
    """(concordant - discordant) / all pairs of entries."""
    m = a.order.shape[1]
    return concordance(a, b, wanted) / (m * (m - 1) / 2)


def _tau_b(a: Ranking, b: Ranking, wanted: np.ndarray) -> np.ndarray:
    """(concordant - discordant) / √(pairs untied in a · pairs untied in b)."""
    untied = np.outer(a.untied_pairs(), b.untied_pairs())
    return concordance(a, b, wanted) / np.sqrt(np.maximum(untied, 1))


@dataclass(frozen=True)
class Metric:
    """A comparator: `prepare` runs once an RDM, and `score` on two sets of prepared RDMs."""

    label: str
    prepare: Callable[[np.ndarray], Any]
    score: Callable[[Any, Any, np.ndarray], np.ndarray]
    normalise: Callable[[np.ndarray], np.ndarray]  # before subjects are pooled
    centred: bool = True  # whether adding a constant to an RDM leaves the score as it is
    whole: bool = False  # whether it needs whole RDMs, with NaN for the entries left out

    def __call__(
        self, a: np.ndarray, b: np.ndarray, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """(n_a, n_b) scores of checked RDMs. Only those in the mask `wanted` are sure to be set."""
        if wanted is None:
            wanted = np.ones((len(a), len(b)), bool)
        return self.score(self.prepare(a), self.prepare(b), wanted)


METRICS = {
    "tau-a": Metric("Kendall τ_A", rank, _tau_a, _ranks),
    "tau-b": Metric("Kendall τ_b", rank, _tau_b, _ranks),
    "spearman": Metric("Spearman ρ", lambda x: _standardise(_ranks(x)), _dot, _ranks),
    "rho-a": Metric("ρ_a", _rho_a_ranks, _dot, _ranks),
    "pearson": Metric("Pearson r", _standardise, _dot, _standardise),
    "cosine": Metric("Cosine similarity", _unit, _dot, _unit, centred=False),
    "corr-cov": Metric(
        "Whitened Pearson r",
        np.asarray,
        partial(whitened_scores, "corr_cov"),
        _standardise,
        whole=True,
    ),
    "cosine-cov": Metric(
        "Whitened cosine similarity",
        np.asarray,
        partial(whitened_scores, "cosine_cov"),
        _unit,
        centred=False,
        whole=True,
    ),
}


def metric_name(name: str) -> str:
    """The key in METRICS that `name` spells, as `tau_A` spells `tau-a`."""
    return choose("metric", str(name).replace("_", "-"), METRICS)


def as_rdms(rdms: ArrayLike, name: str, pairs: int | None = None) -> np.ndarray:
    """Check condensed RDMs, and return them as float64 (RDMs, pairs)."""
    x = np.atleast_2d(np.ascontiguousarray(rdms, dtype=np.float64))
    if x.ndim != 2 or x.shape[1] < 2:
        raise InputError(f"`{name}` must be (RDMs, pairs) with two pairs or more, not {x.shape}.")
    if pairs is not None and x.shape[1] != pairs:
        raise InputError(f"`{name}` has {x.shape[1]} pairs of images, where {pairs} are expected.")
    if not np.isfinite(x).all():
        raise InputError(f"`{name}` holds NaN or infinity.")
    return x


def compare(a: ArrayLike, b: ArrayLike, metric: str = "tau-a") -> np.ndarray:
    """Score every RDM of `a` (n_a, pairs) against every RDM of `b` (n_b, pairs): (n_a, n_b).

    `metric` is tau-a, tau-b, spearman, rho-a, pearson, cosine, corr-cov or cosine-cov.
    """
    comparator = METRICS[metric_name(metric)]
    rows = as_rdms(a, "a")
    columns = as_rdms(b, "b", rows.shape[1])
    prepared = comparator.prepare(columns)

    def score(chunk: np.ndarray) -> np.ndarray:
        wanted = np.ones((len(chunk), len(columns)), bool)
        return comparator.score(comparator.prepare(chunk), prepared, wanted)

    # A chunk is worth a thread from about a million entries compared; a product needs none.
    n_chunks = 1 if comparator.score is _dot else rows.size * len(columns) >> 20
    chunks = np.array_split(rows, max(1, min(n_chunks, len(rows))))
    return np.concatenate(list(thread_map(score, chunks)))
