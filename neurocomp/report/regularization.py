"""The figure of `neurocomp regularization`, after the thesis's figures 4.3 and 4.4."""

from __future__ import annotations

from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np

from neurocomp.grouping import grouped
from neurocomp.report.blocks import p_value
from neurocomp.report.methods import counted
from neurocomp.training.recipes import SCHEMES
from neurocomp.training.study import Analysis, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurocomp.report.style import Figure

_SHADES = {False: ("#9ECAE9", "#3E96CF", "#004C78"), True: ("#FAD48A", "#E69F00", "#965A00")}
SIDES = {False: "without", True: "with"}


def plot_analysis(analysis: Analysis, ax: Axes | None = None) -> Figure:
    """Each run against its baseline, and below, the bootstrap of the pairs' differences."""
    from neurocomp.report.style import axes, canvas, captioned

    rows = grouped((astuple(point.run)[:4], point) for point in analysis.points)
    figure = canvas(ax, 9, 4.2 + 0.55 * len(rows))
    top, bottom = figure.subplots(2, height_ratios=[1 + 0.55 * len(rows), 2])
    _plot_runs(axes(top, 0, 0), [*rows.values()], analysis.measure)
    ax = axes(bottom, 0, 0)
    if len(analysis.means):
        ax.hist(analysis.means, 40, density=True, color="0.75")
        ax.axvspan(*analysis.ci, color="0.93", zorder=0)
    along, heights = ax.get_xaxis_transform(), [0.08] * len(analysis.differences)
    ax.plot(analysis.differences, heights, "o", color="0.15", alpha=0.6, transform=along)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.axvline(analysis.mean_difference, color="black", linestyle="--")
    ax.set(yticks=[], xlabel=f"Without minus with regularisation: {verdict_of(analysis)}")
    ax.spines["left"].set_visible(False)
    caption = "Dotted lines join pairs. Below: a dot a pair, and their mean, dashed."
    if len(analysis.means):
        caption += " Grey: bootstrap means and their 95% interval."
    return captioned(ax, [caption])


def _plot_runs(ax: Axes, rows: list[list[Point]], measure: str) -> None:
    from neurocomp.report.style import BESIDE, literal

    for k, points in enumerate(rows):
        for side, shades in _SHADES.items():
            ax.axhspan(k - 0.4 * (not side), k + 0.4 * side, color=shades[0], alpha=0.15, lw=0)
        for level, scheme in enumerate(SCHEMES):
            pair = {x.run.regularize: x.value for x in points if x.run.augmentation == scheme}
            heights = {side: k - 0.2 + 0.4 * side for side in pair}
            ax.plot([*pair.values()], [*heights.values()], ":", color="0.4")
            for side, value in pair.items():
                label = f"{scheme}, {SIDES[side]} regularisation"
                ax.plot(value, heights[side], "so"[side], color=_SHADES[side][level], label=label)
    entries = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    ax.legend(entries.values(), entries, fontsize=8, **BESIDE)
    ax.set_yticks(range(len(rows)), [literal(_title(points)) for points in rows], fontsize=8)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=measure)


def _title(points: list[Point]) -> str:
    run, baselines = points[0].run, {point.baseline for point in points}
    data = f"{run.fraction:.0%} of {run.data or 'the data'}"
    seed = f", seed {run.seed}" if run.seed else ""
    baseline = f", baseline {min(baselines):.1f}%" if len(baselines) == 1 else ""
    return f"{run.architecture or 'runs'}{baseline}\n{data}{seed}"


def verdict_of(analysis: Analysis) -> str:
    """The mean difference between the pairs, with its interval and p where there are any."""
    n = len(analysis.differences)
    text = f"{analysis.mean_difference:.2f} over {counted(n, 'pairs')}"
    if np.isnan(analysis.p):
        return f"{text}, too few to test"
    low, high = analysis.ci
    return f"{text}, 95% interval {low:.2f} to {high:.2f}, p {p_value(analysis.p)}"
