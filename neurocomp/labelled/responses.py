"""Labelled responses: a row a trial, and a column a voxel."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from neurocomp.errors import InputError
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.conditions import Conditions
from neurocomp.labelled.grids import Voxels
from neurocomp.labelled.identity import Identity

MAX_RESPONSES = 500_000_000  # rows × voxels of one subject


@dataclass(frozen=True, eq=False)
class Responses:
    """One subject's measured responses, with whatever is known of their trials and voxels."""

    values: np.ndarray  # (trials, voxels); it may be the transpose if `oriented` is false
    images: tuple[str, ...] | None  # the label of each trial's image
    voxels: tuple[str, ...] | None  # the label of each voxel
    oriented: bool = True  # whether the source said which axis is which
    runs: tuple[str, ...] | None = None  # the run of each trial
    place: Voxels | None = None  # where the voxels lie in the brain
    # The "subject", "session" and "region" of each trial, as far as the source states them.
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # If `glm` estimated the responses: the betas of each image in each run, on the same voxels.
    by_run: Responses | None = None
    # Float32 (samples, voxels): residuals of the GLM, which give the covariance of the noise.
    noise: np.ndarray | None = None

    def turned(self) -> Responses:
        """Swap rows and columns along with their labels. All other descriptions are dropped."""
        return Responses(self.values.T, self.voxels, self.images, self.oriented)

    def of(self, identity: Identity) -> Responses:
        """Replace the descriptors by the subject and session of `identity`, for every trial."""
        known = {"subject": identity.subject, "session": identity.session}
        descriptors = {name: (text,) * len(self.values) for name, text in known.items() if text}
        return replace(
            self, descriptors=descriptors, by_run=self.by_run and self.by_run.of(identity)
        )

    def at(self, columns: np.ndarray) -> Responses:
        """Keep only the voxels at these column numbers, in the order given."""
        voxels = None if self.place else self.voxels and tuple(self.voxels[k] for k in columns)
        return replace(
            self,
            values=self.values[:, columns],
            voxels=voxels,
            place=self.place and self.place[columns],
            by_run=self.by_run and self.by_run.at(columns),
            noise=None if self.noise is None else self.noise[:, columns],
        )

    def placed(self, place: Voxels) -> Responses:
        """Record that the voxels lie at `place`, which has one entry a column."""
        return replace(self, place=place, by_run=self.by_run and self.by_run.placed(place))

    def described(self, table: Conditions) -> Responses:
        """Label the trials by a table of conditions, and drop the trials that show no image.

        If the orientation is not known, the number of conditions says which axis holds the trials.
        """
        table = table.fitted_to(len(self.values))
        images, runs = table.images, table.runs
        turn = not self.oriented and len(images) != len(self.values)
        if len(images) != len((responses := self.turned() if turn else self).values):
            raise InputError(f"{len(images)} conditions do not fit {len(self.values)} responses.")
        has_image, runs = [bool(image) for image in images], runs or responses.runs
        return replace(
            responses,
            values=responses.values if all(has_image) else responses.values[has_image],
            images=tuple(compress(images, has_image)),
            runs=runs and tuple(compress(runs, has_image)),
            oriented=True,
            by_run=responses._by_run_renamed(images),
            descriptors={
                name: tuple(compress(values, has_image))
                for name, values in (table.descriptors | responses.descriptors).items()
            },
        )

    def _by_run_renamed(self, images: tuple[str, ...]) -> Responses | None:
        """Rename the images of `by_run` to match, when the rows here are renamed to `images`."""
        if not (self.by_run and self.by_run.images and self.images):
            return None
        new_names = dict(zip(map(label_key, self.images), images, strict=True))
        renamed = tuple(new_names[label_key(image)] for image in self.by_run.images)
        return self.by_run.described(Conditions(renamed))
