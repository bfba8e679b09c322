"""The figures of an RSA: RDMs (thesis figure 5.3), scores (5.4), and the profile over layers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from neurocomp.report import style
from neurocomp.report.blocks import stars
from neurocomp.report.centering import OtherScores, depends_on_centering
from neurocomp.report.style import Figure, as_tex, axes, canvas, captioned, colour, literal
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.results import Ceiling
from neurocomp.stats.pairs import expand, mean_of_present
from neurocomp.stats.ranks import rank

if TYPE_CHECKING:
    from neurocomp.commands.rsa.result import RSAResult

_MOST_BRACKETS = 10


def plot_rdm(
    rdm: np.ndarray, categories: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """One condensed RDM, coloured by percentile, with lines between runs of one category.

    Missing entries are grey.
    """
    ax = axes(ax, 4.5, 4)
    present, percentiles = ~np.isnan(rdm), np.full(len(rdm), np.nan)
    percentiles[present] = 100 * (rank(rdm[None, present]).average()[0] - 1) / (present.sum() - 1)
    colours = colormaps["viridis"].with_extremes(bad="0.85")
    ax.imshow(expand(percentiles), vmin=0, vmax=100, cmap=colours)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=8)
    if not categories:
        ax.set(xticks=[], yticks=[], xlabel="Image", ylabel="Image")
        return ax
    names, sizes = zip(*((name, len([*run])) for name, run in groupby(categories)), strict=True)
    ends = np.cumsum(sizes) - 0.5
    for end in ends[:-1]:
        ax.axhline(end, color="white", linewidth=0.8)
        ax.axvline(end, color="white", linewidth=0.8)
    middles, labels = ends - np.divide(sizes, 2), [*map(literal, names)]
    ax.set_xticks(middles, labels, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(middles, labels)
    return ax


def plot_rdms(result: RSAResult, ax: Axes | None = None) -> Figure:
    """The subjects' pooled RDM beside each model's."""
    brain = result.brain.values
    pooled = mean_of_present(METRICS[result.metric].suited_to(brain).comparable(brain))
    titles = [result.title.replace(", ", "\n")]
    titles += [
        f"{model.name}\nlayers combined" if len(model.layers) > 1 else model.name
        for model in result.models
    ]
    rdms = [pooled, *result.combined_rdms().values]
    n_columns = min(len(rdms), 3 if len(rdms) in (5, 6, 9) else 4)
    n_rows = -(-len(rdms) // n_columns)
    figure = canvas(ax, 3 * n_columns + 2, 3.2 * n_rows + 1.3)
    for k, (title, rdm) in enumerate(zip(titles, rdms, strict=True)):
        ax = plot_rdm(rdm, result.categories, figure.add_subplot(n_rows, n_columns, k + 1))
        ax.set_title(literal(title), fontsize=10)
        ax.tick_params(labelleft=k % n_columns == 0, labelbottom=k + n_columns >= len(rdms))
    panels = figure.axes
    figure.colorbar(panels[0].images[0], ax=panels, shrink=0.6, label="Dissimilarity (percentile)")
    return captioned(panels[0], _caveats(result))


def plot_scores(result: RSAResult, ax: Axes | None = None) -> Axes:
    """A bar a model, under the noise ceiling, with the bootstrap's intervals and verdicts."""
    models = result.models
    ax = axes(ax, max(5.5, 2.5 + 0.6 * len(models)), 5 if len(models) < 4 else 7)
    spread = np.linspace(-0.2, 0.2, result.n_subjects) * (result.n_subjects > 1)
    for k, model in enumerate(models):
        ax.bar(k, model.score, 0.6, color=colour(k))
        ax.plot(k + spread, model.subject_scores, "o", color="0.15", alpha=0.45, ms=3, mew=0)
        ax.plot([k, k], model.ci, color="black", linewidth=1.5)
    if others := OtherScores.of(models, result.center):
        ax.plot(np.arange(len(models)) + 0.3, others.values, "D", color="black", mfc="white", ms=5)
    ax.axhline(0, color="black", linewidth=0.8)
    _ceiling_band(ax, result.model_ceiling)

    # Verdicts go above everything else, so that they hide neither a subject nor the ceiling.
    bottom, top = ax.get_ylim()
    step = 0.065 * (top - bottom)
    position = {model.name: k for k, model in enumerate(models)}
    for k, model in enumerate(models):
        ax.text(k, top + 0.2 * step, stars(model.q_bootstrap), ha="center", fontsize=9)
    pairs = [c for c in result.comparisons if stars(c.q_bootstrap)]
    if len(pairs) > 3:
        pairs = sorted((c for c in pairs if c.q_bootstrap < 0.05), key=lambda c: c.q_bootstrap)
    for level, pair in enumerate(pairs[:_MOST_BRACKETS], 1):
        a, b, y = position[pair.a], position[pair.b], top + (level + 0.2) * step
        heights = [y - 0.2 * step, y, y, y - 0.2 * step]
        dashes = "--" if depends_on_centering(pair) else "-"
        ax.plot([a, a, b, b], heights, dashes, color="black", linewidth=0.8)
        ax.text((a + b) / 2, y + 0.1 * step, stars(pair.q_bootstrap), ha="center", fontsize=9)
    ax.set_ylim(bottom, top + (len(pairs[:_MOST_BRACKETS]) + 1) * step)
    ax.set_xlim(-0.8, len(models) - 0.2)

    names = [literal(model.name) for model in models]
    is_crowded = len(names) * max(map(len, names)) > 36
    rotation, alignment = (30, "right") if is_crowded else (0, "center")
    ax.set_xticks(range(len(names)), names, rotation=rotation, ha=alignment)
    suffix = ", cross-validated" if result.cross_validated else ""
    ax.set_ylabel(as_tex(METRICS[result.metric].label) + suffix)
    ax.set_title(literal(result.title), fontsize=11)
    return ax


def plot_layers(result: RSAResult, ax: Axes | None = None) -> Axes:
    """Each layer's score, with its SEM over subjects. A single RDM is a horizontal line."""
    ax = axes(ax, 7.5, 5)
    deep = {tuple(x.name for x in model.layers) for model in result.models if len(model.layers) > 1}
    for k, model in enumerate(result.models):
        scores, sem = np.array([(layer.score, layer.sem) for layer in model.layers]).T
        line: style.Keywords = {"color": colour(k), "label": f" {literal(model.name)}"}
        if len(scores) == 1:
            ax.axhline(scores[0], linestyle="--", linewidth=1.2, **line)
            continue
        depth = np.linspace(0, len(scores) - 1 if len(deep) == 1 else 1, len(scores))
        ax.plot(depth, scores, "o-", markersize=4, **line)
        ax.fill_between(depth, scores - sem, scores + sem, color=colour(k), alpha=0.2, linewidth=0)
    if len(deep) == 1:
        style.name_ticks(ax, min(deep))
    elif not deep:
        ax.set_xticks([])
    ax.set_xlabel("Relative depth (first layer to last)" if len(deep) > 1 else "Layer")
    ax.set_ylabel(as_tex(METRICS[result.metric].label))
    ax.axhline(0, color="black", linewidth=0.8)
    _ceiling_band(ax, result.noise_ceiling)
    ax.legend(fontsize=9, **style.BESIDE)
    ax.set_title(literal(result.title), fontsize=11)
    return ax


def figures(result: RSAResult) -> dict[str, Figure]:
    """All three, with captions."""
    scores = "Dots: subjects." + OtherScores.of(result.models, result.center).caption()
    if result.n_draws:
        over = "subjects and images" if result.n_subjects > 1 else "images"
        scores += (
            f" Lines: 95% interval over {over}. Stars: q < .05, .01, .001 after FDR correction."
        )
        if len(result.comparisons) > 3:
            scores += f" Brackets: significant differences, the {_MOST_BRACKETS} clearest at most."
        if any(map(depends_on_centering, result.comparisons)):
            scores += " A dashed bracket's verdict depends on centring."
    layers = "Scored on all pairs of images."
    if result.n_subjects > 1:
        layers += " Bands: ± SEM over subjects."
    return {
        "rdms": plot_rdms(result),
        "scores": captioned(plot_scores(result), [scores, *_caveats(result)]),
        "layers": captioned(plot_layers(result), [layers, *_caveats(result)]),
    }


def _caveats(result: RSAResult) -> list[str]:
    """A figure travels without its table, so it says itself that the features were centred."""
    if result.center == "units" and any(np.isfinite(x.score_centered) for x in result.models):
        return ["Each model unit's mean over images was removed.", *result.caveats]
    return result.caveats


def _ceiling_band(ax: Axes, ceiling: Ceiling) -> None:
    if np.isfinite(ceiling.lower):
        ax.axhspan(ceiling.lower, ceiling.upper, color="0.85", linewidth=0, zorder=0)
        middle, along_x = (ceiling.lower + ceiling.upper) / 2, ax.get_yaxis_transform()
        ax.text(0.01, middle, "noise ceiling", transform=along_x, va="center", color="0.3", size=8)
