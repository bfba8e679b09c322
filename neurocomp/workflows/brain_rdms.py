"""Subjects' response patterns as RDMs."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from neurocomp.data.alignment import align
from neurocomp.data.images import Images
from neurocomp.data.participants import Participant, find_participants
from neurocomp.data.patterns import Patterns
from neurocomp.data.rdms import RDMs
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.progress import Progress
from neurocomp.rsa.patterns import NOISE_DISTANCES, noise_distances
from neurocomp.stats.distances import DISTANCES, blockwise_distances


def brain_rdms(
    responses: Any,
    conditions: Any,
    mask: Any,
    roi: str | None,
    distance: str,
    images: Images | None,
    progress: Progress,
) -> tuple[dict[str, RDMs], list[str]]:
    """An RDM for each source of responses, by its subject's name, and notes."""
    distance = choose("brain distance", distance, (*DISTANCES, *NOISE_DISTANCES))
    if roi and mask is None:
        raise InputError("With --responses, --roi picks an area of --mask, which is not given.")
    participants = find_participants(responses, conditions, mask)
    rdms, notes = dict[str, RDMs](), []
    for participant in participants:
        progress("Brain RDMs", len(rdms), len(participants))
        with about(participant.name):
            rdms[participant.name], own = _subject_rdm(participant, roi, distance, images)
        notes += [f"{participant.name}: {note}" for note in own]
    progress("Brain RDMs", len(rdms), len(participants))
    return rdms, list(dict.fromkeys(notes))


def _subject_rdm(
    participant: Participant, roi: str | None, distance: str, images: Images | None
) -> tuple[RDMs, list[str]]:
    """The mean of the sessions' RDMs, or one RDM of all trials if a session alone gives none."""
    if len(sessions := participant.sessions()) == 1:
        return _rdm(participant, roi, distance, images)
    try:
        rdms, notes = zip(*(_rdm(x, roi, distance, images) for x in sessions), strict=True)
        aligned = align({f"session {k}": x for k, x in enumerate(rdms, 1)}, images)[0].values()
    except InputError:  # as when the sessions show different images; any other fault recurs
        rdm, own = _rdm(participant, roi, distance, images)
        return rdm, [f"The trials of {len(sessions)} sessions make one RDM.", *own]
    mean = replace(next(iter(aligned)), values=np.mean([x.values for x in aligned], axis=0))
    return mean, [f"The RDMs of {len(sessions)} sessions were averaged.", *chain(*notes)]


def _rdm(
    participant: Participant, roi: str | None, distance: str, images: Images | None
) -> tuple[RDMs, list[str]]:
    mask = participant.mask()
    patterns = participant.patterns(images, mask.only(roi) if mask and roi else mask)
    values, n_voxels = _distances(patterns, distance)
    n_all = patterns.responses.values.shape[1]
    notes = [*patterns.notes, f"{distance} distances over {n_voxels} of {n_all} voxels."]
    if mask and not roi and len(areas := set(mask.rois)) > 1:
        notes.append(f"The mask's areas {listing(sorted(areas), 4)} were pooled; see --roi.")
    return RDMs(values[None], ("1",), patterns.labels, distance), notes


def _distances(patterns: Patterns, distance: str) -> tuple[np.ndarray, int]:
    """(pairs,), and the number of voxels that have what the distance needs."""
    means = patterns.means()
    if distance not in NOISE_DISTANCES:
        x = means[:, np.isfinite(means).all(axis=0) & means.any(axis=0)].astype(float)
        _require_voxels(x)
        labels = patterns.labels or range(1, len(x) + 1)
        return blockwise_distances(lambda *block: x[block], labels, x.shape[1], distance), x.shape[
            1
        ]

    trials, shown = patterns.responses.values.astype(float), patterns.shown
    if len(trials) < 2 * len(means):
        raise InputError(
            f"{distance} needs repeats of the images, as in responses_by_run.h5 of `neurocomp glm`."
        )
    with np.errstate(invalid="ignore"):
        noisy = np.abs(trials - means[shown]).max(axis=0) > 1e-6 * np.abs(means).max(axis=0)
    _require_voxels(trials := trials[:, noisy & np.isfinite(trials).all(axis=0)])
    runs = np.unique(patterns.responses.runs or ["1"] * len(shown), return_inverse=True)[1]
    if distance == "crossnobis":
        if not runs.any():
            raise InputError("crossnobis needs 2 runs or more, named in a column `run`.")
        if len(set(zip(shown, runs, strict=True))) < len(means) * (runs.max() + 1):
            raise InputError(
                "crossnobis needs every image in every run. Merge runs into such sets."
            )
    return noise_distances(trials, shown, runs, distance), trials.shape[1]


def _require_voxels(x: np.ndarray) -> None:
    if x.shape[1] < 3:
        raise InputError(f"Only {x.shape[1]} voxels have usable responses to every image.")
