"""A trained salience model as a safetensors file. It is read without torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from neurocomp.data.tensor_files import read_header, write_tensors

UPSAMPLING = {"icf": 1, "deepgaze": 2}  # of each kind's features, within the readout


@dataclass(frozen=True, eq=False)
class Weights:
    kind: str  # icf or deepgaze: the features that the readout takes
    readout: dict[str, np.ndarray]
    center_bias: np.ndarray  # (h, w): the density of the training fixations, of any image's shape
    pixels_per_degree: float | None  # of the training images, if it was given


def write_weights(path: Path, weights: Weights) -> None:
    arrays = {**weights.readout, "center_bias": weights.center_bias}
    write_tensors(path, arrays, weights.kind, pixels_per_degree=str(weights.pixels_per_degree or 0))


def read_weights(path: Path) -> Weights:
    header, arrays = read_header(path, UPSAMPLING, "neurocomp salience-train"), load_file(path)
    center_bias, scale = arrays.pop("center_bias"), float(header.get("pixels_per_degree", 0))
    return Weights(header["kind"], arrays, center_bias, scale or None)
