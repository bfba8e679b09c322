"""What several models predict together, from which their unique and shared variance follows.

A set of models is fitted in two ways, and the outcomes are combined as layers are:

- Their features are put side by side in one regression. That is exact, but each choice of layers
  and fields needs a decomposition, so only the choices that most voxels make are tried.
- One model is fitted to what the others leave unexplained. That serves every voxel with its own
  layers and fields, but misses some of what correlated models explain only together.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from neurocomp.encoding.bases import Basis, decompose
from neurocomp.encoding.engines import Engine
from neurocomp.encoding.fitting import Fitter, stacked
from neurocomp.encoding.layers import Design
from neurocomp.encoding.repeats import Keep

_MOST_CHOICES = 12

type Choice = tuple[Basis, ...]
"""A voxel's best basis in each model, which is that of one layer and field."""


def sets_of(n_models: int) -> list[tuple[int, ...]]:
    """Every set of one or more models, by their places, from the smallest to the largest."""
    return [x for size in range(n_models) for x in combinations(range(n_models), size + 1)]


def choices(fitter: Fitter, models: Sequence[Sequence[Design]], y: np.ndarray) -> list[Choice]:
    """Each voxel's choice, from its training responses y (voxels, n)."""
    by_model = []
    for designs in models:
        bases = [basis for design in designs for basis in design.bases.values()]
        errors = np.vstack([fitter.layer(design, y, False).errors for design in designs])
        by_model.append([bases[k] for k in errors.argmin(axis=0)])
    return [*zip(*by_model, strict=True)]


def side_by_side(chosen: Sequence[Choice], engine: Engine, keep: Keep) -> list[Design]:
    """For each set of two or more models, a design whose fields are the most common choices."""

    def joined(bases: Choice) -> Basis:
        """Each model's features are scaled to a total variance of 1."""
        variances = [x.spectrum.eigenvalues / x.spectrum.eigenvalues.sum() for x in bases]
        parts = (x.components[:] * np.sqrt(v) for x, v in zip(bases, variances, strict=True))
        features = np.hstack([*parts, np.zeros((bases[0].components.shape[0], 1))], dtype="f4")
        basis, _ = decompose(features, bases[0].spectrum.n, engine)
        spectrum = replace(basis.spectrum, leverage=bases[0].spectrum.leverage)
        return Basis(spectrum, keep(basis.components))

    n_models, designs = len(chosen[0]), []
    for members in sets_of(n_models)[n_models:]:
        counts = Counter(tuple(choice[k] for k in members) for choice in chosen)
        common = (joined(bases) for bases, _ in counts.most_common(_MOST_CHOICES))
        designs.append(Design(dict(enumerate(common)), None, None))
    return designs


def predictions_of_sets(
    fitter: Fitter,
    models: Sequence[Sequence[Design]],
    together: Sequence[Design],
    alone: Sequence[np.ndarray],
    y: np.ndarray,
) -> list[np.ndarray]:
    """The predictions of each of the `sets_of` these models, given those of each `alone`.

    `together` is what `side_by_side` returns.
    """
    n = y.shape[1]
    joint: dict[tuple[int, ...], np.ndarray] = {(k,): x for k, x in enumerate(alone)}
    for members, design in zip(sets_of(len(models))[len(models) :], together, strict=True):
        candidates = [fitter.layer(design, y, needs_training=True).predicted]
        for last in members:
            others = joint[tuple(k for k in members if k != last)]
            residual = y - others[:, :n]
            residual -= residual.mean(axis=1, keepdims=True)
            candidates += [others, others + fitter.model(models[last], residual).predicted]
        joint[members] = stacked(candidates, y)[0]
    return [*joint.values()]
