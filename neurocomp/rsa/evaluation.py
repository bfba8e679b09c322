"""Models against subjects: layer scores, the combined score, ceilings and inference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError
from neurocomp.progress import Progress, silent
from neurocomp.rsa.ceiling import mean_ceiling
from neurocomp.rsa.comparators import METRICS, compare, linear_form, metric_name
from neurocomp.rsa.entries import shared_entries
from neurocomp.rsa.inference import MIN_SUBJECTS_FOR_RANK_TEST, bootstrap_scores, sem
from neurocomp.rsa.results import Ceiling, Evaluation, LayerScore
from neurocomp.rsa.scored import Scored, tested
from neurocomp.rsa.scoring import CrossValidatedScorer, FixedScorer
from neurocomp.rsa.seeds import Seeds
from neurocomp.rsa.splits import ImageSplit, SubjectSplit
from neurocomp.stats.pairs import n_items, pair_index
from neurocomp.stats.threads import thread_map

FOLDS = 5
REPEATS = 50  # on 92 images, one repeat's score has an SD near 0.01
IMAGES_IN_FOLD = 10  # where there are enough; with smaller folds the bootstrap rejects too often
MIN_IMAGES = 12  # for two folds in which a bootstrap sample still leaves 3 different images
MAX_DRAWS = 100_000


def check_settings(bootstrap: int, seed: int) -> None:
    """Refuse what `evaluate` would, before any long work."""
    if bootstrap == 1 or not 0 <= bootstrap <= MAX_DRAWS:
        raise InputError(f"bootstrap must be 0 (none) or 2 to {MAX_DRAWS:,}, not {bootstrap}.")
    if not 0 <= seed < 2**63:
        raise InputError(f"seed must be from 0 to 2^63 - 1, not {seed}.")


def evaluate(
    models: Mapping[str, ArrayLike],
    brain: ArrayLike,
    *,
    layer_names: Mapping[str, Sequence[str]] | None = None,
    seeds: Mapping[str, Sequence[str]] | None = None,
    metric: str = "tau-a",
    bootstrap: int = 1000,
    seed: int = 0,
    cross_validated_distances: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score `models`, each (layers, pairs), against `brain` (subjects, pairs).

    If any model has several layers, all are scored by repeated cross-validation on shared splits.
    Otherwise nothing is fitted, and they are scored on all pairs. See docs/rsa.md.
    `seeds` names groups of `models` that count as one, having been trained alike but for the seed.

    NaN is a missing entry. Set `cross_validated_distances` if `brain` holds such distances, as
    crossnobis: the tests then use a score that is linear in them.
    """
    options = layer_names, seeds, metric, bootstrap, seed, progress
    return tested(
        score_models(models, brain, *options, cross_validated_distances=cross_validated_distances)
    )


def score_models(
    models: Mapping[str, ArrayLike],
    brain: ArrayLike,
    layer_names: Mapping[str, Sequence[str]] | None,
    seeds: Mapping[str, Sequence[str]] | None,
    metric: str,
    bootstrap: int,
    seed: int,
    progress: Progress = silent,
    always_split: bool = False,
    cross_validated_distances: bool = False,
) -> Scored:
    """Score each model against each subject, with all that the tests will need.

    `always_split` cross-validates even where nothing is fitted.
    """
    check_settings(bootstrap, seed)
    metric = metric_name(metric)
    layers, subjects, notes = shared_entries(models, brain)

    @cache
    def scored(name: str, is_linear: bool) -> Scored:
        options = layer_names, seeds, name, bootstrap, seed, progress, always_split
        return _score(layers, subjects, *options, is_linear)

    is_linear, comparator = cross_validated_distances, METRICS[metric]
    against_zero = between_models = "pearson" if is_linear and comparator.uses_ranks else metric
    if not comparator.centred:
        against_zero = "corr-cov" if comparator.whole else "pearson"
        notes.append(
            "Any two RDMs of positive distances have a cosine above 0, so each model's p and q "
            f"against zero are those of {METRICS[against_zero].label}."
        )
    if is_linear:
        notes.append(
            f"Cross-validated distances have skewed noise, so p and q are those of "
            f"{METRICS[against_zero].label} before its division by the spread of a subject's RDM."
        )
    result = scored(metric, False)
    design = replace(
        result.design,
        notes=result.design.notes + notes,
        test_metric=None if against_zero == metric else against_zero,
        linear_tests=is_linear,
    )
    return replace(
        result,
        design=design,
        against_zero=scored(against_zero, is_linear) if is_linear or design.test_metric else None,
        between_models=scored(between_models, True) if is_linear else None,
    )


def _score(
    models: Mapping[str, np.ndarray],
    subjects: np.ndarray,
    layer_names: Mapping[str, Sequence[str]] | None,
    seeds: Mapping[str, Sequence[str]] | None,
    metric: str,
    bootstrap: int,
    seed: int,
    progress: Progress,
    always_split: bool,
    is_linear: bool,
) -> Scored:
    """Score under one metric. Its linear form serves only the tests, and so gets no ceiling."""
    comparator = METRICS[metric].suited_to(subjects)
    comparator = linear_form(comparator) if is_linear else comparator
    names, layers = list(models), list(models.values())
    n_subjects, n_pairs = subjects.shape
    n_images = n_items(n_pairs) or 0

    progress("Cross-validation", 0, REPEATS)
    index = pair_index(n_images)
    n_folds = max(2, min(FOLDS, n_images // IMAGES_IN_FOLD)) if n_images >= MIN_IMAGES else 0
    rng = np.random.default_rng([seed, 0])
    each_once = np.ones(n_images, int)
    splits = [ImageSplit.draw(each_once, n_folds, rng) for _ in range(REPEATS if n_folds else 0)]
    # Below this size the calls are so short that threads would only queue for the interpreter.
    threads = 1 if n_pairs * n_subjects < 20_000 else 2 + n_pairs // 10_000

    ceiling = ceiling_cv = Ceiling(np.nan, np.nan)
    has_ceiling = n_subjects > 1 and not is_linear
    if has_ceiling:
        ceiling = Ceiling(*mean_ceiling([subjects], comparator))
    if has_ceiling and splits:
        held_out = (pairs for split in splits for pairs in split.held_out_pairs(index))
        ceiling_cv = Ceiling(*mean_ceiling((subjects[:, p] for p in held_out), comparator))

    by_layer = [
        comparator(x, subjects) if is_linear else compare(x, subjects, metric) for x in layers
    ]
    weights = [np.ones(1)] * len(layers)
    scorer: FixedScorer | CrossValidatedScorer
    if always_split or any(len(model) > 1 for model in layers):
        scorer = CrossValidatedScorer(layers, subjects, comparator, index, n_folds)
        for m, reweighting in scorer.fitted.items():
            weights[m] = reweighting.fit_everything(index)
        scores, independent = _cross_validate(scorer, splits, threads, progress)
    else:
        scorer = FixedScorer(np.concatenate(layers), subjects, comparator, index)
        scores, independent = scorer.on_data, None
    progress("Cross-validation", REPEATS, REPEATS)

    n_wanted = bootstrap if splits else 0
    draws = bootstrap_scores(scorer, n_wanted, seed, threads, progress)

    groups, by_network = Seeds(names, seeds or {}), scores.mean(axis=1)
    labels = [(layer_names or {}).get(names[networks[0]]) for networks in groups.members.values()]
    layers, by_layer, weights = (groups.mean(x) for x in (layers, by_layer, weights))
    return Scored(
        design=Evaluation(
            metric=metric,
            n_subjects=n_subjects,
            n_images=n_images,
            cross_validated=isinstance(scorer, CrossValidatedScorer),
            n_folds=n_folds,
            n_repeats=len(splits),
            n_draws=len(draws),
            noise_ceiling=ceiling,
            noise_ceiling_cv=ceiling_cv,
            missing=np.isnan(subjects).mean().item(),
            models=[],
            comparisons=[],
            notes=list(_limits(n_subjects, n_images, n_folds, n_wanted, len(draws))),
        ),
        names=list(groups.members),
        scores=np.array(groups.mean(scores)),
        independent=None if independent is None else np.array(groups.mean(independent)),
        draws=np.stack(groups.mean(np.moveaxis(draws, -1, 0)), axis=-1),
        over_seeds=groups.variance(by_network),
        seed_scores=[by_network[networks].tolist() for networks in groups.members.values()],
        layers=[*map(_layers, labels, layers, by_layer, weights, strict=True)],
    )


def _cross_validate(
    scorer: CrossValidatedScorer, splits: list[ImageSplit], threads: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray | None]:
    """Scores (models, subjects), averaged over the splits of images.

    The first leave each subject out in turn. The second are those of `SubjectSplit.one_way`, where
    weights are fitted and there are subjects enough.
    """
    n_models, n = len(scorer.models), len(scorer.brain)
    if not splits:
        return np.full((n_models, n), np.nan), None
    plans = [SubjectSplit.leave_one_out(n)]
    if scorer.fitted and n > 2:
        # The circle is ordered by the data, so that the order of a lab's files changes nothing.
        plans.append(SubjectSplit.one_way(np.nanstd(scorer.brain, axis=1).argsort()))
    subjects = SubjectSplit(*map(np.concatenate, zip(*plans, strict=True)))
    total = np.zeros((n_models, len(plans), n))
    for done, scores in enumerate(thread_map(lambda s: scorer.score(s, subjects), splits, threads)):
        total += scores.reshape(n_models, len(plans), n, n).diagonal(axis1=2, axis2=3)
        progress("Cross-validation", done, len(splits))
    total /= len(splits)
    return total[:, 0], total[:, 1] if len(plans) > 1 else None


def _layers(
    names: Sequence[str] | None, rdms: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> list[LayerScore]:
    sizes = weights * rdms.std(axis=1)
    shares = sizes / (sizes.sum() or 1)
    errors = sem(scores)
    return [
        LayerScore(
            name=names[k] if names else str(k + 1),
            score=float(scores[k].mean()),
            subject_scores=scores[k].tolist(),
            sem=float(errors[k]),
            weight=float(weights[k]),
            share=float(shares[k]),
        )
        for k in range(len(rdms))
    ]


def _limits(
    n_subjects: int, n_images: int, n_folds: int, n_wanted: int, n_draws: int
) -> Iterator[str]:
    """Say what this design cannot estimate."""
    if n_subjects == 1:
        yield (
            "One subject gives scores, but no noise ceiling, SEM or test over subjects. "
            "Layer weights are cross-validated over images only."
        )
    elif n_subjects < MIN_SUBJECTS_FOR_RANK_TEST:
        yield (
            f"With {n_subjects} subjects the signed-rank test gives no verdict: it needs "
            f"{MIN_SUBJECTS_FOR_RANK_TEST} to reach a two-sided p < 0.05."
        )
    if not n_folds:
        yield (
            f"{n_images} images give a score for each single RDM, but no combination of layers "
            f"and no bootstrap: these need {MIN_IMAGES}."
        )
    elif n_folds < FOLDS:
        yield f"{n_images} images allow {n_folds} folds in place of {FOLDS}."
    if n_draws < n_wanted:
        yield f"{n_wanted - n_draws} of {n_wanted} bootstrap draws had too few different images."
