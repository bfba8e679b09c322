"""Fit a block of voxels: each layer through its fields, and then a model's layers together.

Arrays are (voxels, images), with the n training images first. A prediction for a training image
comes from a fit that leaves it out, so that the choice among layers needs no held-out image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from neurocomp.encoding.bases import Spectrum
from neurocomp.encoding.engines import Engine
from neurocomp.encoding.layers import Design
from neurocomp.stats.nnls import nnls

# These three were chosen on the recording 210225 of cowley_v4.
TEMPERATURE = 30  # A field's weight is GCV^(−n / TEMPERATURE), where 2 would be its likelihood.
FIELDS_KEPT = 8
_EVENNESS = 10  # over n, it is a penalty on the weights of layers that draws them together


@dataclass(frozen=True, eq=False)
class LayerFit:
    """One layer's fit to a block of voxels."""

    predicted: np.ndarray  # (voxels, images); 0 for training images unless they were asked for
    # By field: the voxels that use it, its weight for each, and their coefficients on its basis.
    terms: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]
    errors: np.ndarray  # (fields, voxels): GCV, which is infinite where a field was not tried


@dataclass(frozen=True, eq=False)
class ModelFit:
    """A model's fit to a block of voxels, as a weighted mean of its layers' predictions."""

    predicted: np.ndarray
    layers: list[LayerFit]
    weights: np.ndarray  # (voxels, layers)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits models to the responses of one block of voxels."""

    voxels: slice  # the block's place among the subject's voxels
    engine: Engine
    predicts_training: bool = False  # whether even a model of one layer must

    def model(self, designs: Sequence[Design], y: np.ndarray) -> ModelFit:
        """Fit each layer to centred responses y (voxels, n), and combine them."""
        needs_training = self.predicts_training or len(designs) > 1
        layers = [self.layer(design, y, needs_training) for design in designs]
        predicted, weights = stacked([fit.predicted for fit in layers], y)
        return ModelFit(predicted, layers, weights)

    def layer(self, design: Design, y: np.ndarray, needs_training: bool) -> LayerFit:
        """Fit ridge under each field, and average each voxel's best fields by their weights."""
        (n_voxels, n), total = y.shape, np.einsum("vi,vi->v", y, y)
        errors, fits = np.full((len(design.bases), n_voxels), np.inf), []
        for row, (field, basis) in zip(errors, design.bases.items(), strict=True):
            own = slice(None) if design.assigned is None else design.assigned[self.voxels] == field
            z = self.engine.product(y[own], basis.components[:n])
            choice, row[own] = basis.spectrum.choose(z, total[own])
            fits.append((z, choice))

        predicted = np.zeros((n_voxels, basis.components.shape[0]), np.float32)
        first, terms = 0 if needs_training else n, {}
        rows = zip(design.bases.items(), fits, field_weights(errors, n), strict=True)
        for (field, basis), (z, choice), weights in rows:
            if not (voxels := np.flatnonzero(weights)).size:
                continue
            if design.assigned is None:
                z, choice = z[voxels], choice[voxels]
            coefficients, components = basis.spectrum.shrunk(z, choice), basis.components[first:]
            part = self.engine.product(coefficients, components.T)
            if needs_training:
                _leave_out(part[:, :n], y[voxels], components[:n], basis.spectrum, choice)
            predicted[voxels, first:] += weights[voxels, None] * part
            terms[field] = voxels, weights[voxels], coefficients
        return LayerFit(predicted, terms, errors)


def field_weights(errors: np.ndarray, n: int) -> np.ndarray:
    """The weights (fields, voxels) that go with GCV errors from n images. Each column sums to 1.

    They are a tempered likelihood. Only a voxel's best fields count, which keeps the model small.
    """
    evidence = -n / TEMPERATURE * np.log(np.maximum(errors, np.finfo(float).tiny))
    weights = np.exp(evidence - evidence.max(axis=0))
    np.put_along_axis(weights, np.argsort(errors, axis=0, kind="stable")[FIELDS_KEPT:], 0, axis=0)
    weights[weights < 1e-3] = 0
    return (weights / weights.sum(axis=0)).astype(np.float32)


def _leave_out(
    fitted: np.ndarray, y: np.ndarray, u: np.ndarray, spectrum: Spectrum, choice: np.ndarray
) -> None:
    """Turn `fitted` (voxels, n) into what fits without each image would predict for it, in place.

    With b the leverage of the means, leaving image i out divides its residual by 1 − bᵢ − Hᵢᵢ,
    where H = U diag(h) Uᵀ. It also shifts the mean. That is no fault of a model, so it is undone.
    """
    penalties, which = np.unique(choice, return_inverse=True)
    squares = u * u
    free = np.maximum(1 - spectrum.leverage, squares.sum(axis=1)).astype(np.float32)
    leverage = spectrum.shrinkage[penalties].astype(np.float32) @ squares.T
    fitted -= y
    fitted /= np.maximum(free - leverage, 1e-4)[which]
    fitted += y / np.maximum(free, 1e-4)


def stacked(predictions: Sequence[np.ndarray], y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of predictions that errs least on the training images, and its weights.

    A voxel's weights w are not negative, sum to 1, and minimise wᵀ E w, where E holds the products
    of the predictions' errors. They are proportional to the w ≥ 0 that minimises wᵀ E w / 2 − Σ w,
    which is a problem of non-negative least squares.
    """
    (n_voxels, n), count = y.shape, len(predictions)
    if count == 1:
        return predictions[0], np.ones((n_voxels, 1), np.float32)
    errors = np.stack([x[:, :n] - y for x in predictions], axis=1)
    products = (errors @ errors.mT).astype(float)
    least = products.diagonal(axis1=1, axis2=2).min(axis=1)
    products = products / np.maximum(least, 1e-12)[:, None, None] + _EVENNESS / n * np.eye(count)
    weights = np.array([nnls(x, np.ones(count)) for x in products], np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    terms = (w[:, None] * x for w, x in zip(weights.T, predictions, strict=True))
    return reduce(np.add, terms), weights
