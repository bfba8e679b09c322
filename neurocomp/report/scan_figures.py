"""The figures of a pRF fit and of a searchlight."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from neurocomp.formats.scans.reading import as_images
from neurocomp.labelled.areas import areas_in, voxels_in
from neurocomp.labelled.grids import Voxels
from neurocomp.prf.flags import GOOD_R2
from neurocomp.report.style import Figure, axes, canvas, captioned, colour, literal, new_figure
from neurocomp.rsa.comparators import METRICS

if TYPE_CHECKING:
    from neurocomp.commands.prf_fit.result import PRFFitResult
    from neurocomp.commands.searchlight.result import SearchlightResult

_FEWEST_GOOD = 20  # voxels; with fewer, every measured one is shown
_MOST_SHOWN = 5000
_MOST_PANELS = 6
_BINS = 6


def plot_prfs(result: PRFFitResult, ax: Axes | None = None) -> Figure:
    """Visual-field coverage, and size against eccentricity, of the well-measured voxels."""
    prfs, r2 = result.prfs, result.prfs["r2"]
    size = prfs.get("effective_size", prfs["sigma"] / np.sqrt(prfs.get("exponent", 1)))
    is_shown, which = np.isfinite(prfs["x"]), "with a measured centre"
    if np.sum(is_good := is_shown & (r2 > GOOD_R2)) >= _FEWEST_GOOD:
        is_shown, which = is_good, f"{which} and R² above {GOOD_R2}"
    shown = np.flatnonzero(is_shown)[np.argsort(-r2[is_shown])][:_MOST_SHOWN]
    sized = shown[np.isfinite(size[shown])]

    figure = canvas(ax, 11, 4.8)
    left, right = figure.subplots(1, 2, width_ratios=[1.25, 1])
    draw_coverage(left, prfs["x"][shown], prfs["y"][shown], size[shown], result.extent, "°")
    rois = [prfs["roi"][k] for k in sized] if "roi" in prfs else ["all"] * len(sized)
    eccentricity = np.hypot(prfs["x"][sized], prfs["y"][sized])
    _sizes(axes(right, 0, 0), eccentricity, size[sized], rois, 1.25 * max(result.extent))
    right.set_ylabel("Size, σ / √n (°)" if "exponent" in prfs else "Size, σ (°)")
    best = "best " if len(shown) < is_shown.sum() else ""
    caption = [
        f"The {len(shown):,} {best}voxels {which}, of {result.n_fitted:,}. Coverage is the mean of "
        "their pRFs, each with a peak of 1. Dots: centres. Dashed: the apertures' edge. Lines: "
        "medians in bins of equal count."
    ]
    if n_unsized := len(shown) - len(sized):
        caption.append(f"Crosses: {n_unsized:,} centres whose size was not measured.")
    return captioned(right, caption)


def plot_searchlight(result: SearchlightResult, ax: Axes | None = None) -> Figure:
    """Each model's best layer, in three cuts through its peak. An `ax` gets the best model's."""
    best: dict[str, int] = {}
    for k in np.argsort([-x.peak for x in result.maps]):
        best.setdefault(result.maps[k].model, k)
    maps = {}
    for k in sorted([*best.values()][: 1 if ax else _MOST_PANELS]):
        peak = result.maps[k]
        several = sum(x.model == peak.model for x in result.maps) > 1
        maps[f"{peak.model}, layer {peak.layer}" if several else peak.model] = result.scores[k]
    caption = f"{METRICS[result.metric].label} in spheres of {result.radius:g} mm, not thresholded."
    return captioned(draw_cuts(ax, result.place, maps), [caption, *result.caveats])


def draw_cuts(
    ax: Axes | None, place: Voxels, maps: dict[str, np.ndarray], same_cuts: bool = False
) -> Axes:
    """Draw each map (voxels,) of a volume under its title, in three cuts through its peak.

    With `same_cuts`, that is the highest peak of all. They share one colour scale. An `ax` takes
    one map. It returns the first panel.
    """
    from nilearn.plotting import plot_stat_map

    if ax:
        panels = [ax]
    else:
        figure = new_figure(9, inches := 3 * len(maps) + 0.6)
        figure.set_layout_engine("none")  # nilearn places its own axes
        height = 3 / inches
        panels = [
            figure.add_axes((0.02, 1 - k * height, 0.94, 0.88 * height))
            for k in range(1, len(maps) + 1)
        ]
    limit = np.nanmax(np.abs([*maps.values()])) or 1
    highest = np.fmax.reduce([*maps.values()])
    for ax, (title, values) in zip(panels, maps.items(), strict=True):
        [image] = as_images(place, values).values()
        image.dataobj[:] = np.nan_to_num(image.dataobj)
        peak = np.unravel_index(
            place.index[np.nanargmax(highest if same_cuts else values)], image.shape
        )
        ax.set_title(literal(title), fontsize=11)
        plot_stat_map(
            image,
            None,
            cut_coords=image.affine[:3] @ [*peak, 1],
            figure=ax.figure,
            axes=ax,
            vmax=limit,
            symmetric_cbar=True,
            draw_cross=False,
            resampling_interpolation="nearest",
        )
    return panels[0]


def draw_coverage(
    ax: Axes, x: np.ndarray, y: np.ndarray, size: np.ndarray, extent: tuple[float, float], unit: str
) -> None:
    """Draw the mean of some pRFs and their centres, around a stimulus of this half size."""
    w, h = 1.25 * np.array(extent)
    has_size = np.isfinite(size)
    ax.plot(x[~has_size], y[~has_size], "x", color="white", ms=3, mew=0.5, rasterized=True)
    x, y, size = x[has_size], y[has_size], size[has_size]
    across, up = (
        np.exp(-np.minimum(((np.linspace(-half, half, 200)[:, None] - centre) / size) ** 2, 99) / 2)
        for half, centre in [(w, x), (h, y)]
    )
    coverage = up @ across.T / max(len(x), 1)
    peak = coverage.max() or 1
    image = ax.imshow(coverage, origin="lower", extent=(-w, w, -h, h), vmin=0, vmax=peak)
    ax.plot(x, y, "o", color="white", ms=1.5, mew=0, alpha=0.8, rasterized=True)
    edge = Rectangle((-extent[0], -extent[1]), 2 * extent[0], 2 * extent[1], fill=False)
    ax.add_patch(edge).set(edgecolor="white", linestyle="--", linewidth=0.8)
    ax.set(xlim=(-w, w), ylim=(-h, h), xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Coverage")


def _sizes(
    ax: Axes, eccentricity: np.ndarray, size: np.ndarray, rois: list[str], farthest: float
) -> None:
    for k, area in enumerate(areas := areas_in(rois)[:8]):
        points = np.column_stack([eccentricity, size])[voxels_in(area, rois)]
        ax.plot(*points.T, "o", color=colour(k), ms=3, mew=0, alpha=0.35, rasterized=True)
        bins = np.array_split(points[points[:, 0].argsort()], min(_BINS, len(points)))
        medians = np.transpose([np.median(some, axis=0) for some in bins])
        ax.plot(*medians, color=colour(k), linewidth=2, label=f" {literal(area)}")
    largest = 1.3 * np.quantile(size, 0.97) if len(size) else 1
    ax.set(xlim=(0, farthest), ylim=(0, largest), xlabel="Eccentricity (°)")
    if areas and areas != ["all"]:
        ax.legend(frameon=False, fontsize=9)
