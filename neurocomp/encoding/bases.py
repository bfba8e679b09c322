"""One eigendecomposition, which serves every penalty and every voxel of a ridge regression.

Let X be the centred features of n training images, and X Xᵀ = U diag(λ) Uᵀ. Ridge with the penalty
α keeps a share of each component of a voxel's centred responses y:

    ŷ = U (h ∘ z)        z = Uᵀ y        h = λ / (λ + α)

Each voxel takes the α with the least generalised cross-validation error, which needs no refitting:

    GCV = |y − ŷ|² / (n − 1 − Σ h)²
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neurocomp.encoding.engines import Engine

N_PENALTIES = 20
_NEEDS_DOUBLE = 1e-5  # the median eigenvalue over the largest, below which float32 loses too much


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues λ (components,) of n training images, and the penalties to choose among."""

    eigenvalues: np.ndarray
    alphas: np.ndarray
    n: int
    # How much of its own value each image lost with the means: 1 / n, or (n,) for means of runs.
    leverage: float | np.ndarray
    needs_double: bool = False  # whether most eigenvalues are too small for float32 to resolve

    @cached_property
    def shrinkage(self) -> np.ndarray:
        """h for each penalty, (penalties, components)."""
        return self.eigenvalues / (self.eigenvalues + self.alphas[:, None])

    def choose(self, z: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's best penalty, as a place in `alphas`, and its GCV error.

        `z` is (voxels, components), and `total` (voxels,) holds |y|².

        With about as many features as images, a small penalty fits all but a few components. GCV
        then rests on those few, and can be low by chance. So each error is raised by its own
        relative variance, which is only about 2 / n elsewhere.
        """
        squares, lost = z * z, 1 - self.shrinkage
        n_unfitted = self.n - 1 - z.shape[1]  # the dimensions of y that no feature reaches
        residual = squares @ (lost**2).T.astype(z.dtype)
        if n_unfitted:
            residual += np.maximum(total - squares.sum(axis=1), 0)[:, None]
        n_free = n_unfitted + 1 - self.n * np.mean(self.leverage)  # less any means of runs
        sums = ((lost**k).sum(axis=1) + round(n_free, 9) for k in (1, 2, 4))
        dof, second, fourth = (np.maximum(x, 1e-30) for x in sums)
        errors = residual * ((1 + 2 * np.clip(fourth / second**2, 0, 1)) / dof**2)
        return errors.argmin(axis=1), errors.min(axis=1)

    def shrunk(self, z: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """h ∘ z for each voxel's chosen penalty, (voxels, components)."""
        return z * self.shrinkage.astype(z.dtype)[choice]


@dataclass(frozen=True, eq=False)
class Basis:
    """A set of images, described by the components of the first `spectrum.n` of them."""

    spectrum: Spectrum
    # (images, components): U for the training images, and then the other images' coordinates
    components: Any
    # The product of these matrices takes centred features to components.
    factors: tuple[Any, ...] = ()

    def in_single_precision(self) -> Basis:
        """The same with its arrays as float32."""
        components, *factors = (x.astype(np.float32) for x in (self.components, *self.factors))
        return Basis(self.spectrum, components, (*factors,))


def decompose(features: np.ndarray, n: int, engine: Engine) -> tuple[Basis, np.ndarray]:
    """The basis of features (images, features) whose first n rows are for training, and their mean.

    It decomposes the smaller of XᵀX and X Xᵀ, which have the same eigenvalues. Where a few features
    dwarf the rest, float32 would lose the rest, so the work is then repeated in float64.
    """
    mean = column_means(features[:n])
    centred = features - mean
    basis = _basis(centred, n, engine)
    if features.dtype == np.float32 and basis.spectrum.needs_double:
        basis = _basis(centred.astype(float), n, engine).in_single_precision()
    return basis, mean


def column_means(x: np.ndarray) -> np.ndarray:
    """`x.mean(axis=0)`, as a product, which is several times as fast."""
    return np.ones(len(x), x.dtype) @ x / len(x)


def _basis(centred: np.ndarray, n: int, engine: Engine) -> Basis:
    training = centred[:n]
    if centred.shape[1] >= n:
        basis = decompose_kernel(engine.product(centred, training.T), engine)
        return replace(basis, factors=(training.T, *basis.factors))
    spectrum, vectors = _eigen(engine.product(training.T, training), n, engine)
    rotation = (vectors / np.sqrt(spectrum.eigenvalues)).astype(centred.dtype)
    return Basis(spectrum, engine.product(centred, rotation), (rotation,))


def decompose_kernel(kernel: np.ndarray, engine: Engine) -> Basis:
    """The basis from the inner products (images, n) of all images with the n training images.

    The features need not have been centred. The one factor takes centred products to components.
    """
    n = kernel.shape[1]
    kernel = kernel - kernel[:n].mean(axis=0, dtype=float).astype(kernel.dtype)
    kernel -= kernel.mean(axis=1, dtype=float, keepdims=True)
    spectrum, vectors = _eigen(kernel[:n], n, engine)
    rotation = (vectors / spectrum.eigenvalues).astype(kernel.dtype)
    components = np.vstack([vectors, engine.product(kernel[n:], rotation)], dtype=kernel.dtype)
    return Basis(spectrum, components, (rotation,))


def _eigen(gram: np.ndarray, n: int, engine: Engine) -> tuple[Spectrum, np.ndarray]:
    """The spectrum and eigenvectors of a Gram matrix, less the components that are rounding error.

    n centred images span n − 1 components at most. The penalties are spaced evenly in their
    logarithm, from one that shrinks next to nothing to one that leaves next to nothing.
    """
    values, vectors = engine.eigh(gram)
    needs_double = bool(values[len(values) // 2] < _NEEDS_DOUBLE * values[-1])
    # No true eigenvalue is negative, so a negative one shows how large rounding errors are.
    noise = max(-3 * values[0], 4 * np.finfo(values.dtype).eps * values[-1])
    first = len(values) - min(int(np.sum(values > noise)), n - 1)
    values, alphas = values[first:].astype(float), np.ones(1)
    if len(values):
        smallest = max(1e-3 * values[len(values) // 2], 3 * noise)
        alphas = np.geomspace(smallest, 30 * values[-1], N_PENALTIES)
    return Spectrum(values, alphas, n, 1 / n, needs_double), vectors[:, first:]
