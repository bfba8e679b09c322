"""A trained salience model as a safetensors file. It is read without torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from neurocomp.data.files import atomic
from neurocomp.errors import InputError

FORMAT_VERSION = 1
UPSAMPLING = {"icf": 1, "deepgaze": 2}  # of each kind's features, within the readout


@dataclass(frozen=True, eq=False)
class Weights:
    kind: str  # icf or deepgaze: the features that the readout takes
    readout: dict[str, np.ndarray]
    center_bias: np.ndarray  # (h, w): the density of the training fixations, of any image's shape
    pixels_per_degree: float | None  # of the training images, if it was given


def write_weights(path: Path, weights: Weights) -> None:
    header = {"neurocomp_format_version": str(FORMAT_VERSION), "kind": weights.kind}
    header["pixels_per_degree"] = str(weights.pixels_per_degree or 0)
    with atomic(path) as partial:
        partial.write_bytes(save({**weights.readout, "center_bias": weights.center_bias}, header))


def read_weights(path: Path) -> Weights:
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if "neurocomp_format_version" not in header or header.get("kind") not in UPSAMPLING:
                raise InputError(f"{path} was not written by `neurocomp salience-train`.")
            if int(header["neurocomp_format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later neurocomp. Upgrade to read it.")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or not a safetensors file ({error}).") from error
    center_bias = arrays.pop("center_bias")
    return Weights(
        header["kind"], arrays, center_bias, float(header.get("pixels_per_degree", 0)) or None
    )
