"""Fit and score models on one subject, fold by fold and a block of voxels at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Protocol

import numpy as np

from neurocomp.encoding.engines import Engine
from neurocomp.encoding.fitting import Fitter
from neurocomp.encoding.joint import Choice, choices, sets_of, side_by_side
from neurocomp.encoding.layers import Design, Layer, design_of
from neurocomp.encoding.repeats import VOXELS_IN_PIECE, Keep, Targets
from neurocomp.encoding.splits import Splits
from neurocomp.encoding.tasks import Block, Fitted, Part, Scored, Task, Terms, centred
from neurocomp.stats.significance import t_test_p
from neurocomp.stats.threads import Spread

_SAMPLED_PIECES = 8  # of voxels, whose choices decide which features are put side by side


@dataclass(frozen=True, eq=False)
class Voxelwise:
    """One subject's voxels, made ready to be predicted."""

    images: np.ndarray  # the row, among a layer's images, of each image that the subject saw
    targets: Targets
    members: np.ndarray  # (areas, voxels): whether each voxel is usable and lies in each area
    prfs: np.ndarray | None = None  # (3, voxels), if they were measured; NaN where not

    @property
    def splits(self) -> Splits:
        """How the images are divided between training and testing."""
        return self.targets.splits

    @cached_property
    def shares(self) -> np.ndarray:
        """The weights (areas, voxels) that give each area's mean over its voxels."""
        return self.members / self.members.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Score:
    """A statistic of each voxel, as a mean over folds. It is 0 for a voxel that is not usable."""

    values: np.ndarray  # (voxels,)
    variances: np.ndarray  # (voxels,), over images
    influences: np.ndarray  # (areas, images) on each area's mean, for all of a layer's images

    def add(self, part: Part, voxels: slice, images: np.ndarray) -> None:
        """Add what some voxels gave in the fold that holds out these `images`."""
        self.values[voxels] += part.values
        self.variances[voxels] += part.variances
        self.influences[:, images] += part.influences


class Saver(Protocol):
    """Takes a fitted model piece by piece."""

    def add(self, layer: int, design: Design, voxels: slice, terms: Terms) -> None: ...


@dataclass(frozen=True)
class Resources:
    """What a validation computes on, where it keeps its arrays, and whom it tells."""

    engine: Engine
    new_store: Callable[[], Keep]  # for one fold's decompositions
    on_disk: Keep  # for what only a saved model needs
    spread: Spread
    tick: Callable[[float], None]  # is told the share of the work that is done


class Validation:
    """The held-out scores of some models for one subject, and what their final fits show.

    `match(measured, predicted)` is called with each area's z-scored patterns (images, voxels) in
    each fold, and what it returns is kept. With `savers`, each model is handed to its own.
    """

    def __init__(
        self,
        models: Sequence[Sequence[Layer]],
        subject: Voxelwise,
        n_images: int,
        match: Callable[[np.ndarray, np.ndarray], Any],
        resources: Resources,
        savers: Sequence[Saver | None] = (),
    ) -> None:
        self._models, self._subject, self._match = models, subject, match
        self._resources, self._savers = resources, savers
        n_areas, n_voxels = subject.members.shape

        def zeros() -> Score:
            return Score(np.zeros(n_voxels), np.zeros(n_voxels), np.zeros((n_areas, n_images)))

        self.r = [zeros() for _ in models]
        self.r2 = [zeros() for _ in sets_of(len(models))]
        self.by_layer = [np.zeros((2, len(layers), n_voxels)) for layers in models]  # r and R²
        self.best_layer = np.zeros((len(models), n_voxels), int)
        self.prfs = np.zeros((len(models), 3, n_voxels))
        # By model, area and fold.
        self.matches = [[list[Any]() for _ in range(n_areas)] for _ in models]

        splits = subject.splits
        self._folds = [*dict.fromkeys([*range(splits.n_folds), splits.final_fold])]
        self._assigned = [[layer.assigned(subject.prfs) for layer in x] for x in models]

    def run(self) -> None:
        """Do the work, which fills the scores."""
        for fold in self._folds:
            self._run(fold)

    def p_values(self, model: int) -> np.ndarray:
        """Each voxel's one-sided p against r = 0, over images.

        A fold's r is taken to vary at least as it would with n shuffled images, by 1 / (n − 1).
        """
        splits, r = self._subject.splits, self.r[model]
        dofs = np.bincount(splits.folds + 1)[1:] - [*map(splits.n_means, range(splits.n_folds))]
        least = splits.variance_factor / np.maximum(dofs, 1) @ self._subject.targets.fold_weights**2
        error = np.sqrt(np.maximum(r.variances, least))
        return t_test_p(r.values, error, np.array(max(np.sum(dofs - 1), 1)), "greater")

    def _run(self, fold: int | None) -> None:
        """Fit to all images but those of `fold`, and score on those."""
        subject, splits = self._subject, self._subject.splits
        order, n = splits.order(fold)
        is_final = fold == splits.final_fold
        saves = is_final and any(self._savers)
        keep = self._resources.new_store()
        designs = self._designs(fold, keep, saves)
        task = Task(
            models=[[x.for_scoring() for x in model] for model in designs],
            together=self._together(designs, fold, keep),
            engine=self._resources.engine,
            n_training=n,
            n_held_out=len(order) - n,
            n_means=splits.n_means(fold),
            variance_factor=splits.variance_factor,
            is_final=is_final,
            gives_terms=saves,
        )
        n_voxels, size = subject.members.shape[1], task.block_size
        slices = [slice(k, min(k + size, n_voxels)) for k in range(0, n_voxels, size)]
        outcomes = self._resources.spread(task, self._blocks(slices, fold))
        patterns = np.empty((1 + len(designs), n_voxels, len(order) - n), np.float32)
        for voxels, (scored, fitted) in zip(slices, outcomes, strict=True):
            if scored:
                self._add_scores(scored, voxels, subject.images[order[n:]])
                patterns[:, voxels] = scored.patterns
            if is_final:
                self._add_fits(fitted, voxels, designs)
            self._tick(fold, 1, voxels.stop / n_voxels)
        del designs, task, outcomes  # This makes room for the patterns of each area.
        if fold is not None:
            for matches, predicted in zip(self.matches, patterns[1:], strict=True):
                for of_area, inside in zip(matches, subject.members, strict=True):
                    of_area.append(self._match(patterns[0, inside].T, predicted[inside].T))

    def _designs(self, fold: int | None, keep: Keep, saves: bool) -> list[list[Design]]:
        order, n = self._subject.splits.order(fold)
        images, baselines = self._subject.images[order], self._subject.splits.baselines(fold)
        designs = []
        keep_factor = self._resources.on_disk if saves else None
        n_layers = sum(map(len, self._models))
        for layers, assignments in zip(self._models, self._assigned, strict=True):
            designs.append(own := list[Design]())
            for layer, assigned in zip(layers, assignments, strict=True):
                own.append(design_of(layer, images, n, baselines, assigned, keep, keep_factor))
                self._tick(fold, 0, sum(map(len, designs)) / n_layers)
        return designs

    def _together(self, designs: list[list[Design]], fold: int | None, keep: Keep) -> list[Design]:
        """The designs of the sets of models, from the choices that a sample of the voxels makes."""
        if len(designs) == 1 or fold is None:
            return []
        targets, engine, chosen = self._subject.targets, self._resources.engine, list[Choice]()
        pieces = np.flatnonzero(targets.is_usable) // VOXELS_IN_PIECE
        for piece in np.unique(
            np.quantile(pieces, np.linspace(0, 1, _SAMPLED_PIECES), method="lower")
        ):
            voxels = slice(piece * VOXELS_IN_PIECE, (piece + 1) * VOXELS_IN_PIECE)
            y, _ = centred(targets.read(voxels, fold), targets.splits.order(fold)[1])
            chosen += compress(
                choices(Fitter(voxels, engine), designs, y), targets.is_usable[voxels]
            )
        return side_by_side(chosen, engine, keep)

    def _blocks(self, slices: list[slice], fold: int | None) -> Iterator[Block]:
        targets, shares = self._subject.targets, self._subject.shares
        for voxels in slices:
            weights = targets.fold_weights[fold or 0, voxels]
            yield Block(voxels, targets.read(voxels, fold), weights, shares[:, voxels])

    def _add_scores(self, scored: Scored, voxels: slice, images: np.ndarray) -> None:
        for score, part in zip([*self.r, *self.r2], [*scored.r, *scored.r2], strict=True):
            score.add(part, voxels, images)
        for total, values in zip(self.by_layer, scored.by_layer, strict=True):
            total[..., voxels] += values

    def _add_fits(self, fitted: list[Fitted], voxels: slice, designs: list[list[Design]]) -> None:
        for k, fit in enumerate(fitted):
            self.best_layer[k, voxels], self.prfs[k, :, voxels] = fit.best_layer, fit.prfs
            if self._savers and (saver := self._savers[k]):
                for layer, terms in enumerate(fit.terms):
                    saver.add(layer, designs[k][layer], voxels, terms)

    def _tick(self, fold: int | None, stage: int, done: float) -> None:
        """Each fold has two stages, the decompositions and the blocks, which count alike."""
        self._resources.tick((self._folds.index(fold) + (stage + done) / 2) / len(self._folds))
