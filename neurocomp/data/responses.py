"""Labelled responses, from a table with a row an image, from a file's array, or from Python."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.data.alignment import is_counting
from neurocomp.data.arrays import TEXT_SUFFIXES, flatten, pick_matrix, read_variables, split_name
from neurocomp.data.columns import frame_as_text, heading_key, pick_columns, split_table
from neurocomp.data.hdf5 import as_text
from neurocomp.data.tables import is_number, is_text, read_text, to_numbers
from neurocomp.errors import InputError, about

_SPELLINGS = {
    "image": ("images", "stimulus", "stimuli", "condition", "conditions", "filename", "labels"),
    "voxel": ("voxels", "voxelid", "vertex"),
}
_ROW_HEADINGS = {key: name for name, others in _SPELLINGS.items() for key in (name, *others)}


@dataclass(frozen=True, eq=False)
class Responses:
    values: np.ndarray  # (trials, voxels), unless `oriented` is false and it must be turned
    images: tuple[str, ...] | None  # of each trial
    voxels: tuple[str, ...] | None
    oriented: bool = True  # whether the source said which axis is which

    def turned(self) -> "Responses":
        return Responses(self.values.T, self.voxels, self.images)


def load_responses(source: Any) -> Responses:
    """From `FILE[:NAME]`, a DataFrame, or an array (images, voxels)."""
    if hasattr(source, "to_csv"):
        return _from_text(frame_as_text(source))
    if not isinstance(source, str | os.PathLike):
        return _from_arrays({"responses": np.asarray(source)}, None)
    path, name = split_name(source)
    with about(path):
        if path.suffix.lower() in TEXT_SUFFIXES:
            return _from_text(read_text(path))
        return _from_arrays(dict(flatten(read_variables(path))), name)


def _from_arrays(variables: Mapping[str, Any], name: str | None) -> Responses:
    """A matrix, with the labels of the vectors `images` and `voxels` where there are such."""
    values = pick_matrix(variables, name).astype(float)
    vectors = [(key.rpartition(".")[2], x) for key, x in variables.items() if np.ndim(x) == 1]
    labels = []
    for axis, spellings in _SPELLINGS.items():
        found = pick_columns(vectors, {axis: spellings}, ())
        labels.append(as_text(found.cells[axis]) if axis in found else None)
    for oriented in (values, values.T):
        if all(x is None or len(x) == n for x, n in zip(labels, oriented.shape, strict=True)):
            return Responses(oriented, labels[0], labels[1], oriented=any(labels))
    raise InputError(f"Its labels do not fit responses of shape {values.shape}.")


def _from_text(text: str) -> Responses:
    def is_header(row: list[str]) -> bool:
        return len(row) - row.count("") > 3 and any(
            heading_key(x) in _ROW_HEADINGS for x in row[:2]
        )

    header, rows = split_table(text, is_header)
    if any(is_number(cell) and not cell.removesuffix(".0").isdigit() for cell in header[1:]):
        header, rows = [""] * len(header), [header, *rows]  # it was the first row of numbers
    if not header[0] and is_counting([row[0] for row in rows]):  # pandas' or R's row numbers
        header, rows = header[1:], [row[1:] for row in rows]
    kinds = [_ROW_HEADINGS.get(heading_key(heading)) for heading in header]
    place = next((k for k, kind in enumerate(kinds) if kind), None)
    if place is None and (any(is_text(x[0]) for x in rows) or (any(header) and not header[0])):
        place = 0
    labels = None
    if place is not None:
        header.pop(place)
        labels = tuple(row.pop(place) for row in rows)
    kind = None if place is None else kinds[place]
    responses = Responses(to_numbers(rows), labels, (*header,) if any(header) else None, bool(kind))
    return responses.turned() if kind == "voxel" else responses
