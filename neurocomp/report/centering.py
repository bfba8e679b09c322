"""How a result shows each model's score under the other choice of `--center`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from neurocomp.report.blocks import number
from neurocomp.rsa.centering import ADJECTIVE, COUNTERPART, SUFFIX, verdicts_differ
from neurocomp.rsa.results import Comparison, ModelScore

SCORE_COLUMNS = "score_centered score_uncentered"
PAIR_COLUMNS = "difference_centered difference_uncentered q_centered q_uncentered"


def depends_on_centering(pair: Comparison) -> bool:
    """Whether raw and centred features give different verdicts on the pair."""
    differences = np.array([pair.difference_uncentered, pair.difference_centered])
    return bool(verdicts_differ(differences, np.array([pair.q_uncentered, pair.q_centered])))


@dataclass(frozen=True)
class OtherScores:
    """The scores that stand beside `score`. They are not shown if no model has one."""

    center: str  # of the main scores
    values: list[float]  # one a model

    @classmethod
    def of(cls, models: Iterable[ModelScore], center: str) -> OtherScores:
        """The other scores of `models`, whose main scores are under `center`."""
        return cls(center, [getattr(x, f"score_{SUFFIX[COUNTERPART[center]]}") for x in models])

    def __bool__(self) -> bool:
        return not all(map(math.isnan, self.values))

    @property
    def adjective(self) -> str:
        """The word for these scores: "centred" or "uncentred"."""
        return ADJECTIVE[COUNTERPART[self.center]]

    def heading(self) -> list[str]:
        """The heading of their column in a table, or nothing."""
        return [self.adjective.capitalize()] if self else []

    def cell(self, k: int) -> list[str]:
        """The cell of model `k` in that column, or nothing."""
        return [number(self.values[k])] if self else []

    def notes(self) -> list[str]:
        """The sentence that explains their column, or nothing."""
        if not self:
            return []
        if self.center == "none":
            return [
                "Centred: the score with each unit's mean over images removed (--center units)."
            ]
        return ["Each unit's mean over images was removed. Uncentred: the score without that step."]

    def caption(self) -> str:
        """For a figure that draws them as diamonds."""
        return f" Diamonds: scores of {self.adjective} features." if self else ""
