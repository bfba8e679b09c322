"""The scores of raw and of centred features side by side, and where their verdicts differ.

`--center` chooses the main analysis. Its counterpart is the same analysis with the other choice.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import listing
from neurocomp.rsa.results import Comparison, Evaluation, ModelScore

COUNTERPART = {"none": "units", "units": "none"}
SUFFIX = {"none": "uncentered", "units": "centered"}  # of the fields that hold each choice's values
ADJECTIVE = {"none": "uncentred", "units": "centred"}
_LEVEL = 0.05
_MOST_PAIRS_NAMED = 5


@dataclass(frozen=True)
class SideBySide:
    """An evaluation under `center`, and its counterpart on the same splits and draws.

    The counterpart keeps the models in their order, but lacks any that it cannot score. It has the
    `ready_made` models unchanged, since there are no features to centre.
    """

    main: Evaluation
    counterpart: Evaluation | None  # None if it can score no model
    center: str
    ready_made: Collection[str] = ()

    def models(self) -> list[ModelScore]:
        """The main evaluation's models, with `score_centered` and `score_uncentered`."""
        scores = {
            center: {x.name: x.score for x in evaluation.models if x.name not in self.ready_made}
            for center, evaluation in self._by_center().items()
        }
        return [
            replace(
                model,
                score_uncentered=scores["none"].get(model.name, np.nan),
                score_centered=scores["units"].get(model.name, np.nan),
            )
            for model in self.main.models
        ]

    def columns(self) -> dict[str, np.ndarray]:
        """The difference and q of each of the main evaluation's pairs, under both choices."""
        columns: dict[str, np.ndarray] = {}
        for center, evaluation in self._by_center().items():
            verdicts = {
                (pair.a, pair.b): (pair.difference, self._q(pair))
                for pair in evaluation.comparisons
                if pair.a not in self.ready_made or pair.b not in self.ready_made
            }
            rows = [verdicts.get((x.a, x.b), (np.nan, np.nan)) for x in self.main.comparisons]
            differences, q = np.reshape(rows, (-1, 2)).T
            columns |= {f"difference_{SUFFIX[center]}": differences, f"q_{SUFFIX[center]}": q}
        return columns

    def notes(self, columns: dict[str, np.ndarray]) -> list[str]:
        """Name the pairs whose verdict depends on centring."""
        differences, q = (
            np.array([columns[f"{name}_{suffix}"] for suffix in SUFFIX.values()])
            for name in ("difference", "q")
        )
        differs = verdicts_differ(differences, q)
        pairs = np.flatnonzero(differs)
        # Pairs with a significant winner under each choice come first, and then the smallest q.
        is_reversed = (q[:, pairs] < _LEVEL).all(axis=0)
        pairs = pairs[np.lexsort([np.fmin(*q[:, pairs]), ~is_reversed])]
        notes = []
        for k in pairs[:_MOST_PAIRS_NAMED]:
            pair = self.main.comparisons[k]
            raw, centered = map(_verdict, differences[:, k], q[:, k], strict=True)
            notes.append(
                f"The verdict depends on centring: {pair.a} − {pair.b} is {raw} with uncentred "
                f"features, and {centered} with centred ones."
            )
        if len(pairs) > _MOST_PAIRS_NAMED:
            notes.append(
                f"In all, centring changes the verdict on {len(pairs):,} of {len(differs):,} "
                f"pairs, and reverses a significant one in {is_reversed.sum():,}. "
                "The table of comparisons has them all."
            )
        if self.center == "units" and self.ready_made:
            notes.append(
                "Ready-made RDMs have no features to centre, so these are scored as they are: "
                f"{listing(self.ready_made)}."
            )
        scored = {model.name for model in self._by_center()[COUNTERPART[self.center]].models}
        return notes + [
            f"{model.name} has no uncentred score, as one of its raw patterns is constant."
            for model in self.main.models
            if model.name not in scored
        ]

    def evaluation(self) -> Evaluation:
        """The main evaluation, with all of the above."""
        columns = self.columns()
        comparisons = [
            replace(pair, **{name: values[k].item() for name, values in columns.items()})
            for k, pair in enumerate(self.main.comparisons)
        ]
        notes = self.main.notes + self.notes(columns)
        return replace(self.main, models=self.models(), comparisons=comparisons, notes=notes)

    def _by_center(self) -> dict[str, Evaluation]:
        other = self.counterpart or replace(self.main, models=[], comparisons=[])
        return {center: self.main if center == self.center else other for center in COUNTERPART}

    def _q(self, pair: Comparison) -> float:
        """The verdict is the bootstrap's. Without a bootstrap, it is the test's over subjects."""
        return pair.q_bootstrap if self.main.n_draws else pair.q_subjects


def verdicts_differ(differences: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Whether centring changes the verdict on a pair. Both arguments are (2 choices, ...).

    It does if the pair is significant under one choice only, or if its difference changes sign.
    But two differences that were both tested and are not significant agree, whatever their signs.
    """
    is_significant = q < _LEVEL
    changes_sign = (differences.prod(axis=0) < 0) & ~(q >= _LEVEL).all(axis=0)
    differs = changes_sign | (is_significant[0] != is_significant[1])
    return differs & np.isfinite(differences).all(axis=0)


def _verdict(difference: float, q: float) -> str:
    """Such as "+0.069 (q = 0.01)"."""
    if np.isnan(q):
        return f"{difference:+.3f}"
    if q < _LEVEL:
        return f"{difference:+.3f} (q = {q:.2g})"
    return f"{difference:+.3f} (q = {q:.2g}, not significant)"
