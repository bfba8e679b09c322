"""A layer's features for all images, and their decomposition for one set of training images."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neurocomp.encoding.baselines import Baselines
from neurocomp.encoding.bases import Basis, decompose, decompose_kernel
from neurocomp.encoding.engines import Engine
from neurocomp.encoding.fields import Cells, nearest
from neurocomp.encoding.repeats import Keep
from neurocomp.stats.threads import thread_map

_DOMINANT = 0.02  # a unit's share of a group's variance, at which float32 may lose the others


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer's features, in groups of columns.

    If it has `fields`, a group holds its channels as pooled under one of them, and each group gets
    a regression of its own. Otherwise the groups are consecutive parts of one long vector of units.
    """

    pieces: list[Any]  # float32 (groups, images, width) for each batch of images in turn
    engine: Engine
    fields: np.ndarray | None = None  # (3, groups)
    cells: Cells | None = None
    kernel: Any = None  # of a wide layer: the inner products (images, images) of its features

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return self.pieces[0].shape[0]

    @property
    def is_wide(self) -> bool:
        """Whether its units are too many for one group, so that it is fitted through `kernel`."""
        return self.fields is None and self.n_groups > 1

    def group(self, k: int) -> np.ndarray:
        """One group's features, (images, width)."""
        return np.vstack([piece[k] for piece in self.pieces])

    def with_kernel(self, keep: Keep) -> Layer:
        """The same layer, with its `kernel` computed if it is wide."""
        if not self.is_wide:
            return self

        def products(k: int) -> np.ndarray:
            x = self.group(k)
            x -= x.mean(axis=0)  # This is for precision alone, as each fit centres them anew.
            variances = np.einsum("iu,iu->u", x, x)
            if variances.max() > _DOMINANT * variances.sum():
                x = x.astype(float)
            return self.engine.product(x, x.T).astype(float, copy=False)

        return replace(self, kernel=keep(reduce(np.add, map(products, range(self.n_groups)))))

    def assigned(self, prfs: np.ndarray | None) -> np.ndarray | None:
        """The field (voxels,) that stands for each measured pRF, or None if fields are sought."""
        if prfs is None or self.fields is None or self.cells is None:
            return None
        return nearest(prfs, self.fields, self.cells)[0]


@dataclass(frozen=True, eq=False)
class Design:
    """A layer made ready for any voxel's regression on one set of training images."""

    bases: dict[int, Basis]  # by field; a layer without fields has only the key 0
    fields: np.ndarray | None  # (3, fields)
    assigned: np.ndarray | None  # each voxel's field, if pRFs were measured

    @property
    def n_components(self) -> list[int]:
        """The number of components of each basis."""
        return [len(basis.spectrum.eigenvalues) for basis in self.bases.values()]

    def for_scoring(self) -> Design:
        """The same without what only a saved model needs."""
        return replace(self, bases={k: replace(x, factors=()) for k, x in self.bases.items()})


def design_of(
    layer: Layer,
    images: np.ndarray,
    n_training: int,
    baselines: Baselines | None,
    assigned: np.ndarray | None,
    keep: Keep,
    keep_factor: Keep | None = None,
) -> Design:
    """Decompose a layer for these `images`, of which the first `n_training` are trained on.

    With `keep_factor`, each basis gets one factor, which takes its components back to features, or
    for a wide layer to training images.
    """

    engine = layer.engine

    def basis_of(field: int) -> Basis:
        if layer.is_wide:
            basis = _of_kernel(
                layer.kernel[:][np.ix_(images, images)], n_training, baselines, engine
            )
        else:
            features = layer.group(field)[images]
            features = baselines.removed(features) if baselines else features
            basis, _ = decompose(features, n_training, engine)
        spectrum, (first, *rest) = basis.spectrum, basis.factors
        if baselines:
            spectrum = replace(spectrum, leverage=baselines.leverage[:n_training])
        if not keep_factor:
            return Basis(spectrum, keep(basis.components))
        factor = engine.product(first, *rest) if rest else first
        return Basis(spectrum, keep(basis.components), (keep_factor(factor),))

    wanted = [0] if layer.fields is None else [*range(layer.n_groups)]
    wanted = wanted if assigned is None else np.unique(assigned).tolist()
    # An eigensolver gains little from threads, so each core gets fields of its own.
    with threadpool_limits(1 if len(wanted) > 1 else None):
        bases = dict(zip(wanted, thread_map(basis_of, wanted), strict=True))
    return Design(bases, layer.fields, assigned)


def _of_kernel(kernel: np.ndarray, n: int, baselines: Baselines | None, engine: Engine) -> Basis:
    """The basis of a wide layer, whose factor gives weights on the first n images as they are."""
    if not baselines:
        return decompose_kernel(kernel[:, :n], engine).in_single_precision()
    basis = decompose_kernel(baselines.removed(baselines.removed(kernel)[:n].T), engine)
    return replace(basis, factors=(baselines.weights_on_raw(*basis.factors),)).in_single_precision()
