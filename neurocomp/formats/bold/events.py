"""Read what was shown in a run, and when, from a table of events as BIDS defines it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.tables.bookkeeping import SPELLINGS
from neurocomp.formats.tables.columns import Columns, heading_key, read_columns, with_time_units
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.images import SUFFIXES

_CONDITIONS = ("stim_file", "trial_type")
_TIMES = ("onset", "duration")
_IDENTITIES = ("subject", "session", "run")


@dataclass(frozen=True, eq=False)
class Events:
    """The events of one run that have a condition, in the order of the table's rows."""

    onsets: np.ndarray  # These are (events,) seconds from the start of the first volume.
    durations: np.ndarray  # These are (events,) seconds, and 0 is an impulse.
    conditions: tuple[str, ...]
    n_unnamed: int  # This many rows had no condition, and were left out.
    n_without_duration: int = 0  # This many events had the duration n/a, and became impulses.


def load_events(source: Any, column: str | None, nuisance: Collection[str]) -> Events:
    """Read the events of one run from a file or a DataFrame, with their times in seconds.

    `column` is the heading of the column that names each event's image. By default, that is
    `stim_file` or `trial_type`. `nuisance` has the `label_key` of each trial type that is modelled
    but is no image, such as a button press. Such an event's condition is its trial type. Any other
    row without an image is baseline, and is left out.
    """
    candidates = [*map(heading_key, [column] if column else _CONDITIONS)]
    spellings = {name: with_time_units(name) for name in _TIMES}
    spellings |= {name: SPELLINGS[name] for name in _IDENTITIES if name not in candidates}
    spellings |= dict.fromkeys(["trialtype", "modulation", *candidates], ())
    with about(source if isinstance(source, str | os.PathLike) else "events"):
        table = read_columns(source, spellings, [*_TIMES, *candidates] if column else _TIMES)
        _require_one_run(table, [name for name in _IDENTITIES if name not in candidates])
        labels = _condition_labels([table.text(key) for key in candidates if key in table])
        if "trialtype" in table:
            kinds = zip(labels, table.text("trialtype"), strict=True)
            labels = tuple(kind if label_key(kind) in nuisance else label for label, kind in kinds)
        named = np.array([bool(label) for label in labels])
        if "modulation" in table and {*compress(table.text("modulation"), named)} - {"", "1"}:
            raise InputError(
                "Its column modulation gives the events amplitudes, but all events of an image "
                "are modelled alike. Delete that column."
            )
        onsets, durations = table.times(_TIMES, "s")
        faulty = named & (~np.isfinite(onsets) | np.isinf(durations) | (durations < 0))
        if faulty.any():
            raise InputError(
                f"Row {faulty.argmax() + 1} needs an onset, and a duration of 0 or more, or n/a."
            )
    is_image = named & [label_key(label) not in nuisance for label in labels]
    return Events(
        onsets[named],
        np.nan_to_num(durations[named]),
        tuple(filter(None, labels)),
        n_unnamed=int(np.sum(~named)),
        n_without_duration=int(np.isnan(durations[is_image]).sum()),
    )


def _require_one_run(table: Columns, names: Sequence[str]) -> None:
    for name in (name for name in names if name in table):
        if len(values := {label_key(x): x for x in table.text(name) if x}) > 1:
            raise InputError(
                f"Its column {table.headings[name]} holds {listing(values.values())}, whose events "
                "would be pooled. Give each run a table of its own."
            )


def spell_alike(runs: Sequence[Events]) -> dict[str, str]:
    """Map each condition, as any run writes it, to one label that all the runs share.

    Conditions such as `Cat` and `cat` take the spelling that came first. An image file's label is
    its stem, so `stimuli/cat.png` becomes `cat`. If two folders hold the same stem, every file's
    label has its folders in front, as in `left_cat`.
    """
    paths = {x: PurePosixPath(x.replace("\\", "/")) for events in runs for x in events.conditions}
    files = {x: path for x, path in paths.items() if path.suffix.lower() in SUFFIXES}
    places = {(str(path.parent).casefold(), label_key(x)) for x, path in files.items()}
    n_parts = 1 if len({key for _, key in places}) == len(places) else 99
    labels = {x: "_".join(path.with_suffix("").parts[-n_parts:]) for x, path in files.items()}
    first: dict[str, str] = {}
    return {x: first.setdefault(label_key(labels.get(x, x)), labels.get(x, x)) for x in paths}


def _condition_labels(columns: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the labels of `stim_file`, or of `trial_type` if only that one varies.

    If both vary and they group the events differently, the user must say which is meant.
    """
    filled = [column for column in columns if any(column)]
    if not filled:
        raise InputError(
            "No event names its condition: stim_file and trial_type are absent, or all n/a. "
            "Fill one in, or name another column by --condition."
        )
    varying = [column for column in filled if len(set(column) - {""}) > 1] or filled[:1]
    pairs = {pair for pair in zip(*varying, strict=True) if pair[0]}
    if any(len({pair[k] for pair in pairs}) < len(pairs) for k in range(len(varying))):
        counts = listing(f"{len(set(x))} of {y}" for x, y in zip(varying, _CONDITIONS, strict=True))
        raise InputError(f"It has {counts}. Say which names the images, by --condition.")
    return varying[0]
