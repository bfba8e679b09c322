"""What `neurocomp features` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import listing
from neurocomp.formats.arrays.hdf5 import write_rdms
from neurocomp.labelled.rdms import RDMs
from neurocomp.report.blocks import Block, Heading, Notes, Table
from neurocomp.report.methods import counted, model_notes, on_centering, on_networks, paragraph
from neurocomp.report.result import Result, Tables
from neurocomp.version import __version__

EXPORTS = {"rdms": "rdms.h5", "activations": "activations.h5"}


@dataclass(frozen=True)
class LayerShape:
    name: str
    shape: tuple[int, ...]  # for one image


@dataclass(frozen=True, kw_only=True)
class FeaturesResult(Result):
    model: str
    export: str
    file: str | None  # below `out`
    n_images: int
    images: tuple[str, ...]
    layers: list[LayerShape]
    center: str = "none"
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    rdms: RDMs | None = field(repr=False)
    activations: dict[str, np.ndarray] = field(repr=False)  # empty if they went to a file

    HEADING = "Features"
    FILES = ("layers.csv",)

    def show(self) -> list[Block]:
        lines = [
            f"Image order: {listing(self.images, 6)}.",
            *model_notes(self.provenance),
            *self.caveats,
        ]
        if self.file is None:
            lines.append("Add --out DIR to save them.")
        what = f"{self.rdms.distance} RDMs" if self.rdms else "activations"
        if self.center == "units":
            lines.insert(0, "Each unit's mean over images was removed.")
        title = Heading(f"{self.model}: {what} of {self.n_images} images\n")
        return [title, Table(["Layer", "Shape"], _rows(self)), Notes(lines)]

    def tables(self) -> Tables:
        yield ("layers", ["layer", "shape"], _rows(self))

    def write_extras(self, out: Path) -> None:
        if self.rdms:
            software = f"neurocomp {__version__}"
            about = {"model": self.model, "center": self.center, "software": software}
            write_rdms(out / EXPORTS["rdms"], self.rdms, about)

    def methods(self) -> str:
        opening = (
            f"We took the {self.export} of {counted(len(self.layers), 'layers')} for "
            f"{self.n_images} images."
        )
        return paragraph(
            opening,
            on_networks(self.provenance, rdms=self.export == "rdms"),
            on_centering(self.provenance),
        )


def _rows(result: FeaturesResult) -> list[list[str]]:
    return [[layer.name, "x".join(map(str, layer.shape))] for layer in result.layers]
