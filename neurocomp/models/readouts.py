"""The weights of a fitted encoding model: written as they are fitted, and applied to new images.

For each layer, the file lists pairs of a group of features and a voxel, with a row of weights each:

    response = intercept + Σ over the voxel's pairs of (features[group] − means[group]) · weights

If a layer's units and the voxels both outnumber the images, the dual form is smaller. The file then
holds the training images' centred features, and the weights apply to the products with those.
"""

from collections.abc import Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING

import numpy as np

from neurocomp.encoding.layers import Design, Layer
from neurocomp.encoding.tasks import Terms
from neurocomp.encoding.validation import Voxelwise
from neurocomp.models.pooling import Pooling
from neurocomp.models.streams import Output

if TYPE_CHECKING:
    import h5py

_VALUES_IN_CHUNK = 2**16
_VALUES_AT_ONCE = 2**26


class Writer:
    """Fills the open file of one model and subject, a block of voxels at a time."""

    def __init__(
        self,
        file: h5py.File,
        layers: Sequence[Layer],
        poolings: Sequence[Pooling],
        subject: Voxelwise,
    ) -> None:
        order, n = subject.splits.order(subject.splits.final_fold)
        targets = subject.targets
        self._file, self._layers, self._sd = file, layers, targets.sd
        self._training = subject.images[order[:n]]
        file["intercept"] = targets.mean
        for k, (layer, pooling) in enumerate(zip(layers, poolings, strict=True)):
            self._start(file.create_group(f"layers/{k}"), layer, pooling)

    def _start(self, part: h5py.Group, layer: Layer, pooling: Pooling) -> None:
        n, shape = len(self._training), (layer.n_groups, pooling.width)
        is_dual = layer.is_wide and len(self._sd) > n
        if pooling.weights is not None:
            part.create_dataset("pooling", data=pooling.weights, compression="gzip")
        if is_dual:
            part.create_dataset("training", (layer.n_groups, n, pooling.width), np.float32)
        means = np.empty(shape, np.float32)
        for k in range(layer.n_groups):
            features = layer.group(k)[self._training]
            means[k] = features.mean(axis=0, dtype=float)
            if is_dual:
                part["training"][k] = features - means[k]
        part["means"] = means
        for name, width, dtype in [
            ("pairs", 2, "i4"),
            ("weights", n if is_dual else shape[1], "f4"),
        ]:
            chunk = max(1, min(_VALUES_IN_CHUNK // width, 256)), width
            part.create_dataset(name, (0, width), dtype, maxshape=(None, width), chunks=chunk)

    def add(self, layer: int, design: Design, voxels: slice, terms: Terms) -> None:
        """Append what a block of voxels takes from one layer, in the responses' own units."""
        part, features = self._file[f"layers/{layer}"], self._layers[layer]
        for field, (places, coefficients) in terms.items():
            columns = voxels.start + places
            weights = features.engine.product(coefficients, design.bases[field].factors[0][:].T)
            weights *= np.nan_to_num(self._sd[columns, None]).astype(np.float32)
            if features.is_wide and "training" not in part:
                for k in range(features.n_groups):
                    centred = features.group(k)[self._training] - part["means"][k]
                    _append(part, k, columns, features.engine.product(weights, centred))
            else:
                _append(part, field, columns, weights)


def _append(part: h5py.Group, group: int, voxels: np.ndarray, weights: np.ndarray) -> None:
    pairs = np.column_stack([np.full(len(voxels), group), voxels])
    for name, rows in [("pairs", pairs), ("weights", weights)]:
        part[name].resize(len(part[name]) + len(rows), axis=0)
        part[name][-len(rows) :] = rows


def stored_pooling(part: h5py.Group, output: Output) -> Pooling:
    """How the features of a file's layer were pooled."""
    return Pooling(output, len(part["means"]), part["pooling"][:] if "pooling" in part else None)


def predicted(file: h5py.File, layers: Sequence[Layer], n_images: int) -> np.ndarray:
    """The responses (images, voxels) to the images whose features are `layers`."""
    responses = np.zeros((len(file["intercept"]), n_images), np.float32)
    for k, layer in enumerate(layers):
        _add_layer(responses, file[f"layers/{k}"], layer)
    responses += file["intercept"][:][:, None]
    return responses.T


def _add_layer(responses: np.ndarray, part: h5py.Group, layer: Layer) -> None:
    """Add one layer's share to the responses (voxels, images)."""
    product = layer.engine.product

    def centred(group: int) -> np.ndarray:
        return layer.group(group) - part["means"][group]

    @cache
    def products(_: int) -> np.ndarray:
        terms = (product(centred(k), part["training"][k].T) for k in range(layer.n_groups))
        return reduce(np.add, terms)

    inputs = products if "training" in part else centred
    step = max(1, _VALUES_AT_ONCE // part["weights"].shape[1])
    for first in range(0, len(part["pairs"]), step):
        groups, voxels = part["pairs"][first : first + step].T
        weights = part["weights"][first : first + step]
        for group in np.unique(groups).tolist():
            rows = groups == group
            responses[voxels[rows]] += product(weights[rows], inputs(group).T)
