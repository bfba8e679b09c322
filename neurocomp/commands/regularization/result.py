"""What `neurocomp regularization` returns, and how that is shown and written."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from neurocomp.report.blocks import Block, Heading, Notes, Table
from neurocomp.report.methods import THESIS, counted
from neurocomp.report.regularization import SIDES, plot_analysis, verdict_of
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.training.recipes import SCHEMES
from neurocomp.training.study import Analysis, Point, Run


@dataclass(frozen=True, kw_only=True)
class RegularizationResult(Result):
    accuracy: str
    n_runs: int  # that were used
    analyses: list[Analysis]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)

    HEADING = "Explicit regularisation"
    FILES = output_files("runs differences", "improvement less_data other_depth")

    def show(self) -> list[Block]:
        parts: list[Block] = []
        for analysis in self.analyses:
            rows = [
                [scheme, *(_mean(analysis.points, scheme, side) for side in SIDES)]
                for scheme in SCHEMES
            ]
            parts += [
                Heading(analysis.measure),
                Table(["Augmentation", "Without regularisation", "With"], rows),
                f"Without minus with: {verdict_of(analysis)}\n",
            ]
        scope = f"Means over {self.n_runs} runs. Regularisation is weight decay and dropout."
        return [*parts, Notes([scope, *self.notes])]

    def tables(self) -> Tables:
        points = (
            vars(x) | vars(x.run) | {"analysis": a.name} for a in self.analyses for x in a.points
        )
        settings = " ".join(field.name for field in fields(Run))
        yield table_of("runs", f"analysis {settings} accuracy baseline value", points)
        means = (
            vars(x) | {"analysis": x.name, "n_pairs": len(x.differences)} for x in self.analyses
        )
        yield table_of("differences", "analysis n_pairs mean_difference ci p", means)

    def figures(self) -> Figures:
        return {analysis.name: plot_analysis(analysis) for analysis in self.analyses}

    def methods(self) -> str:
        return (
            f"We compared the {self.accuracy} accuracies of {counted(self.n_runs, 'runs')} with "
            "and without "
            "weight "
            f"decay and dropout ({THESIS}, section 4.3), each relative to its baseline. Where "
            "there were five pairs or more, their "
            "mean "
            "difference has a percentile bootstrap interval."
        )


def _mean(points: list[Point], scheme: str, regularize: bool) -> str:
    values = [
        x.value for x in points if (x.run.augmentation, x.run.regularize) == (scheme, regularize)
    ]
    return f"{np.mean(values):.2f}" if values else "–"
