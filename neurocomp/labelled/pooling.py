"""One person's responses from several files, as one set of trials on one set of voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurocomp.errors import InputError, about
from neurocomp.labelled.alignment import voxel_order
from neurocomp.labelled.images import counting_labels
from neurocomp.labelled.patterns import patterns_of
from neurocomp.labelled.responses import Responses
from neurocomp.labelled.sources import Source
from neurocomp.storage.cache import digest


def with_runs(responses: Responses) -> Responses:
    """Put the session into each trial's run label, so that run 1 of two sessions stays apart.

    If no runs are named, each session becomes one run. Responses of one session are unchanged.
    """
    sessions = responses.descriptors.get("session", ())
    if len(set(sessions)) < 2:
        return responses
    runs = zip(sessions, responses.runs or [""] * len(sessions), strict=True)
    return replace(responses, runs=tuple(f"{session} {run}".strip() for session, run in runs))


def pooled(parts: Mapping[Source, Responses], labels: tuple[str, ...] | None) -> Responses:
    """Stack one person's responses from several sources, on the voxels that all of them have.

    Runs of different sources get different labels. `labels` are those of the images, and are needed
    for a source that does not name its rows.
    """
    if len(parts) == 1:
        return next(iter(parts.values()))
    trials, seen = {}, dict[str, Source]()
    for source, part in parts.items():
        if source.path and (first := seen.setdefault(digest(part.values), source)) is not source:
            raise InputError(f"{first.name} and {source.name} are identical. Give one of them.")
        with about(source.name):
            trials[source.name] = _with_images(part, labels)
    sessions = tuple(
        session
        for source, part in zip(parts, trials.values(), strict=True)
        for session in part.descriptors.get("session")
        or [source.identity.session or ""] * len(part.values)
    )
    stacked = _stacked(_on_common_voxels([*trials.values()], [*trials]))
    return replace(stacked, descriptors={"session": sessions})


def _stacked(tables: Sequence[Responses]) -> Responses:
    """Stack the trials of responses on the same voxels. Betas by run are kept if all have them."""
    by_run = [table.by_run for table in tables if table.by_run]
    noise = [table.noise for table in tables if table.noise is not None]
    runs = [
        f"{k} {run}".strip()
        for k, table in enumerate(tables, 1)
        for run in table.runs or [""] * len(table.values)
    ]
    return Responses(
        np.vstack([table.values for table in tables]),
        tuple(image for table in tables for image in table.images or ()),
        tables[0].voxels,
        runs=tuple(runs),
        place=tables[0].place,
        by_run=_stacked(by_run) if len(by_run) == len(tables) else None,
        noise=np.vstack(noise) if noise else None,
    )


def _with_images(part: Responses, labels: tuple[str, ...] | None) -> Responses:
    """The responses with a row a trial, and with each row labelled by its image."""
    if part.oriented and part.images:
        return part
    patterns = patterns_of(part, labels)
    names = patterns.labels or counting_labels(len(patterns.shown))
    return replace(patterns.responses, images=tuple(names[k] for k in patterns.shown))


def _on_common_voxels(tables: Sequence[Responses], names: Sequence[str]) -> list[Responses]:
    """Give all responses the same columns, matched by place, else by label, else by position."""
    first = tables[0]
    if place := first.place:
        for name, table in zip(names, tables, strict=True):
            if not table.place:
                raise InputError(f"{names[0]} has a place in the brain, and {name} has none.")
            place = place[place.shared(table.place, (names[0], name))[0]]
        return [x.at(x.place.shared(place, ("", ""))[0]) for x in tables if x.place]
    matched = []
    for name, table in zip(names, tables, strict=True):
        if table.place or table.values.shape[1] != first.values.shape[1]:
            raise InputError(
                f"{names[0]} and {name} are of one subject, but differ in their voxels."
            )
        if table.voxels and first.voxels:
            table = table.at(voxel_order(table.voxels, name, first.voxels, names[0]))
        matched.append(table)
    return matched
