"""BOLD runs, from brain images or from arrays (time, voxels), on one set of voxels."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, listing, require_positive
from neurocomp.formats.arrays.reading import split_name
from neurocomp.formats.bold.sidecars import read_timing
from neurocomp.formats.responses.reading import load_responses
from neurocomp.formats.scans.masks import Mask
from neurocomp.formats.scans.reading import common_voxels, find_scans, open_scans
from neurocomp.labelled.alignment import voxel_order
from neurocomp.labelled.bold import Bold, scale_bold
from neurocomp.labelled.grids import Voxels
from neurocomp.labelled.responses import Responses

MAX_VOXELS = 5_000_000
_USUAL_TR = (0.05, 20)  # seconds
_LATEST_START = 60  # seconds


@dataclass(frozen=True, eq=False)
class Run:
    """One BOLD run with its timing. Its values are read only when `read` is called."""

    name: str
    n_volumes: int
    load: Callable[[], np.ndarray]  # It returns float32 (volumes, voxels), as they were stored.
    start_time: float = 0  # The first volume counts as taken this many seconds after its onset.
    onsets: np.ndarray | None = None  # BIDS's VolumeTiming may list these, (volumes,) in seconds.
    path: Path | None = None  # A brain image has one. For a surface, it is the first hemisphere's.

    def start(self, start_time: float | None = None) -> float:
        """Return the time in seconds at which the first volume counts as taken.

        That is `start_time` if the user gave one, and otherwise the run's own.
        """
        start = self.start_time if start_time is None else start_time
        if not abs(start) < _LATEST_START:
            name = f"The StartTime of {self.name}" if start_time is None else "start_time"
            raise InputError(f"{name} is seconds, and less than a minute, not {start}.")
        return start

    def times(self, tr: float, start_time: float | None = None) -> np.ndarray:
        """Return the time at which each volume counts as taken, as (volumes,) in seconds.

        The first is at `start(start_time)`. The others follow every `tr` seconds, or at the steps
        of the run's VolumeTiming if it has one.
        """
        start = self.start(start_time)
        if self.onsets is None:
            return start + tr * np.arange(self.n_volumes)
        if self.onsets[0] != 0 and start_time is None:
            raise InputError(
                f"Its VolumeTiming begins at {self.onsets[0]:g} s, so events may be timed from 0 "
                "or from then. Give --start-time: 0 if they count from the first volume, as BIDS "
                f"asks, or {self.onsets[0]:g} if they share the clock of VolumeTiming."
            )
        return start + self.onsets - self.onsets[0]

    def read(self) -> Bold:
        """Read the run as (volumes, voxels) in percent of each voxel's mean. See `scale_bold`."""
        return scale_bold(self.load())


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs that have the same voxels and the same repetition time."""

    runs: list[Run]
    tr: float  # seconds
    voxels: tuple[str, ...] | None  # Tables label their voxels, and brain images do not.
    place: Voxels | None  # For brain images, this says where in their grid the voxels lie.
    n_voxels: int
    notes: list[str]  # These sentences tell the user which timing was used.


def load_runs(
    sources: Sequence[Any], tr: float | None, mask: Mask | None, uneven: bool = False
) -> Runs:
    """Open runs from brain images or arrays (volumes, voxels), and check that they agree.

    `tr` is the repetition time in seconds, or None to take it from the files. Only the voxels in
    `mask` are kept. Volumes at uneven times, as in sparse sampling, are refused unless `uneven`
    allows them.
    """
    require_positive(tr=tr)
    scan_paths = [find_scans(source)[0] for source in sources]
    for source, paths in zip(sources, scan_paths, strict=True):
        if not paths and isinstance(source, str | os.PathLike):
            split_name(source)  # This raises an error that names a missing file.
    if not sources or (any(scan_paths) and not all(scan_paths)):
        raise InputError("--bold takes brain images, or else arrays, but not both.")
    if not any(scan_paths):
        return _from_arrays(sources, _checked_tr(tr, {}), mask)
    scans = open_scans([path for paths in scan_paths for path in paths])
    if single := [scan.paths[0] for scan in scans if scan.n_volumes == 1]:
        raise InputError(f"A run is one file of many volumes. {listing(single, 3)} has one.")
    place = common_voxels(scans, mask.place if mask else None, "the mask")
    if len(place.index) > MAX_VOXELS:
        raise InputError(f"There are over {MAX_VOXELS:,} voxels. Give a --mask.")
    timings = {scan: read_timing(scan) for scan in scans}
    stated = {scan.name: timing.tr for scan, timing in timings.items() if timing.tr}
    steps = {
        scan.name: float(np.diff(timing.onsets).mean())
        for scan, timing in timings.items()
        if timing.onsets is not None and not timing.tr
    }
    if steps and (tr or not uneven):
        reason = "Leave out --tr." if uneven else "pRFs can be fitted only to a steady TR."
        raise InputError(f"By its VolumeTiming, {listing(steps, 3)} has uneven steps. {reason}")
    if steps and not stated:  # The TR that is reported is then the mean step.
        stated = {listing(steps, 3): float(np.mean([*steps.values()]))}
    seconds, notes = _checked_tr(tr, stated), []
    if others := {step for step in stated.values() if abs(step - seconds) > 1e-3}:
        notes.append(f"--tr {seconds:g} was used, though the files state {listing(others)} s.")
    if steps:
        notes.append(f"The volumes of {listing(steps, 3)} came at the times of its VolumeTiming.")
    runs = []
    for scan, timing in timings.items():
        load, onsets = partial(scan.read, place.index), None if tr else timing.onsets
        runs.append(Run(scan.name, scan.n_volumes, load, timing.start_time, onsets, scan.paths[0]))
    return Runs(runs, seconds, None, place, len(place.index), notes)


def _from_arrays(sources: Sequence[Any], tr: float, mask: Mask | None) -> Runs:
    if mask:
        raise InputError("--mask goes with brain images. Leave unwanted voxels out of an array.")
    tables, runs = [_labelled_by_place(load_responses(source)) for source in sources], []
    first = tables[0]
    for k, (source, table) in enumerate(zip(sources, tables, strict=True), 1):
        name = Path(source).name if isinstance(source, str | os.PathLike) else f"run {k}"
        values = table.values.astype(np.float32, copy=False)
        if values.shape[1] != first.values.shape[1]:
            shapes = listing(x.values.shape for x in tables)
            raise InputError(f"Runs are (time, voxels), with the same voxels, not {shapes}.")
        if table.voxels and first.voxels and table.voxels != first.voxels:
            values = values[:, voxel_order(table.voxels, name, first.voxels, "the first run")]
        runs.append(Run(name, len(values), values.copy))
    return Runs(runs, tr, first.voxels, None, first.values.shape[1], [])


def _labelled_by_place(table: Responses) -> Responses:
    """The voxels of an array (X, Y, Z, time) are labelled i_j_k, so they keep their place."""
    return replace(table, voxels=table.place.labels()) if table.place else table


def _checked_tr(given: float | None, stated: dict[str, float]) -> float:
    """Return the TR in seconds that the user gave, or else the one that all the files state."""
    if given is None and not stated:
        raise InputError("The repetition time is not stated in the files. Give --tr SECONDS.")
    if given is None and np.ptp([*stated.values()]) > 1e-3:
        each = listing(f"{seconds:g} s in {name}" for name, seconds in stated.items())
        raise InputError(f"The repetition times differ: {each}.")
    tr = given or next(iter(stated.values()))
    if not _USUAL_TR[0] <= tr <= _USUAL_TR[1]:
        raise InputError(f"A repetition time of {tr:g} s cannot be. Give --tr in seconds.")
    return tr
