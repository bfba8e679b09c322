"""What `neurocomp predict` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.formats.arrays.hdf5 import write_arrays
from neurocomp.report.blocks import Block, Heading, Notes
from neurocomp.report.methods import counted
from neurocomp.report.result import Result, Tables, output_files

_MOST_IN_TABLE = 2_000_000  # values; more are written to HDF5 alone
_PREDICTED = "These responses are a model's predictions, and were not measured."


@dataclass(frozen=True, kw_only=True)
class PredictResult(Result):
    model: str
    subject: str
    n_images: int
    n_voxels: int
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)
    voxels: tuple[str, ...] = field(repr=False)
    grid: str | None = field(repr=False)
    # (images, voxels), in the units of the training responses; NaN for a voxel without a fit
    responses: np.ndarray = field(repr=False)

    HEADING = "Predicted responses"
    FILES = ("predictions.h5", *output_files("predictions"))

    def show(self) -> list[Block]:
        size = f"{counted(self.n_voxels, 'voxels')} to {counted(self.n_images, 'images')}"
        return [
            Heading(f"{self.subject}: responses of {size}, from {self.model}"),
            Notes([_PREDICTED, *self.notes, *self.caveats]),
        ]

    def tables(self) -> Tables:
        if self.responses.size <= _MOST_IN_TABLE:
            pairs = zip(self.images, self.responses.tolist(), strict=True)
            yield "predictions", ["image", *self.voxels], ([name, *row] for name, row in pairs)

    def write_extras(self, out: Path) -> None:
        write_arrays(
            out / "predictions.h5",
            {"responses": self.responses},
            {"images": self.images, "voxels": self.voxels},
            {"predicted_by": self.model} | ({"grid": self.grid} if self.grid else {}),
        )

    def methods(self) -> str:
        return (
            f"We predicted the responses of {self.subject} to {counted(self.n_images, 'images')} "
            f"by an encoding model that had been fitted on the features of {self.model}."
        )
