"""What happened in a run: BIDS events, and confounds such as fMRIPrep's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key
from neurocomp.data.arrays import split_name
from neurocomp.data.columns import columns_of_text, frame_as_text, heading_key
from neurocomp.data.images import SUFFIXES
from neurocomp.data.responses import load_responses
from neurocomp.data.tables import is_missing, read_text
from neurocomp.errors import InputError, about, listing

_CONDITIONS = ("stim_file", "trial_type")
_FMRIPREP = ("trans_[xyz]", "rot_[xyz]", "non_steady_state_outlier*", "motion_outlier*")


@dataclass(frozen=True, eq=False)
class Events:
    onsets: np.ndarray  # seconds from the start of the first volume
    durations: np.ndarray
    conditions: tuple[str, ...]
    n_unnamed: int  # rows without a condition, which are left out


def load_events(source: Any, column: str | None) -> Events:
    """From a file or a DataFrame. `column` names each event's image."""
    is_file = isinstance(source, str | os.PathLike)
    candidates = {heading_key(name): name for name in ([column] if column else _CONDITIONS)}
    with about(source if is_file else "events"):
        text = read_text(split_name(source)[0]) if is_file else frame_as_text(source)
        spellings = dict.fromkeys(["onset", "duration", *candidates], ())
        table = columns_of_text(
            text, spellings, ["onset", "duration", *(candidates if column else [])]
        )
        found = [[*map(_condition, table.text(key))] for key in candidates if key in table]
        found = [labels for labels in found if len(set(labels) - {""}) > 1] or found
        if not found:
            raise InputError("It has no stim_file or trial_type. Name the column by --condition.")
        named = np.array([bool(label) for label in found[0]])
        pairs = {pair for pair in zip(*found, strict=True) if pair[0]}
        if any(len({pair[k] for pair in pairs}) < len(pairs) for k in range(len(found))):
            counts = listing(
                f"{len(set(x))} of {y}" for x, y in zip(found, _CONDITIONS, strict=True)
            )
            raise InputError(f"It has {counts}. Say which names the images, by --condition.")
        onsets, durations = table.numbers(["onset", "duration"])[:, named]
        if not named.any() or not (np.isfinite(onsets) & (durations >= 0)).all():
            raise InputError("Events need a condition, an onset, and a duration of 0 or more.")
    return Events(onsets, durations, tuple(filter(None, found[0])), int(np.sum(~named)))


def spell_alike(runs: Sequence[Events]) -> dict[str, str]:
    """For each condition as it is written, its first spelling in any run."""
    first: dict[str, str] = {}
    return {x: first.setdefault(label_key(x), x) for events in runs for x in events.conditions}


def load_confounds(source: Any, patterns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """(volumes, confounds) and their names. A missing value becomes its column's mean.

    Without `patterns`: fMRIPrep's motion and outlier columns, or else every column.
    """
    table = load_responses(source)
    names = list(table.voxels or map(str, range(1, table.values.shape[1] + 1)))
    if unmatched := [x for x in patterns if not any(fnmatch(name, x) for name in names)]:
        raise InputError(f"No confound matches {listing(unmatched)}. There are {listing(names)}.")
    patterns = patterns or (_FMRIPREP if "trans_x" in names else ["*"])
    chosen = [k for k, name in enumerate(names) if any(fnmatch(name, x) for x in patterns)]
    values = np.ma.masked_invalid(table.values[:, chosen])
    return (values - values.mean(axis=0)).filled(0), [names[k] for k in chosen]


def _condition(cell: str) -> str:
    """An image's file stands for its label."""
    path = PurePosixPath(cell.replace("\\", "/"))
    return "" if is_missing(cell) else path.stem if path.suffix.lower() in SUFFIXES else cell
