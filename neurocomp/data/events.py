"""What happened in a run: BIDS events, and confounds such as fMRIPrep's."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key
from neurocomp.data.arrays import is_table_file, split_name
from neurocomp.data.bookkeeping import SPELLINGS, column_roles
from neurocomp.data.columns import Columns, heading_key, read_columns, with_time_units
from neurocomp.data.images import SUFFIXES
from neurocomp.data.response_files import load_responses
from neurocomp.data.response_tables import numbers_of, with_header
from neurocomp.data.tables import is_frame, read_table
from neurocomp.errors import InputError, about, listing

_CONDITIONS = ("stim_file", "trial_type")
_TIMES = ("onset", "duration")
_IDENTITIES = ("subject", "session", "run")
_NO_CONFOUNDS = (*_IDENTITIES, "index", "image", "volume", "time")
# Before its release 1.2, fMRIPrep called the translations X, Y and Z.
_FMRIPREP = ("trans_[xyz]", "[xyz]", "rot_[xyz]", "non_steady_state_outlier*", "motion_outlier*")
# fMRIPrep writes a column for each outlier, so a run may rightly have none of these.
_OUTLIERS = ("motion_outlier", "non_steady_state_outlier")


@dataclass(frozen=True, eq=False)
class Events:
    onsets: np.ndarray  # seconds from the start of the first volume
    durations: np.ndarray  # seconds; 0 is an impulse
    conditions: tuple[str, ...]
    n_unnamed: int  # rows without a condition, which are left out
    n_without_duration: int = 0  # events whose duration is n/a, which have become impulses


def load_events(source: Any, column: str | None, nuisance: Collection[str]) -> Events:
    """The events of one run, from a file or a DataFrame. `column` names each event's image.

    A row without an image counts only if its trial_type has one of the keys `nuisance`.
    """
    candidates = [*map(heading_key, [column] if column else _CONDITIONS)]
    spellings = {name: with_time_units(name) for name in _TIMES}
    spellings |= {name: SPELLINGS[name] for name in _IDENTITIES if name not in candidates}
    spellings |= dict.fromkeys(["trialtype", "modulation", *candidates], ())
    with about(source if isinstance(source, str | os.PathLike) else "events"):
        table = read_columns(source, spellings, [*_TIMES, *candidates] if column else _TIMES)
        _require_one_run(table, [name for name in _IDENTITIES if name not in candidates])
        labels = _images([table.text(key) for key in candidates if key in table])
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
    """For each condition as it is written, its label as it was first spelt.

    A file's label is its stem, with its folders in front if stems alone would not tell all apart.
    """
    paths = {x: PurePosixPath(x.replace("\\", "/")) for events in runs for x in events.conditions}
    files = {x: path for x, path in paths.items() if path.suffix.lower() in SUFFIXES}
    places = {(str(path.parent).casefold(), label_key(x)) for x, path in files.items()}
    n_parts = 1 if len({key for _, key in places}) == len(places) else 99
    labels = {x: "_".join(path.with_suffix("").parts[-n_parts:]) for x, path in files.items()}
    first: dict[str, str] = {}
    return {x: first.setdefault(label_key(labels.get(x, x)), labels.get(x, x)) for x in paths}


def load_confounds(
    source: Any, patterns: Sequence[str], n_volumes: int | None = None
) -> tuple[np.ndarray, list[str]]:
    """(volumes, confounds) and their names. A missing value becomes its column's mean.

    Without `patterns`: fMRIPrep's motion and outlier columns, or else every column but those that
    only label the rows. Empty rows are missing values if they make up the run's `n_volumes`.
    """
    is_path = isinstance(source, str | os.PathLike)
    if is_frame(source) or (is_path and is_table_file(split_name(source)[0])):
        with about(source if is_path else "confounds"):
            table = with_header(read_table(source)).without_empty_rows(n_volumes)
            columns = [k for k, role in enumerate(column_roles(table)) if role not in _NO_CONFOUNDS]
            names = [table.header[k] or str(k + 1) for k in columns]
            chosen = _choose_confounds(names, patterns)
            if patterns and not chosen:  # Only outliers were asked for, and this run has none.
                return np.empty((len(table.body), 0)), []
            values = numbers_of(table, [columns[k] for k in chosen])
    else:
        array = load_responses(source)
        names = list(array.voxels or map(str, range(1, array.values.shape[1] + 1)))
        chosen = _choose_confounds(names, patterns)
        values = array.values[:, chosen]
    known = np.ma.masked_invalid(values)
    return (known - known.mean(axis=0)).filled(0), [names[k] for k in chosen]


def _choose_confounds(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    def matching(pattern: str) -> set[int]:
        return {k for k, name in enumerate(names) if fnmatch(_plain(name), _plain(pattern))}

    def picks_outliers(pattern: str) -> bool:
        return any(fnmatch(_plain(f"{name}00"), _plain(pattern)) for name in _OUTLIERS)

    if unmatched := [x for x in patterns if not matching(x) and not picks_outliers(x)]:
        raise InputError(f"No confound matches {listing(unmatched)}. There are {listing(names)}.")
    patterns = patterns or (_FMRIPREP if matching("rot_x") else ["*"])
    return sorted(set().union(*map(matching, patterns)))


def _plain(heading: str) -> str:
    """`Trans X` and `TransX` are both `transx`."""
    return re.sub(r"[\s_]", "", heading.casefold())


def _images(columns: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The first column that varies, unless the other groups the events differently."""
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
