"""What an identification starts from: images, and subjects' responses to them, in one order."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neurocomp.data.alignment import is_counting, label_key, label_keys, positions
from neurocomp.data.grids import Grid, Voxels
from neurocomp.data.images import Images
from neurocomp.data.participants import Participant
from neurocomp.data.patterns import Patterns, patterns_of
from neurocomp.data.prfs import PRFs
from neurocomp.data.responses import Responses
from neurocomp.data.volume_arrays import Order, flattening_order, place_of_list
from neurocomp.errors import InputError


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    responses: np.ndarray  # (trials, voxels)
    shown: np.ndarray  # (trials,): the image of each
    rois: tuple[str, ...]  # each voxel's label
    prfs: np.ndarray | None = None  # (4, voxels): x, y, σ and R²; None if they must be estimated
    units: str = "voxels"  # what was recorded, such as "neurons"

    def averaged(self) -> "Subject":
        """With one row an image, in their order: the mean of its trials."""
        means = Patterns(Responses(self.responses, None, None), None, self.shown, []).means()
        return replace(self, responses=means, shown=np.arange(len(means)))

    @cached_property
    def is_centred(self) -> bool:
        """Whether each voxel's mean is as good as 0, as after z-scoring, so its sign is noise."""
        values = self.responses[:, np.isfinite(self.responses).all(axis=0)]
        mean, sd = values.mean(axis=0), values.std(axis=0)
        return bool(sd.any() and np.mean(np.abs(mean[sd > 0]) < 0.07 * sd[sd > 0]) > 0.9)


@dataclass(frozen=True, eq=False)
class Study:
    images: Images
    radius: float  # half an image's width, in degrees where those are known
    subjects: list[Subject]
    n_training: int = 0  # the first images, which serve only to estimate pRFs
    notes: list[str] = field(default_factory=list)


def own_subject(
    person: Participant, images: Images, prfs: PRFs | None
) -> tuple[Subject, list[str]]:
    """A user's responses and pRFs, matched by place or label, and notes on what was assumed.

    Without `prfs`, which are then to be estimated, every voxel inside the mask is kept.
    """
    mask = person.mask()
    within, what = (mask.place, "the mask") if mask else (prfs.place if prfs else None, "the pRFs")
    given = person.responses(images, within, what)
    patterns = patterns_of(given, images.labels, len(images))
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
        columns, rows = columns[inside], rows[inside]
        if mask.names_areas:
            notes += ["The areas are those of the mask, not of the pRFs."] * bool(rois)
            rois = tuple(mask.rois[k] for k in entries)
        elif rois:
            rois = tuple(rois[k] for k in inside)
        notes += mask.notes
    if not rois:
        cause = "The pRFs have no column roi" if prfs else "No --mask names the areas"
        notes.append(f"{cause}, so all voxels count as one area.")
    values = replace(
        patterns, responses=replace(given, values=patterns.responses.values[:, columns])
    )
    subject = Subject(
        person.name,
        values.means().astype(float),
        np.arange(len(images)),
        rois or ("all",) * len(rows),
        prfs.values[:, rows] if prfs else None,
    )
    return subject, [*patterns.notes, *(prfs.notes if prfs else ()), *notes]


def _common_voxels(
    responses: Responses, prfs: PRFs, order: Order | None
) -> tuple[np.ndarray, np.ndarray, Voxels | None, list[str]]:
    """Their columns in the responses and in the pRFs, their place if that is known, and notes."""
    n_voxels, n_fits = responses.values.shape[1], prfs.values.shape[1]
    own, theirs = responses.place, prfs.place
    labels = prfs.voxels or _labels_among(prfs.other_columns, responses.voxels)
    if known := own or theirs:
        orders = order, prfs.order
        own = own or _place_in(known.grid, responses.voxels, n_voxels, orders, "the responses")
        theirs = theirs or _place_in(known.grid, labels, n_fits, orders, "the pRFs")
        columns, rows = own.shared(theirs, ("the responses", "the pRFs"))
        return columns, rows, own[columns], []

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
            [f"{n_fits - n_voxels} pRFs have no responses."] * (n_fits > n_voxels),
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
    found = {
        x for x in columns.values() if first in (keys := {*map(label_key, x)}) and wanted <= keys
    }
    if len(found) > 1:
        found = {x for x in found if not is_counting(x)} or found
    if len(found) > 1:
        raise InputError("Several columns of the pRFs could name the voxels. Head one `voxel`.")
    unnamed = columns.get("")
    return next(iter(found), unnamed if unnamed and not unnamed[0].isdigit() else None)
