"""The figures of an identification: maps (thesis 8.3), confidence (8.4), RSA (8.5), r (8.6)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from neurocomp.report.blocks import percent
from neurocomp.report.style import BESIDE, BOX, Figure, axes, canvas, captioned, colour, literal

if TYPE_CHECKING:
    from neurocomp.commands.prf_identify.result import AreaResult, IdentifyResult

_GROUP = 0.84  # the width of an area's boxes or bars, of the distance between areas


def plot_maps(result: IdentifyResult, ax: Axes | None = None) -> Figure:
    """Three of the images, each beside its maps."""
    n_rows, n_columns = len(result.examples), len(result.maps) + 1
    height, width = next(iter(result.examples.values()))[""].shape[:2]
    figure = canvas(ax, max(5, 2 * n_columns + 0.3), 2 * n_rows * min(height / width, 2) + 1.2)
    grid = figure.subplots(n_rows, n_columns, squeeze=False)
    for row, (label, panels) in zip(grid, result.examples.items(), strict=True):
        for ax, name in zip(row, ["", *result.maps], strict=True):
            ax.imshow(panels[name], cmap="inferno", vmin=0)
            ax.set(xticks=[], yticks=[])
        row[0].set_ylabel(literal(label), fontsize=9)
    for ax, name in zip(grid[0], ["Stimulus", *result.maps], strict=True):
        ax.set_title(literal(name), fontsize=10)
    figure.suptitle(literal(result.title), fontsize=11)
    scale = "Each map runs from 0 (black) to its own maximum."
    return captioned(grid[0, 0], [scale, *result.caveats])


def plot_confidence(result: IdentifyResult, ax: Axes | None = None) -> Axes:
    """A box for each area and map, with a dot an image and subject, and the accuracy above."""
    ax = _by_area(result, ax, "Confidence")
    rng, black = np.random.default_rng(0), {"color": "black", "linewidth": 1}
    for x, width, fill, rows in _slots(result):
        values = np.concatenate([row.confidence for row in rows])
        box = {"facecolor": fill, "linewidth": 0.8}
        ax.boxplot(values, positions=[x], widths=width, boxprops=box, medianprops=black, **BOX)
        size = 2 if len(values) > 30 else 4
        jitter = rng.uniform(-0.3, 0.3, len(values)) * width
        alpha = 0.45 if len(values) < 300 else 0.15  # so that many dots do not hide their box
        ax.plot(x + jitter, values, "o", color="0.1", alpha=alpha, ms=size, mew=0, zorder=3)
        accuracy = f"{100 * np.mean([row.accuracy for row in rows]):.1f}"
        ax.text(x, 0.97, accuracy, transform=ax.get_xaxis_transform(), ha="center", fontsize=8)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.05 * (top - bottom))
    return ax


def plot_rsa(result: IdentifyResult, ax: Axes | None = None) -> Axes:
    """τ_A between measured and predicted RDMs: a bar for each area and map, a dot a subject."""
    ax = _by_area(result, ax, r"Kendall τ$_\mathrm{A}$")
    for x, width, fill, rows in _slots(result):
        values = [row.rsa_tau_a for row in rows]
        ax.bar(x, np.mean(values), width, color=fill)
        if len(values) > 1:
            ax.plot([x] * len(values), sorted(values), "o-", color="0.1", ms=3, linewidth=1)
    return ax


def plot_correlations(
    result: IdentifyResult, roi: str | None = None, ax: Axes | None = None
) -> Figure:
    """Each map's correlation matrix in one area, by default the first, on one colour scale.

    Where images were identified within folds, it is the matrix of the first fold.
    """
    roi = roi or result.rois[0]
    by_map = {name: rows for name in result.maps if (rows := result.select(name, roi))}
    images = np.flatnonzero(np.equal(result.folds or [1] * result.n_images, 1))
    matrices = {
        name: np.mean([row.correlations[images, : len(images)] for row in rows], axis=0)
        for name, rows in by_map.items()
    }
    low, high = np.min([*matrices.values()]), np.max([*matrices.values()])
    figure = canvas(ax, max(5.6, 3.2 * len(by_map) + 1.8), 4.4)
    [grid] = figure.subplots(1, len(by_map), sharey=True, squeeze=False)
    extent = 0.5, len(images) + 0.5, len(images) + 0.5, 0.5  # so that images count from 1
    for ax, (name, r) in zip(grid, matrices.items(), strict=True):
        image = ax.imshow(r, vmin=low, vmax=high, extent=extent, interpolation="none")
        ax.set_title(literal(name), fontsize=10)
        ax.set_xlabel("Predicted for image")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    grid[0].set_ylabel("Measured for image")
    figure.colorbar(image, ax=grid, shrink=0.8, label="Pearson r")
    figure.suptitle(literal(f"{result.title}, {roi}"), fontsize=11)
    mean = ["Means over subjects."] if max(map(len, by_map.values())) > 1 else []
    fold = [f"The images of the first of {result.n_folds} folds."] if result.folds else []
    return captioned(grid[0], [*fold, *mean, *result.caveats])


def figures(result: IdentifyResult) -> dict[str, Figure]:
    """All four, with captions."""
    confidence = (
        "Dots: an image of a subject. Boxes: median and quartiles. "
        f"Above: accuracy in percent; chance is {percent(result.chance)}%."
    )
    rsa = "Measured against predicted RDMs." + (" Dots: subjects." if result.subjects[1:] else "")
    return {
        "maps": plot_maps(result),
        "confidence": captioned(plot_confidence(result), [confidence, *result.caveats]),
        "rsa": captioned(plot_rsa(result), [rsa, *result.caveats]),
        "correlations": plot_correlations(result),
    }


def _by_area(result: IdentifyResult, ax: Axes | None, label: str) -> Axes:
    ax = axes(ax, max(5.5, 2.5 + 0.45 * len(result.rois) * len(result.maps)), 4.8)
    ax.set_xticks(range(len(result.rois)), [*map(literal, result.rois)])
    margin = 0.6 if len(result.rois) * len(result.maps) > 2 else 1.2
    ax.set(xlim=(-margin, len(result.rois) - 1 + margin), xlabel="Area", ylabel=label)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set_title(literal(result.title), fontsize=11)
    keys = [Patch(color=colour(k), label=f" {literal(x)}") for k, x in enumerate(result.maps)]
    ax.legend(handles=keys, fontsize=9, **BESIDE)
    return ax


def _slots(result: IdentifyResult) -> Iterator[tuple[float, float, str, list[AreaResult]]]:
    """The position, width, colour and subjects' results of each area and map."""
    step = _GROUP / len(result.maps)
    for i, roi in enumerate(result.rois):
        for k, name in enumerate(result.maps):
            if rows := result.select(name, roi):
                yield i + (k + 0.5) * step - _GROUP / 2, 0.85 * step, colour(k), rows
