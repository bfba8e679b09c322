"""How alike two RDMs are. An RDM that is constant scores 0 in every correlation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError, choose
from neurocomp.rsa.whitening import whitened_scores
from neurocomp.stats.pairs import presence_groups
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


def _projection(a: np.ndarray, b: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The mean product of the entries, once each RDM of `a` has a mean square of 1."""
    return _unit(a) @ b.T / np.sqrt(a.shape[1])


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
    expects_missing: bool = False  # whether to look for NaN, which takes time

    @property
    def uses_ranks(self) -> bool:
        """Whether only the order of an RDM's entries counts."""
        return self.normalise is _ranks

    def suited_to(self, *rdms: np.ndarray) -> Metric:
        """This comparator, set to leave out missing entries if any of `rdms` has some."""
        return replace(self, expects_missing=any(np.isnan(x).any() for x in rdms))

    def __call__(
        self, a: np.ndarray, b: np.ndarray, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """(n_a, n_b) scores of checked RDMs. Only those in the mask `wanted` are sure to be set."""
        if wanted is None:
            wanted = np.ones((len(a), len(b)), bool)
        if self.expects_missing:
            return self._on_shared_entries(a, b, wanted)
        return self.score(self.prepare(a), self.prepare(b), wanted)

    def restricted(self, rdms: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """`rdms` (RDMs, pairs) at the mask `entries`, in the form that `prepare` takes."""
        return np.where(entries, rdms, np.nan) if self.whole else rdms.compress(entries, axis=1)

    def comparable(self, rdms: np.ndarray) -> np.ndarray:
        """(subjects, pairs), normalised for pooling. Missing entries stay NaN.

        Where subjects have different numbers of entries, ranks become fractions of that number,
        and other values get a mean square of 1.
        """
        if not self.expects_missing:
            return self.normalise(rdms)
        normalised = np.full(rdms.shape, np.nan)
        for rows, present in presence_groups(rdms):
            if present.any():
                x = self.normalise(rdms[rows].compress(present, axis=1))
                scale = 1 / (present.sum() + 1) if self.uses_ranks else np.sqrt(present.sum())
                normalised[np.ix_(rows, present)] = x * scale
        return normalised

    def _on_shared_entries(self, a: np.ndarray, b: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Each score is of the entries that both RDMs have. With fewer than two, it is NaN."""
        scores, groups = np.full(wanted.shape, np.nan), presence_groups(b)
        for some_rows, in_a in presence_groups(a):
            for columns, in_b in groups:
                shared = in_a & in_b
                rows = some_rows[wanted[np.ix_(some_rows, columns)].any(axis=1)]
                if len(rows) and shared.sum() > 1:
                    x, y = (self.prepare(self.restricted(z, shared)) for z in (a[rows], b[columns]))
                    scores[np.ix_(rows, columns)] = self.score(x, y, wanted[np.ix_(rows, columns)])
        return scores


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
        partial(whitened_scores, True),
        _standardise,
        whole=True,
    ),
    "cosine-cov": Metric(
        "Whitened cosine similarity",
        np.asarray,
        partial(whitened_scores, False),
        _unit,
        centred=False,
        whole=True,
    ),
}


def linear_form(metric: Metric) -> Metric:
    """Pearson's r or a cosine, without the division by the size of the brain's RDM.

    The score is then linear in the brain's distances, so noise with a mean of 0 cannot bias it.
    """
    if metric.whole:
        return replace(metric, score=partial(metric.score, linear=True))  # type: ignore[call-arg]
    return replace(metric, prepare=centre if metric.centred else np.asarray, score=_projection)


def metric_name(name: str) -> str:
    """The key in METRICS that `name` spells, as `tau_A` spells `tau-a`."""
    return choose("metric", str(name).replace("_", "-"), METRICS)


def default_metric(distance: str | None) -> str:
    """τ_A, or Pearson's r for a brain RDM of cross-validated distances.

    Their noise is skewed, the more so the noisier an image is and the fewer the voxels are. Its
    mean is 0, but its median is not, and ranks would take that for an effect.
    """
    return "pearson" if is_cross_validated(distance) else "tau-a"


def is_cross_validated(distance: str | None) -> bool:
    """Whether a distance, as we or rsatoolbox name it, is crossnobis or another of its kind."""
    return any(word in (distance or "").casefold() for word in ("crossnobis", "_cv"))


def as_rdms(
    rdms: ArrayLike, name: str, pairs: int | None = None, missing: bool = False
) -> np.ndarray:
    """Check condensed RDMs, and return them as float64 (RDMs, pairs). `missing` allows NaN."""
    x = np.atleast_2d(np.ascontiguousarray(rdms, dtype=np.float64))
    if x.ndim != 2 or x.shape[1] < 2:
        raise InputError(f"`{name}` must be (RDMs, pairs) with two pairs or more, not {x.shape}.")
    if pairs is not None and x.shape[1] != pairs:
        raise InputError(f"`{name}` has {x.shape[1]} pairs of images, where {pairs} are expected.")
    if not np.isfinite(x).all():
        if not missing or np.isinf(x).any():
            raise InputError(f"`{name}` holds {'' if missing else 'NaN or '}infinity.")
        if np.sum(~np.isnan(x), axis=1).min() < 2:
            raise InputError(f"An RDM of `{name}` has fewer than two entries that are not NaN.")
    return x


def compare(a: ArrayLike, b: ArrayLike, metric: str = "tau-a") -> np.ndarray:
    """Score every RDM of `a` (n_a, pairs) against every RDM of `b` (n_b, pairs): (n_a, n_b).

    `metric` is tau-a, tau-b, spearman, rho-a, pearson, cosine, corr-cov or cosine-cov. NaN is a
    missing entry, and each score is of the entries that both RDMs have.
    """
    rows = as_rdms(a, "a", missing=True)
    columns = as_rdms(b, "b", rows.shape[1], missing=True)
    comparator = METRICS[metric_name(metric)].suited_to(rows, columns)
    if comparator.expects_missing:
        return comparator(rows, columns)
    prepared = comparator.prepare(columns)

    def score(chunk: np.ndarray) -> np.ndarray:
        wanted = np.ones((len(chunk), len(columns)), bool)
        return comparator.score(comparator.prepare(chunk), prepared, wanted)

    # A chunk is worth a thread from about a million entries compared; a product needs none.
    n_chunks = 1 if comparator.score is _dot else rows.size * len(columns) >> 20
    chunks = np.array_split(rows, max(1, min(n_chunks, len(rows))))
    return np.concatenate(list(thread_map(score, chunks)))
