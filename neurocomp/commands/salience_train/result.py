"""What `neurocomp salience-train` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurocomp.report.blocks import Block, Heading, Notes
from neurocomp.report.methods import counted
from neurocomp.report.result import Result, Tables
from neurocomp.salience.weights import UPSAMPLING, Weights, write_weights


@dataclass(frozen=True, kw_only=True)
class TrainingResult(Result):
    map: str
    n_images: int
    n_fixations: int
    training_gain: list[float]  # for each epoch: bits a fixation over the centre bias
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)
    weights: Weights = field(repr=False)

    HEADING = "Salience model"
    FILES = ("training.csv", *(f"{kind}.safetensors" for kind in UPSAMPLING))

    def show(self) -> list[Block]:
        title = f"{self.map}: trained on {self.n_fixations:,} fixations of {self.n_images} images"
        gain = f"Gain over the centre bias in the last epoch: {self.training_gain[-1]:.3f} bits"
        advice = (
            "That is on the training images, so it is optimistic. Score other images with: "
            f"neurocomp salience IMAGES --map OUT/{self.map}.safetensors --center-bias --fixations "
            "FILE"
        )
        return [Heading(title), gain, Notes([advice, *self.notes])]

    def write_extras(self, out: Path) -> None:
        write_weights(out / f"{self.map}.safetensors", self.weights)

    def tables(self) -> Tables:
        yield ("training", ["epoch", "training_gain"], enumerate(self.training_gain, 1))

    def methods(self) -> str:
        return (
            f"We trained the readout of {self.map} for "
            f"{counted(len(self.training_gain), 'epochs')}, on the "
            f"likelihood of {self.n_fixations:,} fixations on {self.n_images} images under their "
            "centre bias."
        )
