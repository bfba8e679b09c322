"""From a model's stream to the features that an encoding model is fitted on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurocomp.encoding.fields import grid_of_fields, representatives
from neurocomp.encoding.repeats import Keep
from neurocomp.errors import InputError
from neurocomp.models.streams import Output, Scene, Stream, as_array, not_finite
from neurocomp.progress import Progress

_WIDEST_GROUP = 4096  # units, or as many as there are images if that is more


@dataclass(frozen=True, eq=False)
class Pooling:
    """How one layer's output becomes groups of features, as `encoding.layers.Layer` holds them."""

    output: Output
    n_groups: int
    weights: np.ndarray | None = None  # (fields, positions); None if every unit is kept
    fields: np.ndarray | None = None  # (3, fields)

    @classmethod
    def of_units(cls, output: Output, n_images: int) -> Pooling:
        """Keep every unit."""
        return cls(output, math.ceil(math.prod(output.shape) / max(_WIDEST_GROUP, n_images)))

    @classmethod
    def under_fields(cls, output: Output, aspect: float, prfs: np.ndarray | None) -> Pooling:
        """Pool each channel under fields that stand for measured `prfs`, or else under a grid."""
        cells, grid = output.cells, output.layout.grid(output.shape)
        assert cells and grid
        if prfs is None:
            fields = grid_of_fields(cells, grid[2], aspect)
        else:
            fields = representatives(prfs, cells, grid[2])
        return cls(output, fields.shape[1], cells.weights(fields), fields)

    @cached_property
    def width(self) -> int:
        """The number of features in a group."""
        if self.weights is not None and (grid := self.output.layout.grid(self.output.shape)):
            return grid[2]
        return math.ceil(math.prod(self.output.shape) / self.n_groups)

    def __call__(self, x: Any) -> np.ndarray:
        """Turn a batch (images, ...), an array or a tensor, into (groups, images, width)."""
        if self.weights is None:
            units = as_array(x).reshape(len(x), -1)
            padded = np.pad(units, [(0, 0), (0, self.n_groups * self.width - units.shape[1])])
            groups = padded.reshape(len(x), self.n_groups, self.width)
        else:
            weights = self.weights if isinstance(x, np.ndarray) else x.new_tensor(self.weights)
            groups = as_array(weights @ self.output.layout.by_position(x))
        return np.ascontiguousarray(groups.swapaxes(0, 1))


def pooled_features(
    stream: Stream,
    poolings: Mapping[str, Pooling],
    scene: Scene,
    rows: Sequence[int],
    keep: Keep,
    progress: Progress,
) -> dict[str, list[Any]]:
    """Read the images at `rows`, and keep the groups of each batch for each layer of `poolings`."""

    def reduce(name: str, output: Any) -> np.ndarray:
        return poolings[name](output) if name in poolings else np.empty((0, 0, 0))

    pieces: dict[str, list[Any]] = {name: [] for name in poolings}
    for name, groups in stream.read(scene, rows, reduce, progress):
        if name not in pieces:
            continue
        if not (is_finite := np.isfinite(groups).all(axis=(0, 2))).all():
            row = rows[sum(piece.shape[1] for piece in pieces[name]) + int(is_finite.argmin())]
            raise InputError(not_finite(name, scene.labels[row]))
        pieces[name].append(keep(groups))
    return pieces
