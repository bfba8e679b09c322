"""Responses whose trials have been matched with the images."""

from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.labelled.alignment import is_counting, label_key, label_keys, positions
from neurocomp.labelled.images import MAX_IMAGES, counting_labels, natural_key
from neurocomp.labelled.responses import MAX_RESPONSES, Responses


@dataclass(frozen=True, eq=False)
class Patterns:
    """One subject's responses, with the position in the image set of each trial's image."""

    responses: Responses
    labels: tuple[str, ...] | None  # the images' labels, if they are known
    shown: np.ndarray  # (trials,): the number of the image that each row responds to, from 0
    notes: list[str]  # what to tell the user of how the rows were matched

    def measured(self) -> Patterns:
        """The same without the images to which there is no response, if images have labels."""
        responses = self.responses
        has_value = np.isfinite(responses.values).any(axis=1)
        seen = np.unique(self.shown[has_value])
        if not self.labels or len(seen) in (0, len(self.labels)):
            return self
        rows = np.flatnonzero(np.isin(self.shown, seen))
        if len(rows) < len(self.shown):
            images, runs = (
                x and tuple(x[k] for k in rows) for x in (responses.images, responses.runs)
            )
            responses = replace(responses, values=responses.values[rows], images=images, runs=runs)
        labels = tuple(self.labels[k] for k in seen)
        return Patterns(responses, labels, np.searchsorted(seen, self.shown[rows]), self.notes)

    def means(self) -> np.ndarray:
        """The mean response to each image, (images, voxels), over the repeats that are present."""
        values = self.responses.values
        if len(values) == self.shown.max() + 1:
            means = values[self.shown.argsort()]
        else:
            present = np.isfinite(values)
            members = (self.shown == np.arange(self.shown.max() + 1)[:, None]).astype(values.dtype)
            with np.errstate(invalid="ignore"):
                means = members @ np.where(present, values, 0) / (members @ present)
        if (empty := np.flatnonzero(~np.isfinite(means).any(axis=1))).size:
            labels = self.labels or counting_labels(len(means))
            raise InputError(
                f"The responses to {listing(labels[k] for k in empty)} are missing. "
                "Leave those out of both the images and the responses."
            )
        return means


def patterns_of(
    responses: Responses, labels: tuple[str, ...] | None, may_lack: bool = False
) -> Patterns:
    """Find the image of each row of `responses`, turning them first if a row is a voxel.

    Rows with labels are matched to the images' `labels`, and rows without are taken in order. If
    `labels` is None, the images are those that the responses name: sorted if they repeat or are
    numbers, and otherwise in the rows' order. With `may_lack`, rows with labels need not cover all
    the images.
    """
    notes = []
    keys = label_keys(labels, "the folder") if labels else None
    n_images = len(labels) if labels else None
    images_in_rows, images_in_columns = (
        keys and {*map(label_key, x or ())} == {*keys} for x in (responses.images, responses.voxels)
    )
    if not responses.oriented and not images_in_rows:
        n_rows, n_columns = responses.values.shape
        if images_in_columns or n_rows != n_images == n_columns:
            responses, images_in_rows = responses.turned(), images_in_columns
        if not images_in_rows and is_counting(responses.images or ()):  # mere row numbers
            responses = Responses(responses.values, None, responses.voxels)
    is_settled = images_in_rows and responses.voxels and not responses.oriented
    if len(set(responses.values.shape)) == 1 and not is_settled:
        notes.append("The responses are square. Unless headed otherwise, rows are taken as images.")

    _require_within_limits(responses, n_images)
    n_trials = len(responses.values)
    if not responses.images:
        if n_images not in (None, n_trials):
            raise InputError(
                f"There are {n_images} images, but {n_trials} rows of responses. "
                "--conditions names the image of each."
            )
        if labels:
            notes.append(f"For lack of labels, rows are taken to be {listing(labels, 4)}.")
        return Patterns(responses, labels, np.arange(n_trials), notes)

    if "" in (row_keys := [*map(label_key, responses.images)]):
        raise InputError(f"Row {row_keys.index('') + 1} of the responses names no image.")
    if keys:
        if not (may_lack and {*row_keys} <= {*keys}):
            positions(row_keys, "the response table", keys, "the images")
    else:
        first_spellings = dict(reversed([*zip(row_keys, responses.images, strict=True)]))
        keys = [*dict.fromkeys(row_keys)]
        if len(keys) < n_trials or all(map(str.isdigit, keys)):  # the order of trials is chance
            keys.sort(key=natural_key)
        labels = tuple(first_spellings[key] for key in keys)
    shown = np.array(positions(keys, "the folder of images", row_keys, "the responses"))
    if n_trials > (n_shown := len({*row_keys})):
        notes.append(f"{n_trials} rows of responses are repeats of {n_shown} images.")
    return Patterns(responses, labels, shown, notes)


def _require_within_limits(responses: Responses, n_images: int | None) -> None:
    """Refuse responses to too many images, or with too many values."""
    shape = responses.values.shape
    n_shown = len({*map(label_key, responses.images)}) if responses.images else shape[0]
    if (n_images or n_shown) > MAX_IMAGES:
        raise InputError(
            f"Responses of shape {shape} are to {n_shown:,} images, and the limit is "
            f"{MAX_IMAGES:,}. If rows are repeats or voxels, give --conditions."
        )
    if responses.values.size > MAX_RESPONSES:
        raise InputError(
            f"Responses of shape {shape} are over the limit of {MAX_RESPONSES:,} values. "
            "Leave out the voxels that are not needed."
        )
