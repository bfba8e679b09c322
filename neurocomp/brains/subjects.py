"""A user's responses and pRFs, matched voxel by voxel, as one subject of a study."""

from dataclasses import dataclass, replace

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.arrays.volumes import flattening_order, place_of_list
from neurocomp.formats.responses.participants import Participant
from neurocomp.labelled.alignment import is_counting, label_key, label_keys, positions
from neurocomp.labelled.grids import Grid, Order, Voxels
from neurocomp.labelled.images import Images
from neurocomp.labelled.patterns import Patterns, patterns_of
from neurocomp.labelled.prfs import PRFs
from neurocomp.labelled.responses import Responses
from neurocomp.labelled.studies import Subject


@dataclass(frozen=True, eq=False)
class Located:
    """A user's trials, and the voxels of them that lie in the mask and have a pRF."""

    patterns: Patterns
    columns: np.ndarray  # of the voxels, in the responses of `patterns`
    rois: tuple[str, ...]  # the area of each of those voxels
    prfs: np.ndarray | None  # (4, voxels)
    place: Voxels | None
    notes: list[str]  # on what was assumed


def own_subject(
    person: Participant, images: Images, prfs: PRFs | None
) -> tuple[Subject, list[str]]:
    """A user's mean response to each image, with the pRFs, and notes on what was assumed."""
    voxels = located(person, images, prfs)
    patterns = voxels.patterns
    responses = replace(patterns.responses, values=patterns.responses.values[:, voxels.columns])
    means = replace(patterns, responses=responses).means().astype(float)
    return Subject(
        person.name, means, np.arange(len(images)), voxels.rois, voxels.prfs
    ), voxels.notes


def located(
    person: Participant, images: Images, prfs: PRFs | None, may_lack: bool = False
) -> Located:
    """Match a user's responses with the images, and with the pRFs by place or label.

    Without `prfs`, which are then to be estimated, every voxel inside the mask is kept. With
    `may_lack`, the responses need not cover all the images.
    """
    mask = person.mask()
    within, what = (mask.place, "the mask") if mask else (prfs.place if prfs else None, "the pRFs")
    given = person.responses(images, within, what)
    patterns = patterns_of(given, images.labels, may_lack)
    if prfs:
        order = flattening_order(person.parts[0].source.value)
        columns, rows, place, notes = _common_voxels(patterns.responses, prfs, order)
    else:
        columns = rows = np.arange(patterns.responses.values.shape[1])
        place, notes = patterns.responses.place, []
    rois = tuple(prfs.rois[k] for k in rows) if prfs and prfs.rois else None
    if mask:
        if not place:
            other = "Tables have the column roi." if prfs else "Give a table of each area's voxels."
            raise InputError(f"--mask goes with brain images. {other}")
        inside, entries = place.shared(mask.place, ("the responses", "the mask"))
        columns, rows, place = columns[inside], rows[inside], place[inside]
        if mask.names_areas:
            notes += ["The areas are those of the mask, not of the pRFs."] if rois else []
            rois = tuple(mask.rois[k] for k in entries)
        elif rois:
            rois = tuple(rois[k] for k in inside)
        notes += mask.notes
    if not rois:
        cause = "The pRFs have no column roi" if prfs else "No --mask names the areas"
        notes.append(f"{cause}, so all voxels count as one area.")
    return Located(
        patterns,
        columns,
        rois or ("all",) * len(rows),
        prfs.values[:, rows] if prfs else None,
        place,
        [*patterns.notes, *(prfs.notes if prfs else ()), *notes],
    )


def _common_voxels(
    responses: Responses, prfs: PRFs, order: Order | None
) -> tuple[np.ndarray, np.ndarray, Voxels | None, list[str]]:
    """Their columns in the responses and in the pRFs, their place if that is known, and notes."""
    n_voxels, n_fits = responses.values.shape[1], prfs.values.shape[1]
    of_responses, of_prfs = responses.place, prfs.place
    labels = prfs.voxels or _labels_among(prfs.other_columns, responses.voxels)
    if known := of_responses or of_prfs:
        orders = order, prfs.order
        of_responses = of_responses or _place_in(
            known.grid, responses.voxels, n_voxels, orders, "the responses"
        )
        of_prfs = of_prfs or _place_in(known.grid, labels, n_fits, orders, "the pRFs")
        columns, rows = of_responses.shared(of_prfs, ("the responses", "the pRFs"))
        return columns, rows, of_responses[columns], []

    columns = np.arange(n_voxels)
    if responses.voxels and labels:
        wanted = label_keys(responses.voxels, "the responses", "voxel")
        keys = label_keys(labels, "the pRFs", "voxel")
        rows = np.array(positions(keys, "the pRF table", wanted, "the responses", "voxel"))
        if n_fits > n_voxels and wanted[0].isdigit() and is_counting(wanted):
            raise InputError(
                f"The responses' voxels are just numbered, {wanted[0]} to {wanted[-1]}, and there "
                f"are {n_fits} pRFs. Name the voxels, or give only their pRFs."
            )
        return (
            columns,
            rows,
            None,
            [f"{n_fits - n_voxels} pRFs have no responses."] if n_fits > n_voxels else [],
        )
    if n_voxels != n_fits:
        raise InputError(f"There are responses of {n_voxels} voxels, but {n_fits} pRFs.")
    note = "For lack of labels, responses and pRFs are taken to have one voxel order."
    return columns, columns, None, [note]


def _place_in(
    grid: Grid,
    labels: tuple[str, ...] | None,
    n_voxels: int,
    orders: tuple[Order | None, Order | None],
    what: str,
) -> Voxels:
    if labels:
        return Voxels.labelled(grid, labels, what)
    return place_of_list(grid, n_voxels, orders, what)


def _labels_among(
    columns: dict[str, tuple[str, ...]], voxels: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """The column, under whatever heading, that names the same voxels."""
    wanted = {*map(label_key, voxels or ())}
    first = next(iter(wanted), None)
    candidates = {
        x for x in columns.values() if first in (keys := {*map(label_key, x)}) and wanted <= keys
    }
    if len(candidates) > 1:
        candidates = {x for x in candidates if not is_counting(x)} or candidates
    if len(candidates) > 1:
        raise InputError("Several columns of the pRFs could name the voxels. Head one `voxel`.")
    unnamed = columns.get("")
    return next(iter(candidates), unnamed if unnamed and not unnamed[0].isdigit() else None)
