"""The training of a salience model, as a terminal summary and as files."""

from pathlib import Path

from rich.console import Group
from rich.text import Text

from neurocomp.report.terminal import heading, notes
from neurocomp.salience.weights import UPSAMPLING, write_weights
from neurocomp.workflows.result import Tables
from neurocomp.workflows.salience_train import TrainingResult

FILES = ("training.csv", *(f"{kind}.safetensors" for kind in UPSAMPLING))


def show(result: TrainingResult) -> Group:
    title = f"{result.map}: trained on {result.n_fixations:,} fixations of {result.n_images} images"
    gain = f"Gain over the centre bias in the last epoch: {result.training_gain[-1]:.3f} bits"
    advice = (
        "That is on the training images, so it is optimistic. Score other images with: neurocomp "
        f"salience IMAGES --map OUT/{result.map}.safetensors --center-bias --fixations FILE"
    )
    return Group(heading(title), Text(gain), *notes([advice, *result.notes]))


def extras(result: TrainingResult, out: Path) -> None:
    write_weights(out / f"{result.map}.safetensors", result.weights)


def tables(result: TrainingResult) -> Tables:
    yield ("training", ["epoch", "training_gain"], enumerate(result.training_gain, 1))
