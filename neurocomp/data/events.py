"""What happened in a run: BIDS events, and confounds such as fMRIPrep's."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key
from neurocomp.data.arrays import split_name
from neurocomp.data.columns import columns_of_text, frame_as_text, heading_key
from neurocomp.data.images import SUFFIXES
from neurocomp.data.response_files import load_responses
from neurocomp.data.tables import is_missing, read_text
from neurocomp.errors import InputError, about, listing

_CONDITIONS = ("stim_file", "trial_type")
_FMRIPREP: tuple[str, ...] = (
    "trans_[xyz]",
    "rot_[xyz]",
    "non_steady_state_outlier*",
    "motion_outlier*",
)
_FMRIPREP += ("[xyz]", "rot[xyz]", "nonsteadystateoutlier*")  # before its release 1.2


@dataclass(frozen=True, eq=False)
class Events:
    onsets: np.ndarray  # seconds from the start of the first volume
    durations: np.ndarray
    conditions: tuple[str, ...]
    n_unnamed: int  # rows without a condition, which are left out


def load_events(source: Any, column: str | None, nuisance: Collection[str]) -> Events:
    """From a file or a DataFrame. `column` names each event's image.

    A row without an image counts only if its trial_type has one of the keys `nuisance`.
    """
    is_file = isinstance(source, str | os.PathLike)
    candidates = [*map(heading_key, [column] if column else _CONDITIONS)]
    with about(source if is_file else "events"):
        text = read_text(split_name(source)[0]) if is_file else frame_as_text(source)
        spellings = dict.fromkeys(["onset", "duration", "trialtype", *candidates], ())
        table = columns_of_text(text, spellings, ["onset", "duration", *candidates * bool(column)])
        labels = _images([table.text(key) for key in candidates if key in table])
        if "trialtype" in table:
            kinds = zip(labels, table.text("trialtype"), strict=True)
            labels = [kind if label_key(kind) in nuisance else label for label, kind in kinds]
        named = np.array([bool(label) for label in labels])
        onsets, durations = table.numbers(["onset", "duration"])[:, named]
        durations[np.isnan(durations) & [label_key(x) in nuisance for x in labels if x]] = 0
        if not named.any() or not (np.isfinite(onsets) & (durations >= 0)).all():
            raise InputError("Events need a condition, an onset, and a duration of 0 or more.")
    return Events(onsets, durations, tuple(filter(None, labels)), int(np.sum(~named)))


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


def load_confounds(source: Any, patterns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """(volumes, confounds) and their names. A missing value becomes its column's mean.

    Without `patterns`: fMRIPrep's motion and outlier columns, or else every column.
    """
    table = load_responses(source)
    names = list(table.voxels or map(str, range(1, table.values.shape[1] + 1)))

    def matching(pattern: str) -> set[int]:
        return {k for k, name in enumerate(names) if fnmatch(name.casefold(), pattern.casefold())}

    if unmatched := [pattern for pattern in patterns if not matching(pattern)]:
        raise InputError(f"No confound matches {listing(unmatched)}. There are {listing(names)}.")
    patterns = patterns or (_FMRIPREP if matching("rot_x") | matching("rotx") else ["*"])
    chosen = sorted(set().union(*map(matching, patterns)))
    values = np.ma.masked_invalid(table.values[:, chosen])
    return (values - values.mean(axis=0)).filled(0), [names[k] for k in chosen]


def _images(columns: list[tuple[str, ...]]) -> list[str]:
    """The first column that varies, unless the other groups the events differently."""
    found = [["" if is_missing(cell) else cell for cell in column] for column in columns]
    if not (found := [x for x in found if len(set(x) - {""}) > 1] or found):
        raise InputError("It has no stim_file or trial_type. Name the column by --condition.")
    pairs = {pair for pair in zip(*found, strict=True) if pair[0]}
    if any(len({pair[k] for pair in pairs}) < len(pairs) for k in range(len(found))):
        counts = listing(f"{len(set(x))} of {y}" for x, y in zip(found, _CONDITIONS, strict=True))
        raise InputError(f"It has {counts}. Say which names the images, by --condition.")
    return found[0]
