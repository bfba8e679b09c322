"""Global salience as terminal tables and as files."""

from dataclasses import asdict, astuple

import numpy as np
from rich.console import Group, RenderableType

from neurocomp.report.terminal import heading, notes, number, p_value, table
from neurocomp.workflows.global_salience import GlobalSalienceResult
from neurocomp.workflows.result import Figures, Tables

_FIGURES = ("scores", "side_bias", "dwell", "divergence", "mass")
FILES = (
    *(
        f"{x}.csv"
        for x in ("scores", "evaluation", "subjects", "categories", "anovas", "correlations")
    ),
    *(f"{x}.{kind}" for x in _FIGURES for kind in ("png", "pdf")),
)
_EVALUATIONS = {
    "held_out_subjects": "held-out subjects",
    "held_out_subjects_group_bias": "the same, with the group's side bias",
    "held_out_trials": "held-out trials",
    "in_sample": "in sample (optimistic)",
}
_MEASURES = {
    "dwell": "share of dwell time",
    "divergence": "KL divergence from {}",
    "mass": "difference in {} mass",
}
_SHOWN = 3  # images at each end


def show(result: GlobalSalienceResult) -> Group:
    n = len(result.subjects)
    title = f"{result.n_trials:,} first fixations of {n:,} subject{'s' * (n > 1)}"
    title += f" on {len(result.scores):,} images; C = {result.c:.3g}"
    rows = [
        [text, *map(number, astuple(getattr(result.evaluation, name)))]
        for name, text in _EVALUATIONS.items()
    ]
    parts: list[RenderableType] = [table(["Prediction of", "AUC", "Tjur R²", "Accuracy"], rows)]
    ranked = sorted(result.scores, key=lambda image: -result.scores[image])
    effects = [
        ("task", result.task, result.task_ci),
        ("familiarity", result.familiarity, result.familiarity_ci),
    ]
    effects += [
        (f"image {x}", result.scores[x], result.intervals[x])
        for x in dict.fromkeys(ranked[:_SHOWN] + ranked[-_SHOWN:])
    ]
    rows = [
        [name, f"{x:.2f}", "{:.2f} to {:.2f}".format(*ci)]
        for name, x, ci in effects
        if not np.isnan(x)
    ]
    parts.append(table(["Coefficient", "Log odds", "95% interval"], rows))
    if rows := [[x.name, str(x.n_images), number(x.mean), number(x.sd)] for x in result.categories]:
        parts.append(table(["Category", "Images", "Mean score", "SD"], rows))
    if rows := [
        [
            f"{x.measure}, {x.n_subjects} subjects",
            e.name,
            f"{e.f:.2f}",
            "{:.3g}, {:.4g}".format(*e.df),
            p_value(e.p),
            number(e.partial_eta_squared),
        ]
        for x in result.anovas
        for e in x.effects
    ]:
        parts.append(
            table(
                ["ANOVA, Greenhouse-Geisser", "Effect", "F", "df", "p", "Partial η²"],
                rows,
                left=(0, 1),
            )
        )
    if rows := [
        [
            _MEASURES[x.measure].format(x.map),
            f"{x.n:,} {'trials' if x.measure == 'mass' else 'images'}",
            number(x.r),
            p_value(x.p),
        ]
        for x in result.correlations
    ]:
        parts.append(table(["Score against", "Over", "r", "p"], rows))
    guess = max(result.share_left, 1 - result.share_left)
    lines = [
        f"{result.share_left:.1%} of first fixations went left, so guessing one side has an "
        f"accuracy of {guess:.3f}. --out gives every image's score."
    ]
    return Group(
        heading(title),
        *(x for part in parts for x in ("", part)),
        *notes([*lines, *result.notes, *result.caveats]),
    )


def tables(result: GlobalSalienceResult) -> Tables:
    images = zip(
        result.scores.items(),
        result.intervals.values(),
        *result.image_measures.values(),
        strict=True,
    )
    yield (
        "scores",
        ["image", "score", "ci_low", "ci_high", *result.image_measures],
        ([*a, *b, *rest] for a, b, *rest in images),
    )
    yield (
        "evaluation",
        ["evaluation", "auc", "tjur_r2", "accuracy"],
        ([k, *x.values()] for k, x in asdict(result.evaluation).items()),
    )
    yield (
        "subjects",
        ["subject", "n_trials", "share_right", "bias"],
        map(astuple, result.subjects),
    )
    yield (
        "categories",
        ["category", "n_images", "mean", "sd"],
        map(astuple, result.categories),
    )
    yield (
        "anovas",
        [
            "measure",
            "n_subjects",
            "effect",
            "f",
            "df1",
            "df2",
            "epsilon",
            "p",
            "partial_eta_squared",
        ],
        (
            [x.measure, x.n_subjects, e.name, e.f, *e.df, e.epsilon, e.p, e.partial_eta_squared]
            for x in result.anovas
            for e in x.effects
        ),
    )
    yield (
        "correlations",
        ["measure", "map", "r", "p", "n"],
        ([x.measure, x.map, x.r, x.p, x.n] for x in result.correlations),
    )


def figures(result: GlobalSalienceResult) -> Figures:
    from neurocomp.report import global_salience_figures

    return global_salience_figures.figures(result)
