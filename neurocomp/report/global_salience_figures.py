"""The thesis's figures 7.2b, 7.4, 7.5, 7.9 and 7.13."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import linregress, t

from neurocomp.report.style import COLOURS, Figure, axes, captioned, colour, literal, new_figure
from neurocomp.salience.choice_analyses import Correlation

if TYPE_CHECKING:
    from neurocomp.commands.global_salience.result import GlobalSalienceResult

_SCORE = "Global salience (log odds)"
_AXES = {
    "dwell": (_SCORE, "Share of dwell time"),
    "divergence": (_SCORE, "KL divergence of first fixations (nats)"),
    "mass": ("Global salience, left − right (log odds)", "Relative salience mass, left − right"),
}
_MOST_DOTS = 20_000


def plot_scores(result: GlobalSalienceResult, ax: Axes | None = None) -> Axes:
    """Every image's score and interval, in rank order, coloured by category."""
    ax = axes(ax, 8, 4)
    scores = np.array([*result.scores.values()])
    low, high = np.transpose([*result.intervals.values()])
    ranks, groups = (-scores).argsort().argsort() + 1, {"": np.full(len(scores), True)}
    if 0 < len(result.categories) <= len(COLOURS):
        categories = np.array(result.image_measures["category"])
        groups = {x.name: categories == x.name for x in result.categories}
    for k, (name, own) in enumerate(groups.items()):
        ax.vlines(ranks[own], low[own], high[own], colour(k), linewidth=0.8, alpha=0.4)
        ax.plot(ranks[own], scores[own], "o", color=colour(k), markersize=3, label=literal(name))
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.set(xlabel="Image, by rank", ylabel=_SCORE)
    if "" not in groups:
        ax.legend(frameon=False, ncols=3, markerscale=2)
    return ax


def plot_side_bias(result: GlobalSalienceResult, ax: Axes | None = None) -> Axes:
    """Each subject's coefficient against their share of first fixations on the right."""
    ax = axes(ax, 4.8, 4)
    shares, biases = np.transpose([(x.share_right, x.bias) for x in result.subjects])
    ax.scatter(100 * shares, biases, 18, colour(0))
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.axvline(50, color="0.7", linewidth=0.8, zorder=0)
    ax.set(xlabel="First fixations on the right (%)", ylabel="Side bias (log odds)", xlim=(-2, 102))
    return ax


def plot_correlation(correlation: Correlation, ax: Axes | None = None) -> Axes:
    """One of a result's `correlations`, with the least-squares line and its 95% band."""
    ax, step = axes(ax, 4.8, 4), correlation.n // _MOST_DOTS + 1
    x, y, many = correlation.scores, correlation.values, correlation.n > 1000
    size, alpha = (3, 0.25) if many else (14, 0.8)
    ax.scatter(x[::step], y[::step], size, colour(0), alpha=alpha, linewidths=0, rasterized=many)
    if np.isfinite(correlation.r):
        grid, fit = np.linspace(x.min(), x.max()), linregress(x, y)
        ax.plot(grid, line := fit.intercept + fit.slope * grid, color=colour(5))
        if np.isfinite(correlation.p):
            error = fit.stderr * np.hypot(x.std(), grid - x.mean())
            margin = t.ppf(0.975, correlation.n - 2) * error
            ax.fill_between(grid, line - margin, line + margin, color=colour(5), alpha=0.2, lw=0)
    ax.set(xlabel=_AXES[correlation.measure][0], ylabel=_AXES[correlation.measure][1])
    prefix = f"{correlation.map}: " if correlation.map else ""
    ax.set_title(literal(f"{prefix}r = {correlation.r:.2f}"), fontsize=11)
    return ax


def figures(result: GlobalSalienceResult) -> dict[str, Figure]:
    """Those that the result allows, by file name, with their captions."""
    credit = ["Data: Hernández-García et al. (2020), CC BY-NC-SA 4.0."] if result.dataset else []
    by_name = {
        "scores": captioned(plot_scores(result), ["Lines are 95% intervals.", *credit]),
        "side_bias": captioned(plot_side_bias(result), ["A dot is a subject.", *credit]),
    }
    for measure in _AXES:
        if own := [x for x in result.correlations if x.measure == measure]:
            grid = new_figure(4.8 * len(own), 4.2).subplots(1, len(own), squeeze=False, sharey=True)
            for ax, x in zip(grid.flat, own, strict=True):
                plot_correlation(x, ax)
            dot = "A dot is an image; the band is the line's 95% interval."
            if measure == "mass":
                dot = "A dot is a trial."
            by_name[measure] = captioned(ax, [dot, *credit, *result.caveats])
    return by_name
