"""What `neurocomp train` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from neurocomp.networks.checkpoints import MODEL_FILE
from neurocomp.report.blocks import Block, Notes, Table
from neurocomp.report.methods import THESIS, and_list, counted, paragraph
from neurocomp.report.result import Figures, Result, Tables
from neurocomp.report.train import plot_training
from neurocomp.training.recipes import PatchRecipe, Recipe


@dataclass(frozen=True, kw_only=True)
class TrainResult(Result):
    recipe: Recipe | PatchRecipe
    data: str
    n_classes: int = 0
    n_training: int
    n_test: int = 0
    n_parameters: int
    top1: float = np.nan  # NaN without cross-entropy, as the outputs then stand for no class
    top5: float = np.nan
    test_views: int = 0
    loss: list[float]  # for each epoch, on the augmented training images, or of each layer in turn
    training_accuracy: list[float] = field(default_factory=list)
    hours: float  # of training, over every resumption
    kwh: float  # of this call alone; NaN without `country`
    co2e_kg: float
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)

    HEADING = "Training"
    FILES = (MODEL_FILE, "training.csv", "training.png", "training.pdf")

    def show(self) -> list[Block]:
        recipe = self.recipe
        rows = [["Parameters", f"{self.n_parameters:,}"]]
        rows += (
            _classifier(self, recipe) if isinstance(recipe, Recipe) else _unsupervised(self, recipe)
        )
        if np.isfinite(self.kwh):
            rows.append(["Energy, estimated", f"{self.kwh:.3g} kWh, {self.co2e_kg:.3g} kg CO2e"])
        title = f"{recipe.architecture} on {self.data}"
        use = "Other commands take this run's folder as --model."
        return [Table([title, ""], rows, left=(0, 1)), Notes([use, *self.notes])]

    def tables(self) -> Tables:
        curves, epochs = self.curves(), range(1, self.recipe.epochs + 1)
        yield "training", ["epoch", *curves], zip(epochs, *curves.values(), strict=True)

    def figures(self) -> Figures:
        return {"training": plot_training(self)}

    def curves(self) -> dict[str, list[float]]:
        """The measures that were taken in each epoch, by name."""
        if isinstance(self.recipe, Recipe):
            return {"loss": self.loss, "training_accuracy": self.training_accuracy}
        errors = np.reshape(self.loss, (-1, self.recipe.epochs)).tolist()
        return {f"error_of_layer_{k}": x for k, x in enumerate(errors, 1)}

    def methods(self) -> str:
        r = self.recipe
        if isinstance(r, PatchRecipe):
            return paragraph(
                f"We trained the {r.architecture} (Goodfellow et al., 2009) with "
                f"{and_list(r.units)} units, a "
                f"layer at a time, on {r.patches:,} patches of {r.patch} px from {self.data}: "
                f"{counted(r.epochs, 'epochs')} "
                f"of Adam from a rate of {r.learning_rate:g}, in batches of {r.batch_size}, with "
                "weight decay "
                f"{r.weight_decay:g} and seed {r.seed}.",
                r.sparsity
                and f"A penalty of weight {r.sparsity_weight:g} drew each unit's mean to "
                f"{r.sparsity:g}.",
            )
        return paragraph(
            f"We trained {r.architecture} ({THESIS}) on {self.n_training:,} images of "
            f"{self.data}, "
            f"for {counted(r.epochs, 'epochs')} of {r.optimizer} from a rate of "
            f"{r.learning_rate:g}, in batches of "
            f"{r.batch_size}, in {self.provenance['precision']} with seed {r.seed}.",
            f"Augmentation: {and_list(r.transformations) or 'none'}.",
            r.regularize and f"Weight decay was {r.weight_decay:g}, and dropout {r.dropout:g}.",
            r.invariance
            and f"Augmentation invariance over {r.copies} copies had {r.invariance:g} of the loss.",
            r.class_invariance and f"Class-wise invariance had {r.class_invariance:g} of the loss.",
            r.cross_entropy
            and self.test_views
            and f"Testing averaged {self.test_views} light augmentations.",
        )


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
