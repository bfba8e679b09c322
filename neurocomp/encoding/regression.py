"""Ridge regression on arrays, with an intercept and a penalty of its own for each voxel."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.encoding.bases import column_means, decompose
from neurocomp.encoding.engines import Engine, engine_on
from neurocomp.errors import InputError, listing

_VALUES_AT_ONCE = 2**23  # of the responses, which are centred a block of voxels at a time


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A fitted ridge regression: responses ≈ features @ weights + intercept."""

    alphas: np.ndarray  # (voxels,): the penalty of each
    feature_means: np.ndarray = field(repr=False)
    response_means: np.ndarray = field(repr=False)
    # The weights are the product of these matrices. With many features, that is the smaller form.
    factors: tuple[np.ndarray, ...] = field(repr=False)
    engine: Engine = field(repr=False)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of each feature for each voxel, (features, voxels)."""
        weights = np.linalg.multi_dot(self.factors)
        return weights.reshape(len(weights), *self.alphas.shape)

    @property
    def intercept(self) -> np.ndarray:
        """Each voxel's response to features of zero, (voxels,)."""
        return self.response_means - self.feature_means @ self.weights

    def predict(self, features: ArrayLike) -> np.ndarray:
        """The responses (images, voxels) to features (images, features)."""
        x, means = _matrix("features", features), self.feature_means
        if x.shape[1] != len(means):
            raise InputError(f"The fit has {len(means)} features, and these are {x.shape[1]}.")
        centred = (x - means).astype(means.dtype, copy=False)
        # For fewer voxels than images, it is quicker to find the weights first.
        is_few = self.alphas.size < len(x)
        factors = [self.weights.reshape(len(means), -1)] if is_few else self.factors
        predicted = reduce(self.engine.product, factors, centred)
        predicted += self.response_means
        return predicted.reshape(len(x), *self.alphas.shape)


def ridge(
    features: ArrayLike,
    responses: ArrayLike,
    alphas: ArrayLike | None = None,
    device: str = "cpu",
) -> RidgeFit:
    """Fit responses (images, voxels) from features (images, features) by ridge regression.

    For each voxel it minimises |y − X w − b|² + α |w|², with the α among `alphas` that generalised
    cross-validation prefers. By default those are 20 values that span the features' eigenvalues.
    Rows must be independent, so average an image's repeats first. Features are not rescaled.

    It computes in float32 if both arrays are of that type, and otherwise in float64. `device` may
    be "cuda", "cuda:N" or "auto". Responses (images,) count as one voxel, without its axis.
    """
    is_vector = np.ndim(responses) == 1
    x = _matrix("features", features)
    y = _matrix("responses", np.asarray(responses)[:, None] if is_vector else responses)
    if len(x) != len(y) or len(x) < 3:
        raise InputError(
            "features and responses need a row for each of at least 3 images, and have "
            f"{len(x)} and {len(y)}."
        )
    dtype, engine = np.result_type(x, y), engine_on(device)
    basis, feature_means = decompose(x.astype(dtype, copy=False), len(x), engine)
    spectrum = basis.spectrum
    if alphas is not None:
        spectrum = replace(spectrum, alphas=_penalties(alphas))

    n_voxels, step = y.shape[1], max(256, _VALUES_AT_ONCE // len(y))
    means, chosen = np.empty(n_voxels, dtype), np.empty(n_voxels)
    coefficients = np.empty((n_voxels, len(spectrum.eigenvalues)), dtype)
    for first in range(0, n_voxels, step):
        some = slice(first, first + step)
        means[some] = y[:, some].mean(axis=0, dtype=float)
        centred = y[:, some] - means[some]
        z = engine.product(centred.T, basis.components)
        choice, _ = spectrum.choose(z, np.einsum("iv,iv->v", centred, centred))
        chosen[some], coefficients[some] = spectrum.alphas[choice], spectrum.shrunk(z, choice)
    shape = () if is_vector else (n_voxels,)
    factors = *basis.factors, coefficients.T
    return RidgeFit(chosen.reshape(shape), feature_means, means.reshape(shape), factors, engine)


def _matrix(name: str, values: ArrayLike) -> np.ndarray:
    """An argument as a finite matrix of float32 or float64."""
    x = np.asarray(values)
    if x.ndim != 2 or not x.size or x.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers with a row an image, not {x.dtype} {x.shape}.")
    x = x.astype(np.float32 if x.dtype in (np.float16, np.float32) else float, copy=False)
    with np.errstate(all="ignore"):
        is_finite = np.isfinite(column_means(x)).all()
    if not is_finite:
        row, column = np.unravel_index(np.argmax(abs(x)), x.shape)
        raise InputError(f"{name} must be finite, and [{row}, {column}] is {x[row, column]}.")
    return x


def _penalties(alphas: ArrayLike) -> np.ndarray:
    values = np.ravel(np.asarray(alphas, dtype=float))
    if not (values.size and np.isfinite(values).all() and values.min() > 0):
        raise InputError(f"alphas must be finite numbers above 0, not {listing(values)}.")
    return values
