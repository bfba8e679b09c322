"""What `neurocomp sweep` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.commands.encode.result import EncodeResult
from neurocomp.commands.train.result import TrainResult
from neurocomp.grouping import grouped
from neurocomp.report.blocks import Block, Heading, Notes, Table, number, p_value
from neurocomp.report.centering import SCORE_COLUMNS, OtherScores
from neurocomp.report.methods import (
    RSA,
    THESIS,
    and_list,
    counted,
    model_notes,
    on_centering,
    on_networks,
    paragraph,
)
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.report.sweep import MOST_SHOWN, plot_leaderboard
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.results import Ceiling, ModelScore
from neurocomp.training.recipes import settings_of


@dataclass(frozen=True, kw_only=True)
class Entry(ModelScore):
    q_against_best: float  # of its difference from the first; NaN for the first
    n_better: int  # models that beat it at q < 0.05


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    dataset: str
    roi: str
    n_subjects: int
    n_images: int
    n_draws: int
    noise_ceiling: Ceiling  # of the same splits as the scores
    center: str = "none"  # of the features behind `score`, the ranks and the tests
    models: list[Entry]  # the best first
    # The columns of the table of pairs, where a and b are places in `models`.
    comparisons: dict[str, np.ndarray] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class SweepResult(Result):
    metric: str | None
    leaderboards: list[Leaderboard]  # one a data set and region
    encodings: list[EncodeResult] = field(default_factory=list)  # one a recording
    runs: dict[str, TrainResult]  # by their folder in `runs`
    failures: dict[str, str]  # why each of these models or runs has no result
    n_reused: int  # models and runs that had been finished before
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)

    HEADING = "Sweep"
    FILES = output_files(
        "scores comparisons layers runs failures "
        "encoding_results encoding_layers encoding_group encoding_comparisons",
        "leaderboard encoding",
    )

    def show(self) -> list[Block]:
        parts = [part for board in self.leaderboards for part in _shown(board)]
        parts += [part for x in self.encodings for part in ["", *x.show()]]
        lines = [f"Reused from an earlier sweep: {self.n_reused}."] if self.n_reused else []
        for board in self.leaderboards[-1:]:
            tests = (
                " Tests generalise over subjects and images. q is p after FDR correction: over the "
                "models against zero, and over all their pairs."
            )
            how = f"{METRICS[self.metric or ''].label}, layers combined and cross-validated."
            lines.append(how + tests if board.n_draws else how)
            lines += OtherScores.of(board.models, board.center).notes()
            if len(board.models) > MOST_SHOWN:
                lines.append(f"scores.csv has the models below place {MOST_SHOWN}.")
        if rows := [
            [name, number(x.top1), number(x.top5), f"{x.hours:.2f}"]
            for name, x in self.runs.items()
        ]:
            parts += ["", Table(["Run", "Top-1", "Top-5", "Hours"], rows)]
        if self.failures:
            parts += ["", Table(["FAILED", "Why"], self.failures.items(), left=(0, 1))]
        return [
            *parts[1:],
            Notes([*lines, *self.notes, *model_notes(self.provenance), *self.caveats]),
        ]

    def tables(self) -> Tables:
        if self.leaderboards:
            yield from self._leaderboard_tables()
        yield from self._encoding_tables()
        if runs := [
            {"run": name, "data": x.data, "top1": x.top1, "top5": x.top5, "hours": x.hours}
            | {
                key: " ".join(map(str, value)) if isinstance(value, tuple) else value
                for key, value in settings_of(x.recipe).items()
            }
            for name, x in self.runs.items()
        ]:
            columns = [*dict.fromkeys(key for run in runs for key in run)]
            yield "runs", columns, ([run.get(key) for key in columns] for run in runs)
        yield "failures", ["name", "error"], self.failures.items()

    def _encoding_tables(self) -> Tables:
        """The recordings' tables, one below the other. Each row says which it is of."""
        tables = grouped(
            (name, (x.title, columns, rows))
            for x in self.encodings
            for name, columns, rows in x.tables()
        )
        for name in ("results", "layers", "group", "comparisons"):
            if parts := tables.get(name):
                lines = ([title, *row] for title, _, rows in parts for row in rows)
                yield f"encoding_{name}", ["analysis", *parts[0][1]], [*lines]

    def _leaderboard_tables(self) -> Tables:
        models: list[dict[str, Any]] = [
            vars(board)
            | vars(model)
            | board.noise_ceiling.columns()
            | {
                "metric": self.metric,
                "rank": rank,
                "model": model.name,
                "n_seeds": len(model.seed_scores),
            }
            for board in self.leaderboards
            for rank, model in enumerate(board.models, 1)
        ]
        tests = "ci sem p_subjects q_subjects p_bootstrap q_bootstrap q_against_best n_better"
        scores = f"rank model n_seeds score {tests} ceiling_lower ceiling_upper {SCORE_COLUMNS}"
        yield table_of("scores", f"dataset roi metric {scores}", models)
        pairs = (
            [
                board.dataset,
                board.roi,
                self.metric,
                board.models[a].name,
                board.models[b].name,
                *values,
            ]
            for board in self.leaderboards
            for a, b, *values in zip(*(x.tolist() for x in board.comparisons.values()), strict=True)
        )
        yield "comparisons", ["dataset", "roi", "metric", *self.leaderboards[0].comparisons], pairs
        layers = (row | vars(x) | {"layer": x.name} for row in models for x in row["layers"])
        yield table_of("layers", "dataset roi metric model layer score sem share", layers)

    def figures(self) -> Figures:
        from neurocomp.report.encoding_figures import scores_figure

        encoding = {"encoding": scores_figure(self.encodings)} if self.encodings else {}
        return self._leaderboard_figure() | encoding

    def _leaderboard_figure(self) -> Figures:
        from neurocomp.report.style import as_tex, captioned, new_figure

        if not (boards := self.leaderboards):
            return {}
        height = 1.2 + 0.24 * min(len(boards[0].models), MOST_SHOWN)
        grid = new_figure(9, 0.8 + height * len(boards)).subplots(len(boards), squeeze=False)
        for ax, board in zip(grid.flat, boards, strict=True):
            plot_leaderboard(board, ax).set_xlabel(
                f"{as_tex(METRICS[self.metric or ''].label)}, cross-validated"
            )
        caption = "Lines: 95% interval over subjects and images. Grey band: noise ceiling. "
        caption += "Blue: not reliably below the first."
        caption += OtherScores.of(board.models, board.center).caption()
        return {"leaderboard": captioned(ax, [caption, *self.caveats])}

    def methods(self) -> str:
        return paragraph(
            self._on_runs_and_rsa(),
            *(x.methods() for x in self.encodings[:1]),
            self.encodings[1:]
            and f"We did the same for {and_list(x.title for x in self.encodings[1:])}.",
        )

    def _on_runs_and_rsa(self) -> str:
        trained = [x.methods() for x in self.runs.values()]
        opening = (
            f"Of {counted(len(trained), 'training runs')}, the first was as follows; runs.csv has "
            "all. "
            if trained
            else ""
        )
        if not (boards := self.leaderboards):
            return opening and opening + trained[0]
        return paragraph(
            opening and opening + trained[0],
            f"We compared {counted(len(boards[0].models), 'models')} with "
            f"{and_list(f'{x.dataset} {x.roi}' for x in boards)} by representational similarity "
            f"analysis ({RSA}; {THESIS}).",
            on_networks(self.provenance, rdms=True),
            on_centering(self.provenance, OtherScores.of(boards[0].models, boards[0].center)),
            "Each model's layers were combined by non-negative least squares (Khaligh-Razavi & "
            f"Kriegeskorte, 2014), and scored by {METRICS[self.metric or ''].label} on held-out "
            "images and subjects, on splits that all models shared (seed "
            f"{self.provenance['seed']}).",
            boards[0].n_draws
            and f"Intervals and tests come from {boards[0].n_draws:,} draws of a corrected "
            "bootstrap of subjects and images (after Schütt et al., 2023). In each region, the "
            "false discovery rate was controlled over the models, and over all their pairs "
            "(Benjamini & Hochberg, 1995).",
        )


def _shown(board: Leaderboard) -> list[Block]:
    others = OtherScores.of(board.models, board.center)
    rows = [
        [
            str(k + 1),
            model.name,
            number(model.score),
            " to ".join(map(number, model.ci)) if board.n_draws else "–",
            p_value(model.q_bootstrap),
            p_value(model.q_against_best),
            str(model.n_better) if board.n_draws else "–",
            model.best_layer.name,
            *others.cell(k),
        ]
        for k, model in enumerate(board.models[:MOST_SHOWN])
    ]
    tests = ["95% interval", "q, zero", "q, first", "Beaten by"]
    columns = ["", "Model", "Score", *tests, "Best layer", *others.heading()]
    ceiling = " to ".join(map(number, vars(board.noise_ceiling).values()))
    title = f"{board.dataset} {board.roi}, {board.n_subjects} subjects, {board.n_images} images\n"
    return ["", Heading(title), Table(columns, rows, left=(1, 7)), f"Noise ceiling: {ceiling}"]
