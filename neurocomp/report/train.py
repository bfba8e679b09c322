"""A training run as a terminal summary and as files."""

from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group

from neurocomp.networks.checkpoints import MODEL_FILE
from neurocomp.report.terminal import notes, table
from neurocomp.training.recipes import PatchRecipe, Recipe
from neurocomp.workflows.result import Figures, Tables
from neurocomp.workflows.train import TrainResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurocomp.report.style import Figure

FILES = (MODEL_FILE, "training.csv", "training.png", "training.pdf")


def show(result: TrainResult) -> Group:
    recipe = result.recipe
    rows = [["Parameters", f"{result.n_parameters:,}"]]
    rows += (
        _classifier(result, recipe) if isinstance(recipe, Recipe) else _unsupervised(result, recipe)
    )
    if np.isfinite(result.kwh):
        rows.append(["Energy, estimated", f"{result.kwh:.3g} kWh, {result.co2e_kg:.3g} kg CO2e"])
    title = f"{recipe.architecture} on {result.data}"
    use = "Other commands take this run's folder as --model."
    return Group(table([title, ""], rows, left=(0, 1)), *notes([use, *result.notes]))


def _classifier(result: TrainResult, recipe: Recipe) -> list[list[str]]:
    scheme = recipe.augmentation + "".join(f", no {name}" for name in recipe.without)
    views = f"mean of {result.test_views} light views" if result.test_views else "as they are"
    objective = {
        "cross-entropy": recipe.cross_entropy,
        "augmentation invariance": recipe.invariance,
        "class-wise invariance": recipe.class_invariance,
    }
    rows = [
        ["Training images", f"{result.n_training:,} of {result.n_classes} classes"],
        ["Augmentation", scheme],
        [
            "Objective",
            " + ".join(f"{share:g} {name}" for name, share in objective.items() if share),
        ],
        ["Weight decay and dropout", "yes" if recipe.regularize else "no"],
        ["Epochs", f"{recipe.epochs}, in {timedelta(seconds=round(3600 * result.hours))}"],
    ]
    if recipe.cross_entropy:
        rows.append(["Test images", f"{result.n_test:,}, {views}"])
        rows.append(["Top-1, top-5", f"{result.top1:.2%}, {result.top5:.2%}"])
    return rows


def _unsupervised(result: TrainResult, recipe: PatchRecipe) -> list[list[str]]:
    errors = result.loss[recipe.epochs - 1 :: recipe.epochs]
    return [
        ["Patches", f"{recipe.patches:,} of {recipe.patch} px"],
        ["Units", ", ".join(map(str, recipe.units))],
        ["Sparsity, weight decay", f"{recipe.sparsity or 'none'}, {recipe.weight_decay or 'none'}"],
        ["Epochs", f"{recipe.epochs} a layer, in {3600 * result.hours:.0f} seconds"],
        ["Squared error of reconstruction", ", ".join(f"{x:.3g}" for x in errors)],
    ]


def tables(result: TrainResult) -> Tables:
    curves, epochs = _curves(result), range(1, result.recipe.epochs + 1)
    yield "training", ["epoch", *curves], zip(epochs, *curves.values(), strict=True)


def figures(result: TrainResult) -> Figures:
    return {"training": plot_training(result)}


def plot_training(result: TrainResult, ax: "Axes | None" = None) -> "Figure":
    """A panel for each measure, over the epochs."""
    from matplotlib.ticker import MaxNLocator

    from neurocomp.report.style import axes, canvas, captioned, colour, literal

    recipe, curves, figure = result.recipe, _curves(result), canvas(ax, 8, 3.4)
    for k, (label, values) in enumerate(curves.items(), 1):
        panel = axes(figure.add_subplot(1, len(curves), k), 0, 0)
        panel.plot(range(1, recipe.epochs + 1), values, "o-", color=colour(0), markersize=3)
        panel.set(xlabel="Epoch", ylabel=label.replace("_", " ").capitalize())
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.suptitle(literal(f"{recipe.architecture} on {result.data}"), fontsize=11)
    if isinstance(recipe, PatchRecipe):
        return captioned(panel, ["The squared error with which each layer reconstructs its input."])
    return captioned(
        panel, [f"Means over training batches, with {recipe.augmentation} augmentation."]
    )


def _curves(result: TrainResult) -> dict[str, list[float]]:
    if isinstance(result.recipe, Recipe):
        return {"loss": result.loss, "training_accuracy": result.training_accuracy}
    errors = np.reshape(result.loss, (-1, result.recipe.epochs)).tolist()
    return {f"error_of_layer_{k}": x for k, x in enumerate(errors, 1)}
