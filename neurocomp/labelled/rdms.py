"""Labelled RDMs, and the check that an array really holds some."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.labelled.images import MAX_IMAGES
from neurocomp.stats.pairs import condense, expand, n_items, pairs_among


@dataclass(frozen=True, eq=False)
class RDMs:
    """A stack of representational dissimilarity matrices (RDMs) of the same images.

    Each RDM, such as one subject's or one layer's, holds a dissimilarity for each pair of images.
    """

    values: np.ndarray  # float64 (RDMs, pairs): the upper triangle, row by row; NaN is missing
    names: tuple[str, ...]  # the name of each RDM
    labels: tuple[str, ...] | None = None  # the label of each image, if they are known
    distance: str | None = None  # the name of the measure, such as "correlation", if it is known
    # Each RDM's "subject", "session", "run", "region" and "time", as far as its file states them.
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    was_sorted: bool = False  # whether its file suggests that the images were sorted after the fact

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or len(self.values) != len(self.names):
            raise InputError(f"{len(self.names)} names do not fit RDMs {self.values.shape}.")
        if not 3 <= self.n_images <= MAX_IMAGES:
            raise InputError(
                f"{self.values.shape[1]:,} entries are not the pairs of 3 to {MAX_IMAGES:,} images."
            )
        if self.labels is not None and len(self.labels) != self.n_images:
            raise InputError(f"{len(self.labels)} labels do not fit {self.n_images} images.")
        is_broken = np.isinf(self.values).any(axis=1) | np.isnan(self.values).all(axis=1)
        if (broken := np.flatnonzero(is_broken)).size:
            raise InputError(
                f"RDM {listing(self.names[k] for k in broken)} has infinite entries, or only "
                "missing ones. Leave out the images or subjects concerned."
            )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def n_images(self) -> int:
        """The number of images whose pairs the RDMs hold."""
        return n_items(self.values.shape[1]) or 0

    def square(self) -> np.ndarray:
        """The RDMs as symmetric matrices, (RDMs, images, images)."""
        return expand(self.values)

    def select(self, rows: Sequence[int]) -> RDMs:
        """The RDMs at these positions in the stack, in the order given."""
        return replace(
            self,
            values=self.values[list(rows)],
            names=tuple(self.names[k] for k in rows),
            descriptors={key: tuple(x[k] for k in rows) for key, x in self.descriptors.items()},
        )

    def subset(self, images: Sequence[int]) -> RDMs:
        """The same RDMs for only the images at these positions, in the order given."""
        pairs = pairs_among(images, self.n_images)
        labels = self.labels and tuple(self.labels[k] for k in images)
        return replace(self, values=self.values[:, pairs], labels=labels)


def condensed_rdms(array: np.ndarray, n_images: int | None = None) -> np.ndarray:
    """Turn an array of RDMs in any usual layout into float64 (RDMs, pairs).

    Each RDM may be a square matrix, or condensed into a vector of pairs. Several may be stacked on
    the first axis or the last. `n_images`, if it is known, settles which axis of condensed RDMs
    holds the pairs.
    """
    require_rdm_shape(array.shape)
    if array.dtype.kind not in "biuf":
        raise InputError(f"Values of type {array.dtype} are not dissimilarities.")
    rdms = np.atleast_2d(array.squeeze())
    if rdms.ndim == 2 and rdms.shape[0] != rdms.shape[1]:
        fits = [layout for layout in (rdms, rdms.T) if (n_items(layout.shape[1]) or 0) >= 3]
        expected = [layout for layout in fits if n_items(layout.shape[1]) == n_images]
        # Unless the images say otherwise, RDMs have more entries than there are RDMs.
        if chosen := expected or [layout for layout in fits if layout.shape[1] > layout.shape[0]]:
            return np.array(chosen[0], dtype=np.float64, order="C")
    elif rdms.ndim <= 3:
        rdms = rdms[None] if rdms.ndim == 2 else rdms
        stacks = [
            layout
            for layout in (rdms, np.moveaxis(rdms, -1, 0))
            if layout.shape[1] == layout.shape[2] >= 3
        ]
        if len(stacks) == 2 and not _mirrored(*_triangles(rdms[0])):  # as many RDMs as images
            del stacks[0]
        if stacks:
            return np.array([_entries(square) for square in stacks[0]])
    raise InputError(
        f"Shape {array.shape} is not that of RDMs of 3 to {MAX_IMAGES:,} images: (images, images) "
        "or (pairs,), with subjects or layers on one more axis, first or last."
    )


def require_rdm_shape(shape: tuple[int, ...]) -> None:
    """Refuse an array whose shape shows it to hold square or condensed RDMs of too many images."""
    for length in shape:
        n_images = length if shape.count(length) > 1 else n_items(length) or 0
        if n_images > MAX_IMAGES:
            raise InputError(
                f"Shape {shape} is that of RDMs of {n_images:,} images. "
                f"The limit is {MAX_IMAGES:,} images."
            )


def _triangles(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper and the lower triangle of a matrix, each (pairs,), in the same order of pairs."""
    return condense(square).astype(np.float64), condense(square.T).astype(np.float64)


def _mirrored(upper: np.ndarray, lower: np.ndarray) -> bool:
    """Whether two triangles are equal to within 0.01% of the largest entry."""
    scale = np.abs(upper[np.isfinite(upper)]).max(initial=0)
    return np.allclose(upper, lower, rtol=0, atol=1e-4 * scale, equal_nan=True)


def _entries(square: np.ndarray) -> np.ndarray:
    """The condensed form of a symmetric matrix, or of one with only one triangle filled."""
    upper, lower = _triangles(square)
    if _mirrored(upper, lower) or not np.nan_to_num(lower).any():
        entries = upper
    elif not np.nan_to_num(upper).any():
        entries = lower
    else:
        raise InputError(f"A matrix of shape {square.shape} is not symmetric, so it is no RDM.")
    diagonal = np.nan_to_num(square.diagonal().astype(np.float64), posinf=1e30)
    present = entries[np.isfinite(entries)]
    if present.size and diagonal.mean() > max(present.mean() + present.std(), 1e-4 * present.std()):
        raise InputError(
            "A matrix has its largest values on the diagonal, as similarities do. "
            "Give dissimilarities, such as 1 - r."
        )
    return entries
