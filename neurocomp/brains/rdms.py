"""Subjects' response patterns as RDMs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from neurocomp.brains.trials import trials_of
from neurocomp.errors import InputError, about, listing
from neurocomp.formats.responses.participants import Participant, find_participants
from neurocomp.labelled.alignment import align, is_counting, label_key, positions
from neurocomp.labelled.images import Images, natural_key
from neurocomp.labelled.patterns import Patterns
from neurocomp.labelled.rdms import RDMs
from neurocomp.options.data import BrainRDMs
from neurocomp.progress import Progress
from neurocomp.stats.pairs import condense, expand, mean_of_present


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
    rdms, may_lack = dict[str, SubjectRDM](), len(participants) > 1

    def read(participant: Participant) -> SubjectRDM:
        mask = participant.mask()
        patterns = participant.patterns(images, mask.only(roi) if mask and roi else mask, may_lack)
        subject = _rdm(patterns, options.brain_distance)
        if mask and not roi and len(areas := set(mask.rois)) > 1:
            note = f"The mask's areas {listing(sorted(areas), 4)} were pooled; see --roi."
            subject.notes.append(note)
        return subject

    for participant in participants:
        progress("Brain RDMs", len(rdms), len(participants))
        with about(participant.name):
            rdms[participant.name] = _subject_rdm(participant, read, images)
    progress("Brain RDMs", len(rdms), len(participants))
    return _on_all_images(rdms, images)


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


def _on_all_images(rdms: dict[str, SubjectRDM], images: Images | None) -> dict[str, SubjectRDM]:
    """Give a subject missing entries for the images that only other subjects have responses to."""
    labelled = {name: x.rdm.labels for name, x in rdms.items() if x.rdm.labels}
    if not images:  # As in `align`, labels that merely count are names only if others use them.
        in_use = {label_key(x) for row in labelled.values() if not is_counting(row) for x in row}
        labelled = {name: x for name, x in labelled.items() if in_use & {*map(label_key, x)}}
    fullest_first = sorted(labelled.values(), key=len, reverse=True)
    spellings = {label_key(label): label for labels in fullest_first for label in labels}
    if images:
        keys = [*map(label_key, images.labels)]
        positions([*spellings], "the responses", keys, "the images")
        spellings = dict(zip(keys, images.labels, strict=True))
    elif all(len(labels) < len(spellings) for labels in labelled.values()):
        # No subject gives the order of all images, which a model without labels is taken to follow.
        if any([*x] != sorted(x, key=natural_key) for x in labelled.values()):
            return rdms
        spellings = dict(sorted(spellings.items(), key=lambda item: natural_key(item[1])))
    places, completed = {key: k for k, key in enumerate(spellings)}, dict(rdms)
    for name, labels in labelled.items():
        keys, subject = [*map(label_key, labels)], rdms[name]
        # Labels that merely count may be row numbers, which do not say which image is absent.
        if len(keys) == len(places) or (not images and is_counting(keys)):
            continue
        rows, square = [places[key] for key in keys], np.full((len(places),) * 2, np.nan)
        square[np.ix_(rows, rows)] = expand(subject.rdm.values[0])
        rdm = replace(subject.rdm, values=condense(square)[None], labels=(*spellings.values(),))
        absent = listing((spellings[key] for key in spellings if key not in keys), 4)
        note = f"There are no responses to {absent}, which gives missing entries."
        completed[name] = replace(subject, rdm=rdm, notes=[*subject.notes, note])
    return completed


def _subject_rdm(
    participant: Participant, read: Callable[[Participant], SubjectRDM], images: Images | None
) -> SubjectRDM:
    """The mean of the sessions' RDMs, or one RDM of all trials if a session alone gives none."""
    if len(sessions := participant.sessions()) == 1:
        return read(participant)
    with suppress(InputError):  # as when the sessions show different images; other faults recur
        parts = [*map(read, sessions)]
        rdms = align({f"session {k}": x.rdm for k, x in enumerate(parts, 1)}, images)[0].values()
        if len({x.distance for x in rdms}) == 1:
            values = mean_of_present(np.vstack([x.values for x in rdms]))
            notes = [note for part in parts for note in part.notes]
            return SubjectRDM(
                replace(next(iter(rdms)), values=values[None]),
                [method for part in parts for method in part.methods],
                [f"The RDMs of {len(sessions)} sessions were averaged.", *notes],
            )
    pooled = read(participant)
    return replace(
        pooled, notes=[f"The trials of {len(sessions)} sessions make one RDM.", *pooled.notes]
    )


def _rdm(patterns: Patterns, distance: str | None) -> SubjectRDM:
    trials = trials_of(patterns, distance)
    responses = trials.responses
    if not (is_alive := responses.values.any(axis=0)).all():
        responses = responses.at(np.flatnonzero(is_alive))
    name, n_voxels = trials.distances.name, is_alive.sum()
    n_all = patterns.responses.values.shape[1]
    if n_voxels < 3:
        raise InputError(
            f"Only {n_voxels} of {n_all} voxels have the responses that {name} distances need."
        )
    values = trials.distances(responses.values, responses.noise, patterns.labels)
    notes = [*trials.notes, f"{name} distances over {n_voxels} of {n_all} voxels."]
    rdm = RDMs(values[None], ("1",), patterns.labels, name)
    return SubjectRDM(rdm, trials.distances.methods, notes)
