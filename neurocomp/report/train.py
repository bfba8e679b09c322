"""The figure of `neurocomp train`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from neurocomp.training.recipes import PatchRecipe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurocomp.commands.train.result import TrainResult
    from neurocomp.report.style import Figure


def plot_training(result: TrainResult, ax: Axes | None = None) -> Figure:
    """A panel for each measure, over the epochs."""
    from matplotlib.ticker import MaxNLocator

    from neurocomp.report.style import axes, canvas, captioned, colour, literal

    recipe, curves, figure = result.recipe, result.curves(), canvas(ax, 8, 3.4)
    for k, (label, values) in enumerate(curves.items(), 1):
        panel = axes(figure.add_subplot(1, len(curves), k), 0, 0)
        panel.plot(range(1, recipe.epochs + 1), values, "o-", color=colour(0), markersize=3)
        panel.set(xlabel="Epoch", ylabel=label.replace("_", " ").capitalize())
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.suptitle(literal(f"{recipe.architecture} on {result.data}"), fontsize=11)
    if isinstance(recipe, PatchRecipe):
        return captioned(panel, ["The squared error with which each layer reconstructs its input."])
    caption = f"Means over training batches, with {recipe.augmentation} augmentation."
    return captioned(panel, [caption])
