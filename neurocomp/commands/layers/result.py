"""What `neurocomp layers` returns, and how that is shown and written."""

import math
from dataclasses import dataclass, field
from typing import Any

from neurocomp.report.blocks import Block, Heading, Notes, Table
from neurocomp.report.methods import counted, model_notes, on_networks
from neurocomp.report.result import Result, Tables


@dataclass(frozen=True)
class ListedLayer:
    name: str
    shape: tuple[int, ...]  # for one image, after pooling
    axes: str  # what the axes of that shape are, in words

    def row(self) -> list[Any]:
        """Its name, shape, number of units and axes."""
        return [self.name, "x".join(map(str, self.shape)), math.prod(self.shape), self.axes]


@dataclass(frozen=True)
class ListedModel:
    name: str
    input_size: int | None  # in pixels; None for features from a file
    layers: list[ListedLayer]


@dataclass(frozen=True, kw_only=True)
class LayersResult(Result):
    models: list[ListedModel]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)

    HEADING = "Layers"
    FILES = ("layers.csv",)

    def show(self) -> list[Block]:
        parts: list[Block] = []
        for model in self.models:
            size = f" at {model.input_size} px" if model.input_size else ""
            rows = [[a, b, f"{n:,}", c] for a, b, n, c in map(ListedLayer.row, model.layers)]
            parts += [
                Heading(f"{model.name}{size}: {counted(len(rows), 'layers')}\n"),
                Table(["Layer", "Shape", "Units", "Axes"], rows, left=(0, 3)),
                "",
            ]
        return [*parts[:-1], Notes([*model_notes(self.provenance), *self.notes])]

    def tables(self) -> Tables:
        rows = ([model.name, *layer.row()] for model in self.models for layer in model.layers)
        yield ("layers", ["model", "layer", "shape", "units", "axes"], rows)

    def methods(self) -> str:
        return on_networks(self.provenance)
