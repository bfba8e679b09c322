"""Models that have been scored, and the tests between them.

Splits and draws depend on the seed alone, so models that were scored apart can be compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurocomp.rsa.inference import infer
from neurocomp.rsa.results import Comparison, Evaluation, LayerScore, ModelScore
from neurocomp.stats.resampling import variance_without_splits

_DRAWS_AT_ONCE = 200_000


@dataclass(frozen=True, kw_only=True)
class Scored:
    design: Evaluation  # as yet without models and comparisons
    names: list[str]
    scores: np.ndarray  # (models, subjects)
    draws: np.ndarray  # (draws, repeats, 3, models)
    over_seeds: np.ndarray  # (2, models): a variance, and its degrees of freedom
    seed_scores: list[list[float]]
    layers: list[list[LayerScore]]


def joined(parts: Sequence[Scored]) -> Scored:
    """Of parts that were scored alike."""

    def each(name: str) -> list[Any]:
        return [getattr(part, name) for part in parts]

    return Scored(
        design=parts[0].design,
        names=[x for own in each("names") for x in own],
        scores=np.concatenate(each("scores")),
        draws=np.concatenate(each("draws"), axis=-1),
        over_seeds=np.concatenate(each("over_seeds"), axis=-1),
        seed_scores=[x for own in each("seed_scores") for x in own],
        layers=[x for own in each("layers") for x in own],
    )


def tested(x: Scored) -> Evaluation:
    """Each model against zero, and each pair against each other."""
    first, second = np.triu_indices(len(x.names), 1)
    differences, (n_draws, *_, n_models) = x.scores[first] - x.scores[second], x.draws.shape
    own, of_pairs = np.full((3, n_models), np.nan), np.full((3, len(first)), np.nan)
    if n_draws > 1:
        own, step = variance_without_splits(x.draws), max(1, _DRAWS_AT_ONCE // n_draws)
        for some in (slice(k, k + step) for k in range(0, len(first), step)):
            of_pairs[:, some] = variance_without_splits(
                x.draws[..., first[some]] - x.draws[..., second[some]]
            )
    sizes = n_draws, x.design.n_images
    against_zero = infer(x.scores, own, *sizes, two_sided=False, seeds=[x.over_seeds])
    seeds = [x.over_seeds[:, first], x.over_seeds[:, second]]
    between = infer(differences, of_pairs, *sizes, two_sided=True, seeds=seeds)
    models = [
        ModelScore(
            name=name,
            score=float(x.scores[m].mean()),
            subject_scores=x.scores[m].tolist(),
            seed_scores=x.seed_scores[m],
            layers=x.layers[m],
            **vars(against_zero[m]),
        )
        for m, name in enumerate(x.names)
    ]
    comparisons = [
        Comparison(a=x.names[a], b=x.names[b], difference=gap, **vars(tests))
        for a, b, gap, tests in zip(
            first, second, differences.mean(axis=1).tolist(), between, strict=True
        )
    ]
    return replace(x.design, models=models, comparisons=comparisons)
