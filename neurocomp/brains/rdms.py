"""Subjects' response patterns as RDMs."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from neurocomp.brains.trials import trials_of
from neurocomp.errors import InputError, about, listing
from neurocomp.formats.responses.participants import Participant, find_participants
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.options.data import BrainRDMs
from neurocomp.progress import Progress
from neurocomp.stats.pairs import mean_of_present


@dataclass(frozen=True)
class SubjectRDM:
    rdm: RDMs
    methods: list[str]  # see `TrialDistances.methods`
    notes: list[str]


def brain_rdms(
    options: BrainRDMs, roi: str | None, images: Images | None, progress: Progress
) -> dict[str, SubjectRDM]:
    """Each subject's RDM, under the subject's name."""
    if roi and options.mask is None:
        raise InputError("With --responses, --roi picks an area of --mask, which is not given.")
    participants = find_participants(options.responses, options.conditions, options.mask)
    rdms = dict[str, SubjectRDM]()
    for participant in participants:
        progress("Brain RDMs", len(rdms), len(participants))
        with about(participant.name):
            rdms[participant.name] = _subject_rdm(participant, roi, options.brain_distance, images)
    progress("Brain RDMs", len(rdms), len(participants))
    return rdms


def notes_on(rdms: dict[str, SubjectRDM]) -> list[str]:
    """Each note once, after the subjects for whom it holds."""
    owners: dict[str, list[str]] = {}
    for name, subject in rdms.items():
        for note in dict.fromkeys(subject.notes):
            owners.setdefault(note, []).append(name)
    return [
        f"{'Every subject' if 1 < len(names) == len(rdms) else listing(names, 4)}: {note}"
        for note, names in owners.items()
    ]


def _subject_rdm(
    participant: Participant, roi: str | None, distance: str | None, images: Images | None
) -> SubjectRDM:
    """The mean of the sessions' RDMs, or one RDM of all trials if a session alone gives none."""
    if len(sessions := participant.sessions()) == 1:
        return _rdm(participant, roi, distance, images)
    with suppress(InputError):  # as when the sessions show different images; other faults recur
        parts = [_rdm(session, roi, distance, images) for session in sessions]
        rdms = align({f"session {k}": x.rdm for k, x in enumerate(parts, 1)}, images)[0].values()
        if len({x.distance for x in rdms}) == 1:
            values = mean_of_present(np.vstack([x.values for x in rdms]))
            notes = [note for part in parts for note in part.notes]
            return SubjectRDM(
                replace(next(iter(rdms)), values=values[None]),
                [method for part in parts for method in part.methods],
                [f"The RDMs of {len(sessions)} sessions were averaged.", *notes],
            )
    pooled = _rdm(participant, roi, distance, images)
    return replace(
        pooled, notes=[f"The trials of {len(sessions)} sessions make one RDM.", *pooled.notes]
    )


def _rdm(
    participant: Participant, roi: str | None, distance: str | None, images: Images | None
) -> SubjectRDM:
    mask = participant.mask()
    patterns = participant.patterns(images, mask.only(roi) if mask and roi else mask)
    trials = trials_of(patterns, distance)
    responses = trials.responses
    if not (is_alive := responses.values.any(axis=0)).all():
        responses = responses.at(np.flatnonzero(is_alive))
    name, n_voxels, n_all = (
        trials.distances.name,
        is_alive.sum(),
        patterns.responses.values.shape[1],
    )
    if n_voxels < 3:
        raise InputError(f"Only {n_voxels} voxels have usable responses in every trial.")
    values = trials.distances(responses.values, responses.noise, patterns.labels)
    notes = [*trials.notes, f"{name} distances over {n_voxels} of {n_all} voxels."]
    if mask and not roi and len(areas := set(mask.rois)) > 1:
        notes.append(f"The mask's areas {listing(sorted(areas), 4)} were pooled; see --roi.")
    rdm = RDMs(values[None], ("1",), patterns.labels, name)
    return SubjectRDM(rdm, trials.distances.methods, notes)
