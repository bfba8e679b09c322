"""What an identification starts from: images, and subjects' responses to them, in one order."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key, label_keys, positions
from neurocomp.data.images import Images
from neurocomp.data.prfs import load_prfs
from neurocomp.data.responses import Responses, load_responses
from neurocomp.errors import InputError, listing

MAX_RESPONSES = 250_000_000  # images × voxels of one subject


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    responses: np.ndarray  # (trials, voxels)
    shown: np.ndarray  # (trials,): the image of each
    rois: tuple[str, ...]  # each voxel's label
    prfs: np.ndarray | None = None  # (4, voxels): x, y, σ and R²; None if they must be estimated


@dataclass(frozen=True, eq=False)
class Study:
    images: Images
    radius: float  # degrees: half an image's width
    subjects: list[Subject]
    n_training: int = 0  # the first images, which serve only to estimate pRFs
    notes: list[str] = field(default_factory=list)


def own_subject(name: str, images: Images, responses: Any, prfs: Any) -> tuple[Subject, list[str]]:
    """A user's responses and pRFs, matched by label, and notes on what was assumed."""
    fits, given = load_prfs(prfs), load_responses(responses)
    if not given.oriented and _is_turned(given, images, fits.values.shape[1]):
        given = given.turned()
    if given.values.size > MAX_RESPONSES:
        raise InputError(f"There are over {MAX_RESPONSES:,} responses. Give the visual areas only.")
    values, notes = _by_image(given, images)
    notes += fits.notes

    n_voxels, n_fits = values.shape[1], fits.values.shape[1]
    if given.voxels and fits.voxels:
        wanted = label_keys(given.voxels, "the responses", "voxel")
        own = label_keys(fits.voxels, "the pRFs", "voxel")
        order = positions(own, "the pRF table", wanted, "the responses", "voxel")
        notes += [f"{n_fits - n_voxels} pRFs have no responses."] * (n_fits > n_voxels)
    elif n_voxels == n_fits:
        order = list(range(n_voxels))
        notes.append("For lack of labels, responses and pRFs are taken to have one voxel order.")
    else:
        raise InputError(f"There are responses of {n_voxels} voxels, but {n_fits} pRFs.")
    rois = tuple(fits.rois[k] for k in order) if fits.rois else ("all",) * n_voxels
    return Subject(name, values, np.arange(len(images)), rois, fits.values[:, order]), notes


def _is_turned(responses: Responses, images: Images, n_voxels: int) -> bool:
    """Whether the images run along the columns, by their labels or else by their number."""
    keys = {*map(label_key, images.labels)}
    down, across = (
        {*map(label_key, x or ())} == keys for x in (responses.images, responses.voxels)
    )
    if down or (across and len(images) != n_voxels):
        return not down
    return responses.values.shape == (n_voxels, len(images)) and len(images) != n_voxels


def _by_image(responses: Responses, images: Images) -> tuple[np.ndarray, list[str]]:
    """(images, voxels), with the repeats of an image averaged."""
    values, notes = responses.values, []
    if responses.images:
        keys, shown = label_keys(images.labels, "the folder"), [*map(label_key, responses.images)]
        positions(shown, "the response table", keys, "the images")
        rows = positions(keys, "the folder of images", shown, "the responses")
        counts, sums = np.bincount(rows), np.zeros((len(images), values.shape[1]))
        with np.errstate(invalid="ignore"):
            np.add.at(sums, rows, values)
        if len(values) > len(images):
            notes.append(f"Repeats were averaged: {len(values)} rows gave {len(images)} images.")
        values = sums / counts[:, None]
    elif len(values) == len(images):
        notes.append(f"For lack of labels, rows are taken to be {listing(images.labels, 4)}.")
    else:
        raise InputError(f"There are {len(images)} images, but {len(values)} rows of responses.")
    if (empty := np.flatnonzero(~np.isfinite(values).any(axis=1))).size:
        raise InputError(
            f"The responses to {listing(images.labels[k] for k in empty)} are missing. "
            "Leave those out of both the images and the responses."
        )
    return values, notes
