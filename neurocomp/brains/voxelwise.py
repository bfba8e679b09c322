"""One subject's trials as an encoding model needs them: split, averaged, and sorted into areas."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurocomp.brains.recorded import Recorded
from neurocomp.brains.selection import members
from neurocomp.encoding.repeats import Keep, Targets, targets_of
from neurocomp.encoding.splits import Splits, Trials, into_folds, with_test_set
from neurocomp.encoding.validation import Voxelwise
from neurocomp.errors import InputError, listing
from neurocomp.labelled.grids import Voxels
from neurocomp.storage.cache import digest

N_FOLDS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Scheme:
    """What is the same for every subject of an analysis. Arrays have an entry for each image."""

    labels: tuple[str, ...]
    order: np.ndarray  # the images in the order of their names
    originals: np.ndarray  # the first image with the same pixels; copies count as its repeats
    lookalikes: np.ndarray  # the first image with the same features; they share a fold
    is_test: np.ndarray | None  # None for cross-validation
    n_folds: int | None
    seed: int
    shuffle: bool
    rois: list[str]
    radius: float | None  # half an image's width, in the units of measured pRFs
    units: str

    @cached_property
    def is_held_out(self) -> np.ndarray | None:
        """`is_test`, where a copy of a test image is a test image too."""
        if self.is_test is None:
            return None
        is_test = np.isin(self.originals, self.originals[self.is_test])
        if (leaks := np.isin(self.lookalikes, self.lookalikes[is_test]) & ~is_test).any():
            raise InputError(
                f"The training images {self._names(leaks)} have the very features of test images. "
                "If they are copies, add them to --test-images. If not, give --images."
            )
        return is_test

    @property
    def notes(self) -> list[str]:
        """What was done about images that occur more than once."""
        own, notes = np.arange(len(self.labels)), []
        if (is_copy := self.originals != own).any():
            notes.append(f"Copies of other images count as their repeats: {self._names(is_copy)}.")
        if (is_alike := self.lookalikes != own).any():
            notes.append(
                "Images with the same features as others may be copies, so they share their fold: "
                f"{self._names(is_alike)}. If they are not, give --images."
            )
        return notes

    def _names(self, is_chosen: np.ndarray) -> str:
        return listing((self.labels[k] for k in np.flatnonzero(is_chosen)), 4)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A subject that is ready to be fitted, with the names that its results need."""

    name: str
    voxelwise: Voxelwise
    areas: tuple[str, ...]  # the rows of `voxelwise.members`
    voxels: tuple[str, ...]  # the label of each
    rois: tuple[str, ...]  # the first of `areas` that each voxel lies in
    place: Voxels | None
    notes: list[str]

    @property
    def digest(self) -> str:
        """A hash of the responses, the splits, the areas and the pRFs."""
        data = self.voxelwise
        responses = [digest(piece[:]) for piece in data.targets.pieces]
        facts = (
            data.images,
            data.splits.folds,
            data.splits.trials.shown,
            data.splits.trials.baselines,
            data.members,
            data.prfs,
        )
        return digest(*responses, *facts, data.targets.ceiling, self.areas, self.voxels)

    def folds_among(self, n_images: int) -> np.ndarray:
        """Each image's fold, from 1. It is 0 for one that only trains, and -1 for one not seen."""
        folds = np.full(n_images, -1)
        folds[self.voxelwise.images] = self.voxelwise.splits.folds + 1
        return folds

    def among(self, seen: np.ndarray) -> Prepared:
        """Number its images by their places in `seen`, which is sorted."""
        images = np.searchsorted(seen, self.voxelwise.images)
        return replace(self, voxelwise=replace(self.voxelwise, images=images))


def prepared(subject: Recorded, scheme: Scheme, keep: Keep) -> Prepared:
    """Split a subject's images, and average the repeats of the voxels that lie in any area.

    The result's images are places in `scheme.order`.
    """
    areas, notes = members(subject.rois, scheme.units, scheme.rois, ""), [*subject.notes]
    inside = np.array([*areas.values()])
    wanted = np.flatnonzero(inside.any(axis=0))
    if (n_outside := inside.shape[1] - len(wanted)) and not scheme.rois:
        notes.append(f"Voxels in no area are left out: {n_outside:,}.")
    subject, inside = subject.at(wanted).without_lost_trials(), inside[:, wanted]

    ranks = scheme.order.argsort()[scheme.originals]
    images, shown = np.unique(ranks[subject.shown], return_inverse=True)
    if (is_unseen := ~np.isin(ranks, images)).any():
        unseen = listing((scheme.labels[k] for k in np.flatnonzero(is_unseen)), 3)
        notes.append(f"Images without responses are left out: {unseen}.")
    if scheme.shuffle:
        shown = np.random.default_rng(scheme.seed).permutation(len(images))[shown]
    runs, sessions = (np.unique(x, return_inverse=True)[1] for x in subject.visits)
    trials = Trials(shown, runs if runs.any() else None, sessions)
    splits = _splits(trials, scheme, scheme.order[images])
    targets = targets_of(subject.values, subject.columns, splits, keep)
    notes += _notes(subject, trials, splits, targets, scheme)

    usable = inside & targets.is_usable
    is_scored = usable.any(axis=1)
    if empty := [name for name, has_any in zip(areas, is_scored, strict=True) if not has_any]:
        notes.append(f"No responses in {listing(empty)} vary over enough images to be scored.")
        if scheme.rois or not is_scored.any():
            raise InputError(notes[-1])
    names, prfs = np.array([*areas]), _in_half_widths(subject.prfs, scheme.radius, notes)
    return Prepared(
        subject.name,
        Voxelwise(images, targets, usable[is_scored], prfs),
        tuple(names[is_scored].tolist()),
        subject.labels,
        tuple(names[inside.argmax(axis=0)].tolist()),
        subject.place,
        notes,
    )


def _splits(trials: Trials, scheme: Scheme, images: np.ndarray) -> Splits:
    if scheme.is_held_out is not None:
        return with_test_set(trials, scheme.is_held_out[images])
    n_folds = scheme.n_folds or N_FOLDS
    return into_folds(trials, scheme.lookalikes[images], n_folds, scheme.seed)


def _notes(
    subject: Recorded, trials: Trials, splits: Splits, targets: Targets, scheme: Scheme
) -> list[str]:
    """What the user should know about runs, and about responses that cannot be used."""
    notes = []
    if trials.runs is not None:
        how = "Whole runs are held out" if splits.holds_out_runs else "Runs span the splits"
        is_centred = trials.baselines is not None
        notes.append(f"{how}, and each run's mean is removed." if is_centred else f"{how}.")
    if 1 < splits.n_folds < (scheme.n_folds or N_FOLDS):
        notes.append(f"The runs allow only {splits.n_folds} folds.")
    if (lost := np.flatnonzero(~targets.is_usable)).size:
        notes.append(
            f"{scheme.units.capitalize()} that are constant, or have too few responses, get no "
            f"score: {listing((subject.labels[k] for k in lost), 4)}."
        )
    if targets.n_missing:
        notes.append(f"Missing responses are left out of the scores: {targets.n_missing:,}.")
    return notes


def _in_half_widths(
    prfs: np.ndarray | None, radius: float | None, notes: list[str]
) -> np.ndarray | None:
    """Measured pRFs as fields (3, voxels). They are NaN where they are not valid."""
    if prfs is None:
        return None
    fields = prfs[:3] / radius
    if (is_invalid := ~np.isfinite(fields).all(axis=0) | ~(fields[2] > 0)).any():
        fields[:, is_invalid] = np.nan
        notes.append(f"Voxels without a valid pRF are pooled over the image: {is_invalid.sum():,}.")
    return fields
