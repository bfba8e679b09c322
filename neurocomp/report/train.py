"""A training run as a terminal summary and as files."""

from pathlib import Path

import numpy as np
from rich.console import Group

from neurocomp.report.output import write_csv, write_figure
from neurocomp.report.terminal import notes, table
from neurocomp.workflows.train import TrainResult

FILES = ("training.csv", "training.png", "training.pdf")


def show(result: TrainResult) -> Group:
    recipe = result.recipe
    scheme = recipe.augmentation + "".join(f", no {name}" for name in recipe.without)
    views = f"mean of {result.test_views} light views" if result.test_views else "as they are"
    objective = {
        "cross-entropy": recipe.cross_entropy,
        "augmentation invariance": recipe.invariance,
        "class-wise invariance": recipe.class_invariance,
    }
    rows = [
        ["Parameters", f"{result.n_parameters:,}"],
        ["Training images", f"{result.n_training:,} of {result.n_classes} classes"],
        ["Augmentation", scheme],
        [
            "Objective",
            " + ".join(f"{share:g} {name}" for name, share in objective.items() if share),
        ],
        ["Weight decay and dropout", "yes" if recipe.regularize else "no"],
        ["Epochs", f"{recipe.epochs}, in {result.hours:.2f} hours"],
    ]
    if recipe.cross_entropy:
        rows.append(["Test images", f"{result.n_test:,}, {views}"])
        rows.append(["Top-1, top-5", f"{result.top1:.2%}, {result.top5:.2%}"])
    if np.isfinite(result.kwh):
        rows.append(["Energy, estimated", f"{result.kwh:.3g} kWh, {result.co2e_kg:.3g} kg CO2e"])
    title = f"{recipe.architecture} on {result.data}"
    use = "Other commands take this run's folder as --model."
    return Group(table([title, ""], rows, left=(0, 1)), *notes([use, *result.notes]))


def write(result: TrainResult, out: Path) -> None:
    from matplotlib.ticker import MaxNLocator

    from neurocomp.report.style import axes, captioned, colour, literal, new_figure

    epochs = range(1, len(result.loss) + 1)
    rows = zip(epochs, result.loss, result.training_accuracy, strict=True)
    write_csv(out / "training.csv", ["epoch", "loss", "training_accuracy"], rows)
    figure = new_figure(8, 3.4)
    curves = {"Loss": result.loss, "Accuracy": result.training_accuracy}
    for ax, (label, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes(ax, 0, 0).plot(epochs, values, "o-", color=colour(0), markersize=3)
        ax.set(xlabel="Epoch", ylabel=label)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(literal(f"{result.recipe.architecture} on {result.data}"), fontsize=11)
    caption = f"Means over the training batches, with {result.recipe.augmentation} augmentation."
    write_figure(out / "training", captioned(ax, [caption]))
