"""What `neurocomp global-salience` returns, and how that is shown and written."""

import math
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import numpy as np

from neurocomp.report.blocks import Block, Heading, Notes, Table, number, p_value
from neurocomp.report.methods import THESIS, and_list, counted, on_maps, paragraph
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.salience.choice_analyses import Anova, Correlation
from neurocomp.salience.choice_evaluation import Evaluation
from neurocomp.salience.choice_summaries import Category, Subject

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


@dataclass(frozen=True, kw_only=True)
class GlobalSalienceResult(Result):
    dataset: str | None
    n_trials: int  # with a first fixation
    c: float
    task: float  # coefficients; NaN without such a column
    task_ci: tuple[float, float]
    familiarity: float
    familiarity_ci: tuple[float, float]
    share_left: float
    scores: dict[str, float]  # log odds of the first fixation, against the average image
    intervals: dict[str, tuple[float, float]]  # at 95%
    evaluation: Evaluation
    categories: list[Category]
    subjects: list[Subject]
    anovas: list[Anova]
    correlations: list[Correlation]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    image_measures: dict[str, list[Any]] = field(repr=False)  # columns, in the order of `scores`

    HEADING = "Global salience"
    FILES = output_files(
        "scores evaluation subjects categories anovas correlations",
        "scores side_bias dwell divergence mass",
    )

    def show(self) -> list[Block]:
        n = len(self.subjects)
        title = f"{self.n_trials:,} first fixations of {counted(n, 'subjects')}"
        title += f" on {len(self.scores):,} images; C = {self.c:.3g}"
        rows = [
            [text, *map(number, astuple(getattr(self.evaluation, name)))]
            for name, text in _EVALUATIONS.items()
        ]
        parts: list[Block] = [Table(["Prediction of", "AUC", "Tjur R²", "Accuracy"], rows)]
        ranked = sorted(self.scores, key=lambda image: -self.scores[image])
        effects = [
            ("task", self.task, self.task_ci),
            ("familiarity", self.familiarity, self.familiarity_ci),
        ]
        effects += [
            (f"image {x}", self.scores[x], self.intervals[x])
            for x in dict.fromkeys(ranked[:_SHOWN] + ranked[-_SHOWN:])
        ]
        rows = [
            [name, f"{x:.2f}", "{:.2f} to {:.2f}".format(*ci)]
            for name, x, ci in effects
            if not np.isnan(x)
        ]
        parts.append(Table(["Coefficient", "Log odds", "95% interval"], rows))
        if rows := [
            [x.name, str(x.n_images), number(x.mean), number(x.sd)] for x in self.categories
        ]:
            parts.append(Table(["Category", "Images", "Mean score", "SD"], rows))
        if rows := [
            [
                f"{x.measure}, {x.n_subjects} subjects",
                e.name,
                f"{e.f:.2f}",
                "{:.3g}, {:.4g}".format(*e.df),
                p_value(e.p),
                number(e.partial_eta_squared),
            ]
            for x in self.anovas
            for e in x.effects
        ]:
            columns = ["ANOVA, Greenhouse-Geisser", "Effect", "F", "df", "p", "Partial η²"]
            parts.append(Table(columns, rows, left=(0, 1)))
        if rows := [
            [
                _MEASURES[x.measure].format(x.map),
                f"{x.n:,} {'trials' if x.measure == 'mass' else 'images'}",
                number(x.r),
                p_value(x.p),
            ]
            for x in self.correlations
        ]:
            parts.append(Table(["Score against", "Over", "r", "p"], rows))
        guess = max(self.share_left, 1 - self.share_left)
        lines = [
            f"{self.share_left:.1%} of first fixations went left, so guessing one side has an "
            f"accuracy of {guess:.3f}. --out gives every image's score."
        ]
        return [
            Heading(title),
            *(x for part in parts for x in ("", part)),
            Notes([*lines, *self.notes, *self.caveats]),
        ]

    def tables(self) -> Tables:
        images = zip(
            self.scores.items(), self.intervals.values(), *self.image_measures.values(), strict=True
        )
        columns = ["image", "score", "ci_low", "ci_high", *self.image_measures]
        yield "scores", columns, ([*score, *ci, *measures] for score, ci, *measures in images)
        scores = (x | {"evaluation": name} for name, x in asdict(self.evaluation).items())
        yield table_of("evaluation", "evaluation auc tjur_r2 accuracy", scores)
        yield (
            "subjects",
            ["subject", "n_trials", "share_right", "bias"],
            map(astuple, self.subjects),
        )
        yield "categories", ["category", "n_images", "mean", "sd"], map(astuple, self.categories)
        effects = (
            vars(anova) | vars(x) | {"effect": x.name, "df1": x.df[0], "df2": x.df[1]}
            for anova in self.anovas
            for x in anova.effects
        )
        yield table_of(
            "anovas", "measure n_subjects effect f df1 df2 epsilon p partial_eta_squared", effects
        )
        yield table_of("correlations", "measure map r p n", map(vars, self.correlations))

    def figures(self) -> Figures:
        from neurocomp.report import global_salience_figures

        return global_salience_figures.figures(self)

    def methods(self) -> str:
        origin = self.provenance
        effects = [name for name in ("task", "familiarity") if math.isfinite(getattr(self, name))]
        source = f" ({self.dataset})" if self.dataset else ""
        also = ", and on held-out subjects" if len(self.subjects) > 1 else ""
        return paragraph(
            f"We modelled {self.n_trials:,} first fixations{source} by L2-penalised logistic "
            f"regression (Bradley & Terry, 1952; {THESIS}), with terms for "
            f"{and_list(['each image', *effects])} and each subject's side bias, "
            f"at C = {self.c:.3g}.",
            origin["c"] is None
            and "C was chosen by cross-validation over trials, within each outer fold.",
            "The model was evaluated on held-out trials, in five folds"
            f"{also} (seed {origin['seed']}). "
            "Intervals come from the curvature of the penalised likelihood.",
            self.anovas and "Repeated-measures ANOVAs have the Greenhouse-Geisser correction.",
            origin["settings"] and on_maps(origin["hashes"]["maps"], origin["settings"]),
        )
