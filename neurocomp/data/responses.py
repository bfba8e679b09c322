"""Labelled responses, from a table with a row an image, a file's array, brain images, or Python."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.data import conditions
from neurocomp.data.arrays import flatten, is_text_file, pick_array, read_variables, split_name
from neurocomp.data.columns import frame_as_text, heading_key, split_table
from neurocomp.data.grids import Voxels, parse_grid
from neurocomp.data.hdf5 import as_text
from neurocomp.data.scans import common_grid, find_scans, open_scans
from neurocomp.data.tables import is_missing, is_number, is_text, read_text, to_numbers
from neurocomp.errors import InputError, about, listing

MAX_RESPONSES = 500_000_000  # rows × voxels of one subject
_SPELLINGS = {
    **conditions.SPELLINGS,
    "voxel": ("voxels", "voxelid", "voxelnames", "vertex"),
    "time": ("tr", "frame", "volume"),
    "subject": ("sub", "participant"),
}
_KINDS = {key: name for name, others in _SPELLINGS.items() for key in (name, *others)}
_ROW_NUMBERS = ("", "unnamed0", "x", "index")  # as pandas and R head them
_NUMBERED_FILE = re.compile(r"(beta|con|spmt|c?ope|pe|tstat|zstat)_?\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Responses:
    values: np.ndarray  # (trials, voxels), unless `oriented` is false and it must be turned
    images: tuple[str, ...] | None  # of each trial
    voxels: tuple[str, ...] | None
    oriented: bool = True  # whether the source said which axis is which
    runs: tuple[str, ...] | None = None  # of each trial
    place: Voxels | None = None

    def turned(self) -> "Responses":
        return Responses(self.values.T, self.voxels, self.images, self.oriented)

    def at(self, columns: np.ndarray) -> "Responses":
        """Some of the voxels, of responses that have a place."""
        assert self.place
        return replace(self, values=self.values[:, columns], voxels=None, place=self.place[columns])

    def described(self, source: Any) -> "Responses":
        """With the images and runs of a table of conditions, less the rows that it calls n/a."""
        images, runs = conditions.load_conditions(source)
        turn = not self.oriented and len(images) != len(self.values)
        if len(images) != len((found := self.turned() if turn else self).values):
            raise InputError(f"{len(images)} conditions do not fit {len(self.values)} responses.")
        named, runs = [not is_missing(image) for image in images], runs or found.runs
        return replace(
            found,
            values=found.values if all(named) else found.values[named],
            images=tuple(compress(images, named)),
            runs=runs and tuple(compress(runs, named)),
            oriented=True,
        )


def load_responses(source: Any, within: Voxels | None = None, what: str = "") -> Responses:
    """From `FILE[:NAME]`, a folder or pattern of brain images, a DataFrame, or an array.

    Of responses that have a place, only the voxels `within` are kept, which are those of `what`.
    """
    if paths := find_scans(source)[0]:
        return _from_scans(paths, within, what)
    found = source if isinstance(source, Responses) else _read(source)
    if within and found.place:
        return found.at(found.place.shared(within, ("the responses", what))[0])
    return found


def _read(source: Any) -> Responses:
    if hasattr(source, "to_csv"):
        return _from_text(frame_as_text(source))
    if not isinstance(source, str | os.PathLike):
        return _from_arrays({"responses": np.asarray(source)}, None)
    path, name = split_name(source)
    with about(path):
        if is_text_file(path):
            return _from_text(read_text(path))
        return _from_arrays(dict(flatten(read_variables(path))), name)


def _from_scans(paths: Sequence[Path], within: Voxels | None, what: str) -> Responses:
    """Volumes are labelled by NAME_conditions.tsv, or by their files if each has its own."""
    scans = open_scans(paths)
    place = Voxels(grid := common_grid(scans), grid.everything())
    if within:
        place = place[place.shared(within, (str(paths[0]), what))[0]]
    if len(place.index) * sum(scan.n_volumes for scan in scans) > MAX_RESPONSES:
        raise InputError(f"There are over {MAX_RESPONSES:,} responses. Give a --mask.")
    parts = []
    for scan in scans:
        part = Responses(scan.read(place.index), None, None)
        if (table := scan.paths[0].with_name(f"{scan.name}_conditions.tsv")).is_file():
            part = part.described(table)
        elif scan.n_volumes == 1 and not _NUMBERED_FILE.fullmatch(scan.name):
            part = replace(part, images=(scan.name,))
        parts.append(part)
    if len({not part.images for part in parts}) > 1:
        bare = (scan.name for scan, part in zip(scans, parts, strict=True) if not part.images)
        raise InputError(f"Unlike the other files, {listing(bare)} has no labels. Give a pattern.")
    values = np.vstack([part.values for part in parts])
    values[:, ~values.any(axis=0)] = np.nan  # as FSL and nilearn mark what is outside the brain
    images = tuple(label for part in parts for label in part.images or ())
    runs = tuple(run for part in parts for run in part.runs or ())
    return Responses(
        values, images or None, None, True, runs if len(runs) == len(values) else None, place
    )


def _from_arrays(variables: Mapping[str, Any], name: str | None) -> Responses:
    """A matrix, labelled by the vectors that are beside it in its struct."""
    values = pick_array(variables, name)
    struct = (name or "").rpartition(".")[0].casefold()
    vectors = {
        field: as_text(x)
        for key, x in variables.items()
        for own, _, field in [key.rpartition(".")]
        if (not name or own.casefold() in (struct, "")) and _is_vector(x)
    }
    labels: dict[str, tuple[str, ...]] = {}
    for field, x in vectors.items():
        kind = _KINDS.get(heading_key(field))
        if kind and labels.setdefault(kind, x) != x:
            raise InputError(f"Several of {listing(vectors)} could name each {kind}. Keep one.")
    images, voxels, runs = (labels.get(kind) for kind in ("image", "voxel", "run"))
    if not images and not voxels:  # then any vector of distinct words may label an axis
        words = [x for x in vectors.values() if len(set(x)) == len(x) and all(map(is_text, x))]
        rows, columns = (next((x for x in words if len(x) == n), None) for n in values.shape)
        return Responses(values, rows, None if columns is rows else columns, oriented=False)
    place = None
    if "grid" in variables and voxels:
        place = Voxels.labelled(parse_grid(str(variables["grid"])), voxels, "the responses")
    for y in (values, values.T):
        if len(images or y) == len(runs or y) == len(y) and len(voxels or y.T) == len(y.T):
            return Responses(y, images, voxels, True, runs, place)
    raise InputError(f"Its labels do not fit responses of shape {values.shape}.")


def _is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(x, str | int | float) for x in value)
    return isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 0


def _is_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether it is a first row of numbers. Voxels' numbers would be whole and distinct."""

    def is_whole(row: list[str]) -> bool:
        return all(cell.removesuffix(".0").isdigit() for cell in row if is_number(cell))

    if not is_whole(header) or not all(map(is_number, header)):
        return not is_whole(header)
    is_rising = len(header) > 3 and all(np.diff(np.array(header, dtype=float)) > 0)
    return len(set(header)) < len(header) or (all(map(is_whole, rows[:5])) and not is_rising)


def _from_text(text: str) -> Responses:
    def is_header(row: list[str]) -> bool:
        return len(row) - row.count("") > 3 and any(heading_key(x) in _KINDS for x in row[:2])

    header, rows = split_table(text, is_header)
    if _is_data(header, rows):
        header, rows = [""] * len(header), [header, *rows]
    kinds = [_KINDS.get(heading_key(heading)) for heading in header]
    numbered = any(header) and heading_key(header[0]) in _ROW_NUMBERS
    if not kinds[0] and (is_text(rows[0][0]) or (numbered and all(x[0].isdigit() for x in rows))):
        kinds[0] = "row"
    labels: dict[str, tuple[str, ...]] = {}
    for k, kind in reversed([*enumerate(kinds)]):
        if kind:
            cells = tuple(row.pop(k) for row in rows)
            if header.pop(k).casefold() == kind or kind not in labels:
                labels[kind] = cells
    if len(subjects := set(labels.get("subject", ()))) > 1:
        raise InputError(
            f"It holds the subjects {listing(sorted(subjects))}. Give a file for each."
        )
    kind = next((x for x in ("image", "voxel", "time") if x in labels), "row")
    columns = tuple(header) if any(header) else None
    found = Responses(to_numbers(rows), labels.get(kind), columns, kind != "row", labels.get("run"))
    return found.turned() if kind == "voxel" else found
