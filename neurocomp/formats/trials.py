"""Trials in which two images compete: from a lab's table, with a row a trial."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.reading import split_name
from neurocomp.formats.tables.cells import is_missing
from neurocomp.formats.tables.columns import Columns, read_columns, time_unit, with_time_units
from neurocomp.formats.tables.reading import is_frame
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.images import SUFFIXES, natural_key

MAX_BYTES = 500_000_000
# A usable first fixation lasts at least SHORTEST ms, and begins after at least EARLIEST ms.
SHORTEST, EARLIEST = 50, 80

_REQUIRED = ("subject", "left", "right")
# The columns that come as a left and a right one, with the words that may head them.
_SIDED = {
    "": ("image", "img", "stimulus", "stim"),
    "dwell": ("dwell", "dwelltime"),
    "category": ("category",),
}
_DURATIONS = ("fixduration", "firstfixationduration")
_SPELLINGS: dict[str, tuple[str, ...]] = {
    "subject": ("subjectindex", "subjectid", "subj", "sub", "participant", "participantid"),
    "choice": ("chosen", "firstfixation", "choseright", "isright", "rightchosen"),
    "choseleft": ("isleft", "leftchosen"),
    "task": ("taskside", "targetside"),
    "familiarity": ("familiar", "familiarside"),
    "block": (),
    "fixationduration": (*_DURATIONS, *with_time_units("fixationduration", *_DURATIONS)),
    "latency": ("saccadelatency", *with_time_units("latency", "saccadelatency")),
} | {
    name + side: tuple(
        {x + unit for w in words for x in (w + side, side + w) for unit in ("", "ms")}
        - {name + side}
    )
    for name, words in _SIDED.items()
    for side in ("left", "right")
}
_SIDES = {"l": -1, "left": -1, "-1": -1, "r": 1, "right": 1, "1": 1, "": 0, "neither": 0}
_TRUTH = {"true": 1, "false": -1, "yes": 1, "no": -1, "1": 1, "0": -1, "": 0}


@dataclass(frozen=True, eq=False, kw_only=True)
class Trials:
    """Trials in which two images were shown side by side, and which was looked at first.

    Each array has shape (trials,). A side is -1 for left, 1 for right, and 0 for neither.
    """

    images: tuple[str, ...]
    subjects: tuple[str, ...]
    subject: np.ndarray  # a position in `subjects`
    left: np.ndarray  # the left image, as a position in `images`
    right: np.ndarray  # the right image, likewise
    choice: np.ndarray  # the side that was fixated first
    task: np.ndarray  # the side of the task's target
    familiarity: np.ndarray  # the side of the image that was seen before, if only one was
    block: np.ndarray | None = None
    dwell: np.ndarray | None = None  # the right image's share of the time on both; may be NaN
    categories: tuple[str, ...] | None = None  # the category of each image
    notes: list[str] = field(default_factory=list)


def load_trials(source: Any) -> Trials:
    """Read trials from a table's file or a DataFrame. docs/global-salience.md lists the columns."""
    if is_frame(source):
        with about("trials"):
            return _from_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("trials is a file or a DataFrame.")
    with about(path := split_name(source)[0]):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is over {MAX_BYTES / 1e6:.0f} MB.")
        return _from_table(source)


def unusable_fixations(duration: np.ndarray | float, latency: np.ndarray | float) -> np.ndarray:
    """A mask of the first fixations that section 7.2.4 of the thesis leaves out.

    Those begin before 80 ms, last under 50 ms, or last more than 2 SD above the mean. Both
    arguments are in ms, with an entry a trial. A time that is NaN excludes nothing.
    """
    known = np.extract(np.isfinite(duration), duration)
    longest = known.mean() + 2 * known.std() if known.size else np.inf
    return np.less(latency, EARLIEST) | (duration < SHORTEST) | (duration > longest)


def _from_table(source: Any) -> Trials:
    table = read_columns(source, _SPELLINGS, _REQUIRED)
    for name, cells in [*table.cells.items()]:
        if name not in _REQUIRED and all(map(is_missing, cells)):
            del table.cells[name]
    subjects, subject, notes = _coded("subject", table.text("subject"))
    images, shown, merged = _coded("image", table.text("left"), table.text("right"))
    left, right = shown.reshape(2, -1)
    choice, reading = _choices(table, images, left, right)
    notes += [*merged, reading]
    if timed := [name for name in ("fixationduration", "latency") if name in table]:
        times = dict(zip(timed, table.times(timed, "ms"), strict=True))
        duration, latency = times.get("fixationduration", np.nan), times.get("latency", np.nan)
        unusable = unusable_fixations(duration, latency)
        if (dropped := unusable & (choice != 0)).sum() > np.count_nonzero(choice) / 2:
            raise InputError("Most first fixations are too early or too short. Are times in ms?")
        choice[dropped] = 0
        notes.append(f"The fixation filter removed {dropped.sum():,} first fixations.")
    if unused := listing(filter(None, table.others)):
        notes.append(f"These columns were not used: {unused}.")
    return Trials(
        images=images,
        subjects=subjects,
        subject=subject,
        left=left,
        right=right,
        choice=choice,
        task=_sides(table, "task"),
        familiarity=_sides(table, "familiarity"),
        block=_coded("block", table.text("block"))[1] if "block" in table else None,
        dwell=_dwell(table) if _has_pair(table, "dwell") else None,
        categories=_categories(table, images, shown) if _has_pair(table, "category") else None,
        notes=notes,
    )


def _coded(what: str, *columns: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """Number the labels in the cells of `columns`, merging different spellings of one label.

    Returns the labels in natural order, the number of each cell (column after column), and a note
    if any spellings were merged. `what` is the thing that the labels name.
    """
    cells, spellings = [cell for column in columns for cell in column], dict[str, list[str]]()
    for cell in dict.fromkeys(cells):
        if is_missing(cell) and cell.casefold() != "none":
            raise InputError(
                f"Trial {cells.index(cell) % len(columns[0]) + 1} has no {what}: {cell!r}."
            )
        spellings.setdefault(label_key(cell), []).append(cell)
    groups = [spellings[key] for key in sorted(spellings, key=natural_key)]
    for group in groups:
        paths = [PureWindowsPath(cell) for cell in group]
        folders, suffixes = {x.parent for x in paths}, {x.suffix.lower() for x in paths}
        if len(folders) > 1 or len(suffixes.intersection(SUFFIXES)) > 1:
            raise InputError(f"{listing(group)} share a name. Give each {what} its own.")
    places = {cell: k for k, group in enumerate(groups) for cell in group}
    merged = listing((" = ".join(group) for group in groups if group[1:]), 3)
    notes = [f"Taken for the same {what}: {merged}."] if merged else []
    labels = tuple(group[0] for group in groups)
    return labels, np.array([places[x] for x in cells], np.int32), notes


def _words(table: Columns, name: str) -> tuple[list[str], np.ndarray]:
    """A column's distinct cells in a standard spelling, and each trial's position among them."""
    cells = table.text(name)
    places = {cell: k for k, cell in enumerate(dict.fromkeys(cells))}
    bare = ("" if is_missing(x) else x.casefold().lstrip("'+").replace("−", "-") for x in places)
    words = [x.removesuffix(",0") for x in bare]
    return words, np.array([places[cell] for cell in cells])


def _choices(
    table: Columns, images: tuple[str, ...], left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, str]:
    """Read the side chosen in each trial, with a note on how the column was understood.

    The column may give a side in one of several codes, or name the chosen image.
    """
    if not (name := next((x for x in ("choice", "choseleft") if x in table), None)):
        raise InputError(
            "It has no column choice, or none in it. It needs subject, left, right and choice."
        )
    (words, rows), heading = _words(table, name), table.headings[name]
    places = {label_key(image): k for k, image in enumerate(images)}
    named = np.array([places.get(label_key(word), -1) for word in words])[rows]
    by_name = (named == right).astype(int) - (named == left)
    unnamed = np.flatnonzero((by_name == 0) & np.array([*map(bool, words)])[rows])
    codes = [_TRUTH, _SIDES, {"1": -1, "2": 1, "": 0}]
    codes = codes if name == "choice" else [{word: -side for word, side in _TRUTH.items()}]
    if code := next((x for x in codes if x.keys() >= {*words}), None):
        sides = np.array([code[word] for word in words])[rows]
        if not len(unnamed) and (sides != by_name).any():
            raise InputError(f"{heading} may give sides or images. Write left and right.")
        for_left, for_right = (
            listing(sorted({x for x in words if code[x] == side})) for side in (-1, 1)
        )
        return sides, f"In the column {heading}, left is {for_left} and right is {for_right}."
    if not len(unnamed):
        return by_name, f"The column {heading} names the chosen image."
    if len(unnamed) < len(rows) / 10:
        word = words[rows[unnamed[0]]]
        raise InputError(f"In trial {unnamed[0] + 1}, the choice {word} is neither of its images.")
    raise InputError(
        f"The column {heading} has {listing(sorted({*words} - {''}), 6)}. A choice is left or "
        "right, L or R, -1 or 1, false or true for right, or the chosen image. For none, leave it "
        "empty."
    )


def _sides(table: Columns, name: str) -> np.ndarray:
    """Read a column of sides as -1, 0 and 1. If the table lacks it, every side is 0."""
    if name not in table:
        return np.zeros(len(table.cells["left"]), int)
    (words, rows), code = _words(table, name), _SIDES | {"0": 0, "both": 0}
    if not code.keys() >= {*words} or {*words} - {"", "0"} == {"1"}:  # that is yes or no
        raise InputError(
            f"The column {table.headings[name]} has {listing(sorted({*words} - {''}), 6)}. It must "
            "give a side: left or -1, right or 1, and 0 or nothing for neither."
        )
    return np.array([code[word] for word in words])[rows]


def _has_pair(table: Columns, name: str) -> bool:
    """Whether the table has a left and a right column of this name. One alone is refused."""
    if (has_left := f"{name}left" in table) != (f"{name}right" in table):
        raise InputError(f"It needs both {name}_left and {name}_right, or neither.")
    return has_left


def _dwell(table: Columns) -> np.ndarray:
    """The right image's share of each trial's dwell time, or NaN if there was none."""
    a, b = headings = [table.headings[f"dwell{side}"] for side in ("left", "right")]
    if len({*map(time_unit, headings)} - {None}) > 1:
        raise InputError(f"{a} and {b} must be in one unit.")
    left, right = times = table.numbers(["dwellleft", "dwellright"])
    if (times < 0).any() or np.isinf(times).any():
        raise InputError(
            "A dwell time is negative or infinite. Leave the cell empty if it is missing."
        )
    return right / np.where(left + right > 0, left + right, np.nan)


def _categories(table: Columns, images: tuple[str, ...], shown: np.ndarray) -> tuple[str, ...]:
    """The category of each image. An image that the trials put into several is refused."""
    names, codes, _ = _coded("category", table.text("categoryleft"), table.text("categoryright"))
    code_of_image = np.empty(len(images), int)
    code_of_image[shown] = codes
    if mixed := np.unique(shown[code_of_image[shown] != codes]).tolist():
        raise InputError(
            f"These images have several categories: {listing(images[k] for k in mixed)}."
        )
    return tuple(names[k] for k in code_of_image)
