"""Trials in which two images compete: from a lab's table, with a row a trial."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key
from neurocomp.data.arrays import split_name
from neurocomp.data.columns import Columns, columns_of_text, frame_as_text
from neurocomp.data.images import natural_key
from neurocomp.data.tables import is_missing, read_text
from neurocomp.errors import InputError, about, listing

MAX_BYTES = 500_000_000
SHORTEST, EARLIEST = 50, 80  # ms: a fixation's duration, and a saccade that was not anticipated

_SIDED = {
    "": ("image", "img", "stimulus", "stim"),
    "dwell": ("dwell", "dwelltime", "time"),
    "category": ("category",),
}
_SPELLINGS = {
    "subject": (
        "subjectindex",
        "subjectid",
        "subj",
        "sub",
        "participant",
        "participantid",
        "observer",
    ),
    "choice": (
        "chosen",
        "response",
        "firstfixation",
        "side",
        "choseright",
        "isright",
        "rightchosen",
    ),
    "choseleft": ("isleft", "leftchosen"),
    "task": ("target", "taskside", "targetside"),
    "familiarity": ("familiar", "familiarside"),
    "block": (),
    "fixationduration": ("fixduration", "firstfixationduration"),
    "latency": ("saccadelatency", "fixationonset"),
} | {
    name + side: tuple({x for word in words for x in (word + side, side + word)} - {name + side})
    for name, words in _SIDED.items()
    for side in ("left", "right")
}
_SIDES = {
    "l": -1,
    "left": -1,
    "-1": -1,
    "r": 1,
    "right": 1,
    "1": 1,
    "0": 0,
    "": 0,
    "neither": 0,
    "both": 0,
}
_TRUTH = {"true": 1, "false": -1, "yes": 1, "no": -1, "1": 1, "0": -1, "": 0}


@dataclass(frozen=True, eq=False, kw_only=True)
class Trials:
    """Arrays have an entry a trial. A side is -1 for left, 1 for right, and 0 for neither."""

    images: tuple[str, ...]
    subjects: tuple[str, ...]
    subject: np.ndarray  # these three are positions in the labels above
    left: np.ndarray
    right: np.ndarray
    choice: np.ndarray  # the side that was fixated first
    task: np.ndarray  # the side of the task's target
    familiarity: np.ndarray  # the side of the image that was seen before, if only one was
    block: np.ndarray | None = None
    dwell: np.ndarray | None = None  # the right image's share of the time on both; may be NaN
    categories: tuple[str, ...] | None = None  # of each image
    notes: list[str] = field(default_factory=list)


def load_trials(source: Any) -> Trials:
    """From a text file or a DataFrame. docs/global-salience.md lists the columns."""
    if hasattr(source, "to_csv"):
        with about("trials"):
            return _from_text(frame_as_text(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError("trials is a file or a DataFrame.")
    with about(path := split_name(source)[0]):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is over {MAX_BYTES / 1e6:.0f} MB.")
        return _from_text(read_text(path))


def usable_fixations(duration: np.ndarray | None, latency: np.ndarray | None) -> np.ndarray:
    """Section 7.2.4: not anticipated, and from 50 ms to 2 SD above the mean duration."""
    usable = np.array(True) if latency is None else latency >= EARLIEST
    if duration is not None and np.isfinite(duration).any():
        longest = np.nanmean(duration) + 2 * np.nanstd(duration)
        usable = usable & (duration >= SHORTEST) & (duration <= longest)
    return usable


def _from_text(text: str) -> Trials:
    table = columns_of_text(text, _SPELLINGS, ["subject", "left", "right"])
    subjects, subject = _coded("subject", table.text("subject"))
    images, shown = _coded("image", table.text("left"), table.text("right"))
    left, right = shown.reshape(2, -1)
    choice, notes = _choices(table, images, left, right)
    if timed := [name for name in ("fixationduration", "latency") if name in table]:
        times = dict(zip(timed, table.numbers(timed), strict=True))
        dropped = (choice != 0) & ~usable_fixations(
            times.get("fixationduration"), times.get("latency")
        )
        if dropped.sum() > np.count_nonzero(choice) / 2:
            raise InputError("Most first fixations are too early or too short. Are times in ms?")
        choice[dropped] = 0
        notes.append(f"The fixation filter removed {dropped.sum():,} first fixations.")
    if table.others:
        notes.append(
            f"These columns were not used: {listing(filter(None, table.others)) or 'one unnamed'}."
        )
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


def _coded(what: str, *columns: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The labels in natural order, each in its first spelling, and each cell's place."""
    cells = [cell for column in columns for cell in column]
    keys = {cell: label_key(cell) for cell in dict.fromkeys(cells)}
    if blank := [cell for cell, key in keys.items() if key in ("", "nan", "n/a", "#n/a")]:
        raise InputError(f"Trial {cells.index(blank[0]) % len(columns[0]) + 1} has no {what}.")
    spelled, folders = dict[str, str](), dict[str, str]()
    for cell, key in keys.items():
        spelled.setdefault(key, cell)
        if (folder := cell.replace("\\", "/").rpartition("/")[0].casefold()) and folders.setdefault(
            key, folder
        ) != folder:
            raise InputError(f"{spelled[key]} and {cell} share a name. Give each {what} its own.")
    places = {key: k for k, key in enumerate(sorted(spelled, key=natural_key))}
    codes = np.array([places[keys[cell]] for cell in cells], np.int32)
    return tuple(spelled[key] for key in places), codes


def _words(table: Columns, name: str) -> tuple[list[str], np.ndarray]:
    """The distinct cells in one spelling, and each trial's place among them."""
    places = {cell: k for k, cell in enumerate(dict.fromkeys(table.text(name)))}
    bare = ("" if is_missing(x) else x.casefold().lstrip("'+").replace("−", "-") for x in places)
    words = [x.removesuffix(".0").removesuffix(",0") for x in bare]
    return words, np.array([places[cell] for cell in table.text(name)])


def _choices(
    table: Columns, images: tuple[str, ...], left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    if not (name := next((x for x in ("choice", "choseleft") if x in table), None)):
        raise InputError("It has no column choice. It needs subject, left, right and choice.")
    words, rows = _words(table, name)
    places = {label_key(image): k for k, image in enumerate(images)}
    named = np.array([places.get(label_key(word), -1) for word in words])[rows]
    sides = (named == right).astype(int) - (named == left)
    if sides.any() and (sides != 0).sum() == np.array([*map(bool, words)])[rows].sum():
        return sides, ["Each choice was read as the name of the chosen image."]
    codes = (
        [_TRUTH, _SIDES, {"1": -1, "2": 1, "0": 0, "": 0}]
        if name == "choice"
        else [{k: -x for k, x in _TRUTH.items()}]
    )
    if not (code := next((x for x in codes if x.keys() >= {*words}), None)):
        raise InputError(
            f"The column {table.headings[name]} has {listing(sorted({*words}), 6)}. A choice is "
            "left or right, L or R, -1 or 1, false or true for right, or the chosen image."
        )
    meant = [listing(sorted({x for x in words if code[x] == side})) or "none" for side in (-1, 1)]
    notes = ["Choices were read as {} for left, and {} for right.".format(*meant)]
    return np.array([code[word] for word in words])[rows], notes * (not {*words} & {"l", "left"})


def _sides(table: Columns, name: str) -> np.ndarray:
    if name not in table:
        return np.zeros(len(table.cells["left"]), int)
    words, rows = _words(table, name)
    if not _SIDES.keys() >= {*words} or len({_SIDES[word] for word in words} - {0}) == 1:
        raise InputError(
            f"The column {table.headings[name]} has {listing(sorted({*words}), 6)}. It must give a "
            "side: left or -1, right or 1, and 0 or nothing for neither."
        )
    return np.array([_SIDES[word] for word in words])[rows]


def _has_pair(table: Columns, name: str) -> bool:
    if (has_left := f"{name}left" in table) != (f"{name}right" in table):
        raise InputError(f"It needs both {name}_left and {name}_right, or neither.")
    return has_left


def _dwell(table: Columns) -> np.ndarray:
    left, right = times = table.numbers(["dwellleft", "dwellright"])
    if (times < 0).any() or np.isinf(times).any():
        raise InputError(
            "A dwell time is negative or infinite. Leave the cell empty if it is missing."
        )
    return right / np.where(left + right > 0, left + right, np.nan)


def _categories(table: Columns, images: tuple[str, ...], shown: np.ndarray) -> tuple[str, ...]:
    names, codes = _coded("category", table.text("categoryleft"), table.text("categoryright"))
    own = np.empty(len(images), int)
    own[shown] = codes
    if mixed := np.unique(shown[own[shown] != codes]).tolist():
        raise InputError(
            f"These images have several categories: {listing(images[k] for k in mixed)}."
        )
    return tuple(names[k] for k in own)
