"""The columns of a table that describe its rows, and hold no measurements."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.tables.cells import is_missing, is_mostly_text
from neurocomp.formats.tables.columns import heading_key, with_time_units
from neurocomp.formats.tables.reading import Table
from neurocomp.grouping import grouped
from neurocomp.labelled.alignment import is_counting, label_key
from neurocomp.labelled.images import natural_key


def _numbered(*keys: str) -> tuple[str, ...]:
    """The spellings of headings such as `run`, `runs`, `run_id` and `Run No.`."""
    ends = ("", "s", "id", "idx", "index", "n", "no", "nr", "num", "number", "name", "label")
    return tuple(key + end for key in keys for end in ends)


DESCRIPTORS = ("subject", "session", "region")
SPELLINGS = {
    "image": (
        *("images", "stimulus", "stimuli", "stimfile", "filename"),
        *("imageid", "imagename", "imagenames", "img", "stim"),
        *("condition", "conditions", "trialtype", "labels"),
    ),
    "run": (*_numbered("run"), "chunks"),
    "subject": _numbered("subject", "subj", "sub", "participant"),
    "session": _numbered("session", "sess", "ses"),
    "region": ("roi", "roiname"),
    "volume": _numbered("volume", "vol"),
    "trial": _numbered("trial"),
}
"""The headings of the columns that label rows, by what they label."""

_ALL_SPELLINGS = SPELLINGS | {
    "voxel": ("voxels", "voxelid", "voxelnames", "vertex"),
    "time": ("tr", "frame", "timestamp", *with_time_units("time")),
}
KINDS = {key: name for name, others in _ALL_SPELLINGS.items() for key in (name, *others)}
"""Maps a `heading_key` to what its column labels: `subj` to "subject", and `tr` to "time"."""

_TIMES = (
    *("onset", "offset", "duration", "rt", "responsetime", "reactiontime", "isi", "iti", "soa"),
    *("onsettime", "stimonset", "stimulusonset", "trialonset", "stimduration"),
)
_COUNTS = (
    *_numbered("block", "repetition", "repeat", "rep", "presentation", "epoch", "event", "scan"),
    *("order", "fold", "split", "day", "task", "category", "correct", "button", "key"),
    *("ntrials", "nrepeats", "nreps", "hemisphere", "hemi"),
)
_INDICES = ("", "index", "idx", "id", "row", "level0")  # pandas heads its index in several ways
_ROLES = {
    **dict.fromkeys([*_TIMES, *with_time_units(*_TIMES)], "timing"),
    **dict.fromkeys(_COUNTS, "count"),
    **dict.fromkeys(_INDICES, "index"),
    **KINDS,
}
# These name the images only in a table that has no other such column.
_IMAGE_LIKE = {
    *_numbered("image", "img", "stimulus", "stim", "condition", "cond", "picture", "item"),
    *("label", "name", "file", "imagefile", "imagepath", "stimulusfile"),
}
_WHOLE = re.compile(r"-?\d+([.,]0*)?|\d\.\d+[eE]\+\d+")


def column_roles(table: Table) -> list[str | None]:
    """Return what each column of a table is for, with None for a column of measurements.

    A role is "image", "voxel", "subject", "session", "region", "run", "trial", "volume" or "time"
    for a column that labels the rows; "index" for row numbers or names; "timing" for onsets and the
    like; and "count" for blocks, repetitions and the like. The values must suit the heading, since
    `SUB` and `RT` also name brain areas, and `block` and `key` name images.
    """
    if not any(table.header):
        return [None] * len(table.header)
    # Numbered headings are voxels', and skipping them saves much time in a wide table.
    keys = [None if x[-1:].isdigit() and x != "level_0" else heading_key(x) for x in table.header]
    roles = [None if key is None else _ROLES.get(key) for key in keys]
    if table.header[0] == "X" and is_counting(table.body[:, 0].tolist()):  # R's row numbers
        roles[0] = "index"
    if "image" not in roles and "voxel" not in roles:
        like = [k for k, key in enumerate(keys) if not roles[k] and key in _IMAGE_LIKE]
        if len(like) == 1 and _suits("index", table.body[:, like[0]]):
            roles[like[0]] = "image"
    return [
        role if role and _suits(role, table.body[:, k]) else None for k, role in enumerate(roles)
    ]


def _suits(role: str, column: np.ndarray) -> bool:
    """Tell whether a column's values fit its role: only times may be fractions, few below 0."""
    if role in ("image", "voxel") or is_mostly_text(column):
        return True
    cells = [cell for cell in column if not is_missing(cell)]
    # Only the first few events can precede the scan, and so have a time below 0.
    is_time = role in ("time", "timing") and sum(x[0] == "-" for x in cells) <= len(cells) / 10
    return is_time or all(map(_WHOLE.fullmatch, cells))


def volume_order(
    numbers: np.ndarray, labels: Mapping[str, Sequence[str]], heading: str
) -> list[int]:
    """Return the positions of a table's rows, in the order of their volume `numbers`, (rows,).

    The numbers count from 0 or 1 through the whole table, or they start again with each subject,
    region, session or run. `labels` maps those names to a label for each row, and such parts follow
    each other in the order of their labels. A gap or a duplicate raises an InputError that names
    the column by its `heading`.
    """
    names = [name for name in ("subject", "region", "session", "run") if name in labels]
    order = np.argsort(numbers).tolist()
    for depth in range(len(names) + 1):
        columns = [labels[name] for name in names[:depth]]
        parts = grouped((tuple(label_key(x[row]) for x in columns), row) for row in order)
        if any(
            all(np.array_equal(numbers[x], np.arange(len(x)) + start) for x in parts.values())
            for start in (0, 1)
        ):
            return [row for rows in _in_sequence(parts, names, heading) for row in rows]
    raise InputError(
        f"Its column {heading} has gaps or duplicates. It must number the rows from 0 or 1, "
        "throughout or within each subject, session or run. Give every volume one row."
    )


def _in_sequence(
    parts: Mapping[tuple[str, ...], list[int]], names: Sequence[str], heading: str
) -> list[list[int]]:
    """The parts in the order of their labels, which have an entry for each of `names`.

    Sessions and runs whose labels have no numbers stay as the table has them, if it has an order.
    """
    for name, labels in zip(names, map(set, zip(*parts, strict=True)), strict=False):
        is_numbered = len(labels) == 1 or all(re.search(r"\d", label) for label in labels)
        if name in ("session", "run") and not is_numbered:
            if any(max(rows) - min(rows) >= len(rows) for rows in parts.values()):
                raise InputError(
                    f"Its column {heading} starts again for {listing(sorted(labels))}, whose order "
                    f"is unknown. Number each {name}, or number the rows throughout."
                )
            return sorted(parts.values(), key=min)
    return [parts[key] for key in sorted(parts, key=lambda key: [*map(natural_key, key)])]
