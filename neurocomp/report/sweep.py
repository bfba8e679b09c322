"""The figure of `neurocomp sweep`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from neurocomp.report.centering import OtherScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurocomp.commands.sweep.result import Leaderboard

MOST_SHOWN = 50


def plot_leaderboard(board: Leaderboard, ax: Axes | None = None) -> Axes:
    """The best models' scores and intervals, beside the noise ceiling."""
    from neurocomp.report.style import axes, colour, literal

    models = board.models[:MOST_SHOWN]
    ax = axes(ax, 9, 1.2 + 0.24 * len(models))
    for k, model in enumerate(models):
        shade = "0.45" if model.q_against_best < 0.05 else colour(0)
        ax.plot(model.ci, [k, k], color=shade, linewidth=1.2)
        ax.plot(model.score, k, "o", color=shade, markersize=5)
    if others := OtherScores.of(models, board.center):
        ax.plot(others.values, range(len(models)), "D", color="black", mfc="white", ms=4)
    ax.axvspan(board.noise_ceiling.lower, board.noise_ceiling.upper, color="0.85", linewidth=0)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(models)), [literal(x.name) for x in models], fontsize=9)
    ax.set(ylim=(len(models) - 0.4, -0.6), xlabel="Score")
    ax.set_title(literal(f"{board.dataset} {board.roi}"), fontsize=11)
    return ax
