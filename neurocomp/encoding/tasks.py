"""All the work on one block of voxels in one fold, which any machine can do alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurocomp.encoding.engines import Engine
from neurocomp.encoding.fields import estimated_prfs
from neurocomp.encoding.fitting import FIELDS_KEPT, Fitter, LayerFit, ModelFit
from neurocomp.encoding.joint import predictions_of_sets
from neurocomp.encoding.layers import Design
from neurocomp.encoding.repeats import VOXELS_IN_PIECE
from neurocomp.encoding.scores import HeldOut
from neurocomp.stats.missing import ratio

_BLOCK_BYTES = 400e6
_LARGEST_BLOCK = 2048  # voxels

type Terms = dict[int, tuple[np.ndarray, np.ndarray]]
"""A layer's part in a model. By field: the voxels that use it, and their weights on its basis."""


class Block(NamedTuple):
    """Some voxels of a subject, in one fold."""

    voxels: slice
    responses: np.ndarray  # (voxels, images), with the training images first
    weights: np.ndarray  # (voxels,): this fold's share in each one's score
    shares: np.ndarray  # (areas, voxels): each one's share in each area's mean


class Part(NamedTuple):
    """What one block and fold add to a score."""

    values: np.ndarray  # (voxels,)
    variances: np.ndarray  # (voxels,)
    influences: np.ndarray  # (areas, held-out images)


class Scored(NamedTuple):
    """How well a block's held-out responses were predicted."""

    r: list[Part]  # for each model
    r2: list[Part]  # for each set of models
    by_layer: list[np.ndarray]  # for each model: r and R², (2, layers, voxels)
    patterns: np.ndarray  # z-scored (1 + models, voxels, images): measured, and then predicted


class Fitted(NamedTuple):
    """What one model made of a block's training images."""

    best_layer: np.ndarray  # (voxels,)
    prfs: np.ndarray  # (3, voxels); NaN where they were measured, or no layer with fields counts
    terms: list[Terms]  # for each layer, if they were asked for


@dataclass(frozen=True, eq=False)
class Task:
    """Fit some models to a block, and score them on whatever images are held out."""

    models: list[list[Design]]
    together: list[Design]  # for each set of two or more of them, if any image is held out
    engine: Engine
    n_training: int
    n_held_out: int
    n_means: float  # as in `HeldOut`
    variance_factor: float
    is_final: bool  # whether this is the fit that is reported and saved
    gives_terms: bool

    @property
    def block_size(self) -> int:
        """How many voxels to take at a time, so that their arrays stay within a fixed size."""
        sizes = [x.n_components for model in [*self.models, self.together] for x in model]
        values = max(map(sum, sizes)) + sum(sum(x[:FIELDS_KEPT]) for x in sizes)
        values += (3 * len(sizes) + 8 * len(self.models)) * (self.n_training + self.n_held_out)
        n_pieces = min(_BLOCK_BYTES / (4 * values), _LARGEST_BLOCK) // VOXELS_IN_PIECE
        return VOXELS_IN_PIECE * max(1, int(n_pieces))

    def __call__(self, block: Block) -> tuple[Scored | None, list[Fitted]]:
        y, held_out = centred(block.responses, self.n_training)
        fitter = Fitter(block.voxels, self.engine, predicts_training=len(self.models) > 1)
        fits = [fitter.model(designs, y) for designs in self.models]
        pairs = zip(self.models, fits, strict=True)
        fitted = [self._described(*x, y) for x in pairs] if self.is_final else []
        if not self.n_held_out:
            return None, fitted
        alone = [fit.predicted for fit in fits]
        joint = predictions_of_sets(fitter, self.models, self.together, alone, y)
        return self._scored(block, HeldOut(held_out, self.n_means), fits, joint), fitted

    def _scored(
        self, block: Block, fold: HeldOut, fits: list[ModelFit], joint: list[np.ndarray]
    ) -> Scored:
        def part(values: np.ndarray, influences: np.ndarray) -> Part:
            influences = influences * (block.weights * np.sqrt(self.variance_factor))[:, None]
            variances = (influences**2).sum(axis=1)
            return Part(values * block.weights, variances, block.shares @ influences)

        def held_out(predicted: np.ndarray) -> np.ndarray:
            return predicted[:, self.n_training :]

        def by_layer(fit: ModelFit) -> np.ndarray:
            layers = (held_out(layer.predicted) for layer in fit.layers)
            scores = [(fold.correlation(x)[0], fold.explained(x)[0]) for x in layers]
            return np.swapaxes(scores, 0, 1) * block.weights

        of_sets = [*map(held_out, joint)]
        of_models = of_sets[: len(fits)]
        return Scored(
            [part(*fold.correlation(x)) for x in of_models],
            [part(*fold.explained(x)) for x in of_sets],
            [*map(by_layer, fits)],
            np.array([fold.measured, *map(fold.z_scores, of_models)]),
        )

    def _described(self, designs: list[Design], fit: ModelFit, y: np.ndarray) -> Fitted:
        errors = [((x.predicted[:, : self.n_training] - y) ** 2).sum(axis=1) for x in fit.layers]
        terms = [*map(_terms, fit.layers, fit.weights.T, strict=True)] if self.gives_terms else []
        return Fitted(np.argmin(errors, axis=0), _prfs(designs, fit), terms)


def _prfs(designs: list[Design], fit: ModelFit) -> np.ndarray:
    """Each voxel's x, y and σ, (3, voxels), as the weighted mean of its layers' estimates."""
    sums, totals = np.zeros((3, len(fit.weights))), np.zeros(len(fit.weights))
    for design, layer, weights in zip(designs, fit.layers, fit.weights.T, strict=True):
        if design.fields is not None and design.assigned is None:
            estimates = estimated_prfs(design.fields, layer.errors)
            sums += weights * np.nan_to_num(estimates)
            totals += weights * np.isfinite(estimates[0])
    x, y, log_sigma = ratio(sums, totals)
    return np.array([x, y, np.exp(log_sigma)])


def _terms(layer: LayerFit, of_layer: np.ndarray) -> Terms:
    """A layer's coefficients, times its weight (voxels,) in the model and those of its fields."""
    terms = {}
    for field, (voxels, of_field, coefficients) in layer.terms.items():
        weights = of_layer[voxels] * of_field
        if (used := weights > 0).any():
            terms[field] = voxels[used], weights[used, None] * coefficients[used]
    return terms


def centred(responses: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and the held-out responses, less each voxel's mean in training.

    A missing training response counts as that mean. This alone would shrink the fit, so the voxel's
    other responses are scaled up to make up for it.
    """
    counts = np.maximum(np.sum(~np.isnan(responses[:, :n]), 1, np.float32, keepdims=True), 1)
    values = responses - np.nansum(responses[:, :n], axis=1, keepdims=True) / counts
    return np.nan_to_num(values[:, :n] * (n / counts), copy=False), values[:, n:]
