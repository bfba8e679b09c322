"""The thesis's figures 6.1 to 6.3 and 6.6, and invariance against similarity to the brain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from neurocomp.errors import InputError, choose
from neurocomp.invariance.profiles import Profile
from neurocomp.report import style
from neurocomp.report.style import Figure, axes, captioned, colour, literal, new_figure

if TYPE_CHECKING:
    from neurocomp.commands.invariance.result import InvarianceResult


def plot_invariance(
    result: InvarianceResult, transformation: str | None = None, ax: Axes | None = None
) -> Axes:
    """A box a layer and model, over images or units, with the score as a dot."""
    ax, profiles = axes(ax, 8, 3.8), _under(result, transformation)
    width = 0.8 / len(profiles)
    for k, profile in enumerate(profiles):
        x = np.arange(len(profile.layers)) + (k + 0.5) * width - 0.4
        ax.boxplot(
            [layer.values[~np.isnan(layer.values)] for layer in profile.layers],
            positions=x,
            widths=0.8 * width,
            whis=(5, 95),
            boxprops={"facecolor": (colour(k), 0.35), "edgecolor": colour(k)},
            medianprops={"color": colour(k)},
            whiskerprops={"color": colour(k)},
            **style.BOX,
        )
        scores, label = [layer.score for layer in profile.layers], literal(profile.model)
        ax.plot(x, scores, "o-", color=colour(k), markersize=4, linewidth=1, zorder=3, label=label)
    longest = max(([layer.name for layer in x.layers] for x in profiles), key=len)
    alike = all(layer.name == longest[k] for x in profiles for k, layer in enumerate(x.layers))
    names = longest if alike else ["pixels", *map(str, range(1, len(longest)))]
    style.name_ticks(ax, names)
    ax.set(xlabel="Layer", ylabel=_label(result))
    ax.set_title(f"{result.test.capitalize()}: {profiles[0].transformation}")
    ax.legend(fontsize=8, **style.BESIDE)
    return ax


def plot_class_rdm(result: InvarianceResult, profile: Profile, ax: Axes | None = None) -> Axes:
    """The last layer's distances between classes, on one scale for all of the result's models."""
    ax, every = axes(ax, 4.6, 4.2), np.array([x.class_rdm for x in result.profiles if x.class_rdm])
    rdm, classes = np.array(profile.class_rdm), result.classes or ()
    image = ax.imshow(rdm, vmin=every.min(), vmax=every.max(), cmap="viridis")
    style.name_ticks(ax, classes, classes)
    ax.set_title(literal(f"{profile.model}, {profile.layers[-1].name}"), fontsize=10)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Relative squared distance")
    return ax


def plot_against_brain(
    result: InvarianceResult, transformation: str | None = None, ax: Axes | None = None
) -> Axes:
    """A dot a layer, which grows with its depth. An open diamond is the centred layer's τ_A."""
    if not result.against:
        raise InputError('This figure needs a result with `against`, such as "cichy92".')
    ax, profiles = axes(ax, 7, 4.4), _under(result, transformation)
    for k, profile in enumerate(profiles):
        x, y = np.array([(layer.score, layer.tau_a) for layer in profile.layers]).T
        ax.plot(x, y, color=colour(k), linewidth=0.7, alpha=0.5)
        sizes = np.linspace(6, 70, len(x))
        ax.scatter(x, y, sizes, colour(k), label=literal(profile.model))
        centered = [layer.tau_a_centered for layer in profile.layers]
        ax.scatter(x, centered, sizes / 2, marker="D", facecolors="none", edgecolors=colour(k))
    ax.set(
        xlabel=f"{_label(result)}: {profiles[0].transformation}",
        ylabel=f"Kendall $\\tau_A$ with {result.against}",
    )
    ax.legend(fontsize=8, **style.BESIDE)
    return ax


def figures(result: InvarianceResult, meaning: str) -> dict[str, Figure]:
    """Those that the result allows, by file name, with their captions."""
    changes = [*dict.fromkeys(x.transformation for x in result.profiles)]
    over = "images" if result.top is None else "units"
    caption = f"Dots are scores; boxes span the quartiles over {over}, and whiskers 5% to 95%."
    panels = [("invariance", plot_invariance, caption)]
    if result.against:
        caption = "Deeper layers have larger dots."
        if result.has_centered_scores:
            caption += " Diamonds: τ_A of centred features."
        panels.append(("against_brain", plot_against_brain, caption))
    by_name = {}
    for name, plot, caption in panels:
        grid = new_figure(8.5, 0.7 + 3.3 * len(changes)).subplots(len(changes), squeeze=False)
        for ax, change in zip(grid.flat, changes, strict=True):
            plot(result, change, ax)
        by_name[name] = captioned(ax, [caption, meaning, *result.caveats])
    if profiles := [x for x in _under(result, None) if x.class_rdm]:
        columns = min(3, len(profiles))
        figure = new_figure(4.6 * columns, 0.5 + 3.7 * (rows := -(-len(profiles) // columns)))
        for k, profile in enumerate(profiles, 1):
            ax = plot_class_rdm(result, profile, figure.add_subplot(rows, columns, k))
        caption = (
            "The mean squared distance between images of two classes, over that between any images."
        )
        by_name["class_rdms"] = captioned(ax, [caption, *result.caveats])
    return by_name


def _under(result: InvarianceResult, transformation: str | None) -> list[Profile]:
    names = [*dict.fromkeys(x.transformation for x in result.profiles)]
    chosen = choose("transformation", transformation or names[0], names)
    return [x for x in result.profiles if x.transformation == chosen]


def _label(result: InvarianceResult) -> str:
    return "Invariance score" if result.top is None else "Local / global firing rate"
