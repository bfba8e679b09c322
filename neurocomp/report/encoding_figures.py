"""The figures of an encoding result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from neurocomp.labelled.grids import Volume
from neurocomp.report import prf_figures
from neurocomp.report.blocks import percent
from neurocomp.report.encoding_text import part_name
from neurocomp.report.scan_figures import draw_coverage, draw_cuts
from neurocomp.report.style import (
    Figure,
    axes,
    canvas,
    captioned,
    colour,
    literal,
    name_ticks,
    new_figure,
)

if TYPE_CHECKING:
    from neurocomp.commands.encode.result import EncodeResult
    from neurocomp.commands.encode.rows import Identified, VoxelScores

_MOST_PANELS = 6
_MOST_AREAS = 8  # in one panel, which has as many colours
_MOST_BARS = 60
_MOST_DOTS = 5000


def plot_scores(result: EncodeResult, ax: Axes | None = None) -> Axes:
    """Each model's r and its interval in each area, with a dot a subject and the noise ceiling."""
    means = {(x.model, x.roi): x for x in result.group}
    rows = [(model, roi) for roi in result.rois for model in result.models][:_MOST_BARS]
    ax = axes(ax, 7.5, 1.7 + 0.3 * len(rows))
    for y, (model, roi) in enumerate(rows):
        subjects = result.select(model, roi)
        score = means.get((model, roi), subjects[0])
        ax.barh(y, score.r, 0.7, color=colour(result.models.index(model)))
        ax.plot(score.ci, [y, y], color="black", linewidth=1.2)
        if subjects[1:]:
            ax.plot([x.r for x in subjects], [y + 0.18] * len(subjects), "o", color="0.15", ms=2.5)
        ceiling = np.mean([x.noise_ceiling for x in subjects])
        ax.plot([ceiling] * 2, [y - 0.5, y + 0.5], color="0.55", linewidth=3, solid_capstyle="butt")
    labels = [f"{roi}: {model}" if result.rois[1:] else model for model, roi in rows]
    ax.set_yticks(range(len(rows)), [*map(literal, labels)], fontsize=9)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Held-out r")
    ax.set_title(literal(result.title), fontsize=11)
    return ax


def plot_layers(result: EncodeResult, ax: Axes | None = None) -> Figure:
    """A panel a model: each layer's r in each area, and that of the layers combined."""
    models = _layered(result)[:_MOST_PANELS]
    n_columns = min(len(models), 3)
    n_rows = -(-len(models) // n_columns)
    figure = canvas(ax, 1.6 + 4.2 * n_columns, 0.6 + 3.6 * n_rows)
    panels = [*figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).flat]
    for ax, model in zip(panels, models, strict=False):
        for k, roi in enumerate(result.rois[:_MOST_AREAS]):
            subjects = result.select(model, roi)
            r = np.mean([[layer.r for layer in x.layers] for x in subjects], axis=0)
            ax.plot(r, "o-", color=colour(k), ms=4, label=f" {literal(roi)}")
            ax.axhline(float(np.mean([x.r for x in subjects])), color=colour(k), linestyle="--")
        name_ticks(axes(ax, 0, 0), [layer.name for layer in subjects[0].layers])
        ax.set_title(literal(model), fontsize=10)
    for unused in panels[len(models) :]:
        unused.remove()
    for first in panels[::n_columns]:
        first.set_ylabel("Held-out r")
    _name_areas(panels[0])
    return captioned(panels[0], [f"{result.title}. Dashed: layers combined.", *result.caveats])


def plot_voxels(result: EncodeResult, ax: Axes | None = None) -> Figure:
    """Model against model, with a dot for each voxel's r."""
    pairs = [*combinations(result.models, 2)][:3]
    figure = canvas(ax, 1.4 + 3.8 * len(pairs), 4.4)
    [panels] = figure.subplots(1, len(pairs), squeeze=False)
    r = {name: np.hstack([x.r for x in _of(result, name)]) for name in result.models}
    rois = np.hstack([x.rois for x in _of(result, result.models[0])])
    shown = np.random.default_rng(0).permutation(len(rois))[:_MOST_DOTS]
    style = {"ms": 4, "alpha": 0.7} if len(shown) < 500 else {"ms": 2, "alpha": 0.5}
    for ax, (a, b) in zip(panels, pairs, strict=True):
        for k, roi in enumerate(result.rois[:_MOST_AREAS]):
            some = shown[rois[shown] == roi]
            keys = {"color": colour(k), "label": f" {literal(roi)}", "rasterized": True}
            ax.plot(r[a][some], r[b][some], "o", mew=0, **keys, **style)
        limits = min(np.nanmin([r[a], r[b]]), 0) - 0.03, np.nanmax([r[a], r[b]]) + 0.03
        axes(ax, 0, 0).axline((0, 0), slope=1, color="black", linewidth=0.8)
        ax.set(xlim=limits, ylim=limits, aspect=1, xlabel=literal(a), ylabel=literal(b))
    _name_areas(panels[0])
    which = f"{len(shown):,} of the " if len(shown) < len(rois) else ""
    caption = f"{result.title}. Held-out r of {which}{len(rois):,} {result.units}."
    return captioned(panels[0], [caption, *result.caveats])


def plot_variance(result: EncodeResult, ax: Axes | None = None) -> Axes:
    """The held-out variance that is unique to each model or shared, with its interval."""
    parts = result.variance_parts[:_MOST_BARS]
    ax = axes(ax, 8, 1.7 + 0.3 * len(parts))
    for y, part in enumerate(parts):
        fill = "0.65" if part.models[1:] else colour(result.models.index(part.models[0]))
        ax.barh(y, part.r2, 0.7, color=fill)
        ax.plot(part.ci, [y, y], color="black", linewidth=1.2)
    labels = [f"{x.roi}: {part_name(x)}" if result.rois[1:] else part_name(x) for x in parts]
    ax.set_yticks(range(len(parts)), [*map(literal, labels)], fontsize=9)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(ylim=(len(parts) - 0.4, -0.6), xlabel="Held-out R²")
    ax.set_title(literal(result.title), fontsize=11)
    return ax


def plot_coverage(result: EncodeResult, model: str | None = None, ax: Axes | None = None) -> Figure:
    """A panel an area: the pRFs of the voxels that a model, by default the best, predicts."""
    model = model or _best(result, _with_prfs(result))
    scores = _of(result, model)
    prfs, rois = np.hstack([x.prfs for x in scores]), np.hstack([x.rois for x in scores])
    is_shown = np.hstack([x.q < 0.05 for x in scores]) & np.isfinite(prfs[0])
    areas = [roi for roi in result.rois if is_shown[rois == roi].any()][:_MOST_PANELS]
    n_columns = min(len(areas), 3)
    n_rows = -(-len(areas) // n_columns)
    figure = canvas(ax, 0.8 + 4.4 * n_columns, 0.9 + 3.6 * n_rows)
    panels = [*figure.subplots(n_rows, n_columns, squeeze=False).flat]
    for ax, roi in zip(panels, areas, strict=False):
        voxels = np.flatnonzero(is_shown & (rois == roi))
        some = voxels[:: -(-len(voxels) // _MOST_DOTS)]
        x, y, sigma = prfs[:, some]
        draw_coverage(ax, x, y, sigma, result.extent, result.length_unit.strip())
        ax.set_title(literal(f"{roi} ({len(voxels):,} {result.units})"), fontsize=10)
    for unused in panels[len(areas) :]:
        unused.remove()
    caption = (
        f"{result.title}. The mean pRF of the {result.units} that {model} predicts at q < 0.05. "
        "Dots: centres. Dashed: the images' edge."
    )
    return captioned(panels[0], [caption, *result.caveats])


def plot_brain(result: EncodeResult, ax: Axes | None = None) -> Figure:
    """Each model's r in three cuts through the peak, for the first subject that has a volume."""
    [first, *_] = volumes = _in_volumes(result)
    scores = [x for x in volumes if x.subject == first.subject][: 1 if ax else _MOST_PANELS]
    assert first.place
    panel = draw_cuts(
        ax, first.place, {f"{x.model}, {x.subject}": x.r for x in scores}, same_cuts=True
    )
    return captioned(panel, ["Held-out r, not thresholded.", *result.caveats])


@dataclass(frozen=True)
class _Identifications:
    """An encoding result as the figures of `prf-identify` read theirs, with models for maps."""

    result: EncodeResult
    subjects: tuple[str, ...]
    rois: tuple[str, ...]
    maps: tuple[str, ...]
    title: str
    caveats: list[str]
    n_images: int = 0  # in the matrices of correlations
    folds: tuple[int, ...] = ()

    def select(self, map: str, roi: str) -> list[Identified]:
        """Each subject's identification."""
        rows = (x for x in self.result.select(map, roi) if x.subject in self.subjects)
        return [x.identification for x in rows if len(x.identification.confidence)]


def _identification_figures(result: EncodeResult) -> dict[str, Figure]:
    rows = [x for x in result.results if len(x.identification.confidence)]
    if not rows:
        return {}
    first, found = rows[0], rows[0].identification
    rois, models = tuple(dict.fromkeys(x.roi for x in rows))[:_MOST_AREAS], result.models[:4]
    everyone: Any = _Identifications(result, result.subjects, rois, models, result.title, [])
    confidence = (
        "Dots: a held-out image of a subject. Boxes: median and quartiles. "
        f"Above: accuracy in percent; chance is {percent(found.chance)}%."
    )
    # Subjects may hold out different images, so their matrices are not averaged.
    n, title = len(found.correlations), first.subject if result.subjects[1:] else result.title
    which = [f"{n} held-out images of one fold.", *result.caveats]
    one: Any = _Identifications(result, (first.subject,), (first.roi,), models, title, which, n)
    ax = prf_figures.plot_confidence(everyone)
    return {
        "confidence": captioned(ax, [confidence, *result.caveats]),
        "correlations": prf_figures.plot_correlations(one),
    }


def scores_figure(results: Sequence[EncodeResult]) -> Figure:
    """The scores of one or more results, a panel each, with a caption."""
    heights = [1 + 0.3 * min(len(x.rois) * len(x.models), _MOST_BARS) for x in results]
    figure = new_figure(7.5, 0.7 + sum(heights))
    panels = figure.subplots(len(results), squeeze=False, height_ratios=heights).flat
    for ax, result in zip(panels, results, strict=True):
        plot_scores(result, ax)
    over = "images, and subjects if there are several. Dots: subjects" if result.group else "images"
    has_ceiling = any(np.isfinite(x.noise_ceiling) for one in results for x in one.results)
    caption = [f"Lines: 95% interval over {over}.", *["Grey: noise ceiling."] * has_ceiling]
    return captioned(ax, [*caption, *dict.fromkeys(x for one in results for x in one.caveats)])


def figures(result: EncodeResult) -> dict[str, Figure]:
    """Those of the figures that this result has anything for, with captions."""
    drawn = {"scores": scores_figure([result])}
    if _layered(result):
        drawn["layers"] = plot_layers(result)
    if result.models[1:]:
        drawn["voxels"] = plot_voxels(result)
    if result.variance_parts:
        drawn["variance"] = captioned(
            plot_variance(result), ["Lines: 95% interval.", *result.caveats]
        )
    if _with_prfs(result):
        drawn["coverage"] = plot_coverage(result)
    if _in_volumes(result):
        drawn["brain"] = plot_brain(result)
    return drawn | _identification_figures(result)


def _name_areas(ax: Axes) -> None:
    """Put a legend of the areas in `ax` to the right of all panels."""
    lines: Any = ax.get_legend_handles_labels()[0]
    keys = [Patch(color=x.get_color(), label=x.get_label()) for x in lines]
    ax.figure.legend(handles=keys, title="Area", loc="outside right upper", frameon=False)


def _of(result: EncodeResult, model: str) -> list[VoxelScores]:
    return [x for x in result.voxels if x.model == model]


def _best(result: EncodeResult, models: list[str]) -> str:
    return max(models, key=lambda name: np.mean([x.r for x in result.results if x.model == name]))


def _layered(result: EncodeResult) -> list[str]:
    """The models that have several layers."""
    return [*dict.fromkeys(x.model for x in result.voxels if x.layers[1:])]


def _with_prfs(result: EncodeResult) -> list[str]:
    """The models that give a pRF to any voxel that they predict."""
    return [
        *dict.fromkeys(x.model for x in result.voxels if np.isfinite(x.prfs[0, x.q < 0.05]).any())
    ]


def _in_volumes(result: EncodeResult) -> list[VoxelScores]:
    """The scores of the subjects whose voxels have a position in mm."""
    grids = ((x, x.place and x.place.grid) for x in result.voxels)
    return [x for x, grid in grids if isinstance(grid, Volume) and grid.affine]
