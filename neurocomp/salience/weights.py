"""A trained salience model as a safetensors file. It is read without torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from neurocomp.storage.tensor_files import read_header, write_tensors

UPSAMPLING = {"icf": 1, "deepgaze": 2}  # the factor by which each kind's readout enlarges features


@dataclass(frozen=True, eq=False)
class Weights:
    """A trained salience model: its readout, and the centre bias that it was trained with."""

    kind: str  # icf or deepgaze: the features that the readout takes
    readout: dict[str, np.ndarray]  # the `state_dict` of its `Readout`
    center_bias: np.ndarray  # (h, w): the density of training fixations, stretched to fit any image
    pixels_per_degree: float | None  # the scale of the training images, if it was given


def write_weights(path: Path, weights: Weights) -> None:
    """Save a trained model as a safetensors file."""
    arrays = {**weights.readout, "center_bias": weights.center_bias}
    write_tensors(path, arrays, weights.kind, pixels_per_degree=str(weights.pixels_per_degree or 0))


def read_weights(path: Path) -> Weights:
    """Load a model that `write_weights` saved. Any other file is refused."""
    header, arrays = read_header(path, UPSAMPLING, "neurocomp salience-train"), load_file(path)
    center_bias, scale = arrays.pop("center_bias"), float(header.get("pixels_per_degree", 0))
    return Weights(header["kind"], arrays, center_bias, scale or None)
