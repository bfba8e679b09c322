"""Models that have been scored, and the tests between them.

Splits and draws depend on the seed alone, so models that were scored apart can be compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurocomp.rsa.inference import Inference, infer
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
    independent: np.ndarray | None = None  # (models, subjects); see `SubjectSplit.one_way`
    # Where the metric would mislead a test, the same models under a metric that does not.
    against_zero: Scored | None = None
    between_models: Scored | None = None


def joined(parts: Sequence[Scored]) -> Scored:
    """Of parts that were scored alike."""

    def each(name: str) -> list[Any]:
        return [getattr(part, name) for part in parts]

    def stand_in(name: str) -> Scored | None:
        return joined(each(name)) if getattr(parts[0], name) else None

    independent = [x.scores if x.independent is None else x.independent for x in parts]
    return Scored(
        independent=np.concatenate(independent),
        against_zero=stand_in("against_zero"),
        between_models=stand_in("between_models"),
        design=parts[0].design,
        names=[x for of_part in each("names") for x in of_part],
        scores=np.concatenate(each("scores")),
        draws=np.concatenate(each("draws"), axis=-1),
        over_seeds=np.concatenate(each("over_seeds"), axis=-1),
        seed_scores=[x for of_part in each("seed_scores") for x in of_part],
        layers=[x for of_part in each("layers") for x in of_part],
    )


def tested(x: Scored) -> Evaluation:
    """Each model against zero, and each pair against each other."""
    first, second = np.triu_indices(len(x.names), 1)
    differences = x.scores[first] - x.scores[second]
    against_zero, between = _against_zero(x), _between_models(x)
    if x.against_zero:
        against_zero = [
            *map(_with_verdict, against_zero, _against_zero(x.against_zero), strict=True)
        ]
    if x.between_models:
        between = [*map(_with_verdict, between, _between_models(x.between_models), strict=True)]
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


def _against_zero(x: Scored) -> list[Inference]:
    variances = np.full((3, len(x.names)), np.nan)
    if len(x.draws) > 1:
        variances = variance_without_splits(x.draws)
    sizes = len(x.draws), x.design.n_images
    return infer(
        x.scores,
        variances,
        *sizes,
        two_sided=False,
        seeds=[x.over_seeds],
        independent=x.independent,
    )


def _between_models(x: Scored) -> list[Inference]:
    first, second = np.triu_indices(len(x.names), 1)
    variances = np.full((3, len(first)), np.nan)
    if (n_draws := len(x.draws)) > 1:
        step = max(1, _DRAWS_AT_ONCE // n_draws)
        for some in (slice(k, k + step) for k in range(0, len(first), step)):
            variances[:, some] = variance_without_splits(
                x.draws[..., first[some]] - x.draws[..., second[some]]
            )
    return infer(
        x.scores[first] - x.scores[second],
        variances,
        n_draws,
        x.design.n_images,
        two_sided=True,
        seeds=[x.over_seeds[:, first], x.over_seeds[:, second]],
        independent=None if x.independent is None else x.independent[first] - x.independent[second],
    )


def _with_verdict(estimate: Inference, verdict: Inference) -> Inference:
    """The standard errors and interval of `estimate`, with the p and q of `verdict`."""
    return replace(verdict, sem=estimate.sem, se_bootstrap=estimate.se_bootstrap, ci=estimate.ci)
