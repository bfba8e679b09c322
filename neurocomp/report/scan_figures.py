"""The figures of a pRF fit and of a searchlight."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from neurocomp.data.areas import areas_in, voxels_in
from neurocomp.data.scans import as_images
from neurocomp.report.style import Figure, axes, canvas, captioned, colour, literal, new_figure
from neurocomp.rsa.comparators import METRICS
from neurocomp.workflows.prf_fit import GOOD_R2, PRFFitResult
from neurocomp.workflows.searchlight import SearchlightResult

_FEWEST_SHOWN = 20
_MOST_SHOWN = 5000
_MOST_PANELS = 6
_BINS = 6


def plot_prfs(result: PRFFitResult, ax: Axes | None = None) -> Figure:
    """Visual-field coverage, and size against eccentricity, of the well-fitted voxels."""
    prfs, r2 = result.prfs, np.nan_to_num(result.prfs["r2"], nan=-1)
    n = min(max(result.n_good, min(_FEWEST_SHOWN, result.n_fitted)), _MOST_SHOWN)
    best = np.argsort(-r2)[:n]
    x, y, size = prfs["x"][best], prfs["y"][best], prfs["sigma"][best]
    size = size / np.sqrt(prfs["exponent"][best]) if "exponent" in prfs else size
    figure = canvas(ax, 11, 4.8)
    left, right = figure.subplots(1, 2, width_ratios=[1.25, 1])
    _coverage(left, x, y, size, result.extent)
    rois = [prfs["roi"][k] for k in best] if "roi" in prfs else ["all"] * n
    _sizes(axes(right, 0, 0), np.hypot(x, y), size, rois, 1.25 * max(result.extent))
    right.set_ylabel("Size, σ / √n (°)" if "exponent" in prfs else "Size, σ (°)")
    which = f"with R² above {GOOD_R2}" if n == result.n_good else "that fit best"
    caption = (
        f"The {n} voxels {which}. Coverage is the mean of their pRFs, each with a peak of 1. "
        "Dots: centres. Dashed: the apertures' edge. Lines: medians in bins of equal count."
    )
    return captioned(right, [caption])


def plot_searchlight(result: SearchlightResult, ax: Axes | None = None) -> Figure:
    """Each model's best layer, in three cuts through its peak. An `ax` gets the best model's."""
    from nilearn.plotting import plot_stat_map

    best: dict[str, int] = {}
    for k in np.argsort([-x.peak for x in result.maps]):
        best.setdefault(result.maps[k].model, k)
    shown = sorted([*best.values()][:_MOST_PANELS])
    if ax:
        panels, shown = [ax], [*best.values()][:1]
    else:
        figure = new_figure(9, inches := 3 * len(shown) + 0.6)
        figure.set_layout_engine("none")  # nilearn places its own axes
        height = 3 / inches
        panels = [
            figure.add_axes((0.02, 1 - k * height, 0.94, 0.88 * height))
            for k in range(1, len(shown) + 1)
        ]
    limit = np.nanmax(np.abs(result.scores[shown])) or 1
    for ax, k in zip(panels, shown, strict=True):
        [image] = as_images(result.place, result.scores[k]).values()
        image.dataobj[:] = np.nan_to_num(image.dataobj)
        peak = result.maps[k]
        several = sum(x.model == peak.model for x in result.maps) > 1
        title = f"{peak.model}, layer {peak.layer}" if several else peak.model
        ax.set_title(literal(title), fontsize=11)
        plot_stat_map(
            image,
            None,
            cut_coords=peak.peak_mm,
            figure=ax.figure,
            axes=ax,
            vmax=limit,
            symmetric_cbar=True,
            draw_cross=False,
            resampling_interpolation="nearest",
        )
    caption = f"{METRICS[result.metric].label} in spheres of {result.radius:g} mm, not thresholded."
    return captioned(panels[0], [caption, *result.caveats])


def _coverage(
    ax: Axes, x: np.ndarray, y: np.ndarray, size: np.ndarray, extent: tuple[float, float]
) -> None:
    w, h = 1.25 * np.array(extent)
    across, up = (
        np.exp(-np.minimum(((np.linspace(-half, half, 200)[:, None] - centre) / size) ** 2, 99) / 2)
        for half, centre in [(w, x), (h, y)]
    )
    image = ax.imshow(up @ across.T / len(x), origin="lower", extent=(-w, w, -h, h), vmin=0)
    ax.plot(x, y, "o", color="white", ms=1.5, mew=0, alpha=0.8, rasterized=True)
    edge = Rectangle((-extent[0], -extent[1]), 2 * extent[0], 2 * extent[1], fill=False)
    ax.add_patch(edge).set(edgecolor="white", linestyle="--", linewidth=0.8)
    ax.set(xlim=(-w, w), ylim=(-h, h), xlabel="x (°)", ylabel="y (°)")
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
    ax.set(xlim=(0, farthest), ylim=(0, 1.3 * np.quantile(size, 0.97)), xlabel="Eccentricity (°)")
    if areas and areas != ["all"]:
        ax.legend(frameon=False, fontsize=9)
