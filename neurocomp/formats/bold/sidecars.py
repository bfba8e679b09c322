"""When a run's volumes were taken, from its BIDS sidecars or its NIfTI header."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.scans.reading import Scan, nifti_units
from neurocomp.labelled.grids import Volume
from neurocomp.labelled.identity import stem_of

_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}
_JITTER = 0.01  # seconds by which volumes may miss even steps, and still count as regular


@dataclass(frozen=True, eq=False)
class Timing:
    """When the volumes of a run were taken. All times are in seconds."""

    tr: float | None  # It is None if the volumes come at uneven steps, or no file states the step.
    start_time: float  # A volume counts as taken this long after its onset.
    onsets: np.ndarray | None  # These are (volumes,), or None unless `VolumeTiming` lists them.


def read_timing(scan: Scan) -> Timing:
    """Read a scan's timing from its BIDS sidecars, or else its TR from its NIfTI header.

    Volumes that `VolumeTiming` lists at even steps have that step as their TR. `RepetitionTime`
    includes any `DelayTime` of a sparse sequence, so that field is not needed.
    """
    fields = _sidecar_fields(scan)
    start_time, onsets = fields.get("StartTime", 0), fields.get("VolumeTiming")
    if onsets is None:
        return Timing(fields.get("RepetitionTime") or _header_tr(scan), start_time, None)
    if onsets.shape != (scan.n_volumes,) or not np.all(np.diff(onsets) > 0):
        raise InputError(
            f"The VolumeTiming of {scan.name} must rise, with a time for each of its "
            f"{scan.n_volumes} volumes. It has {onsets.size} times."
        )
    even, step = np.linspace(onsets[0], onsets[-1], len(onsets), retstep=True)
    is_regular = np.abs(onsets - even).max() <= _JITTER
    return Timing(round(float(step), 6) if is_regular else None, start_time, onsets)


def _header_tr(scan: Scan) -> float | None:
    """The TR of a NIfTI header that gives its unit of time."""
    image = scan.images[0]
    if isinstance(scan.grid, Volume) and (unit := nifti_units(image)[1]) in _SECONDS:
        return round(float(image.header["pixdim"][4]) * _SECONDS[unit], 6) or None
    return None


def _sidecar_fields(scan: Scan) -> dict[str, Any]:
    """Merge the timing fields of the scan's own sidecar with those that it inherits.

    As in BIDS, a sidecar in the scan's folder or up to three above it applies if every part of its
    name is in the scan's name, and a nearer one overrides it. nilearn has no function for this.
    """
    file, fields = scan.paths[0].absolute(), dict[str, Any]()
    parts = set(stem_of(file).split("_"))
    above = [x for folder in file.parents[:4][::-1] for x in sorted(folder.glob("*_bold.json"))]
    for path in [*above, file.with_name(f"{stem_of(file)}.json")]:
        if set(path.stem.split("_")) <= parts and path.is_file():
            nearer = _read_sidecar(path)
            if "RepetitionTime" in nearer:  # It excludes VolumeTiming, so it overrides that too.
                fields.pop("VolumeTiming", None)
            fields |= nearer
    return fields


def _read_sidecar(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        keys = [key for key in ("RepetitionTime", "StartTime") if key in content]
        fields: dict[str, Any] = {key: float(content[key]) for key in keys}
        if content.get("VolumeTiming"):
            fields["VolumeTiming"] = np.array(content["VolumeTiming"], dtype=float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a valid sidecar ({error}).") from error
    return fields
