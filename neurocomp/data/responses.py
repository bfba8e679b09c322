"""Labelled responses: a row a trial, and a column a voxel."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from neurocomp.data.alignment import label_key
from neurocomp.data.conditions import Conditions, load_conditions
from neurocomp.data.grids import Voxels
from neurocomp.data.identity import Identity
from neurocomp.errors import InputError

MAX_RESPONSES = 500_000_000  # rows × voxels of one subject


@dataclass(frozen=True, eq=False)
class Responses:
    values: np.ndarray  # (trials, voxels), unless `oriented` is false and it must be turned
    images: tuple[str, ...] | None  # of each trial
    voxels: tuple[str, ...] | None
    oriented: bool = True  # whether the source said which axis is which
    runs: tuple[str, ...] | None = None  # of each trial
    place: Voxels | None = None
    # The "subject", "session" and "region" of each trial, as far as the source states them.
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Of what `glm` returns: the betas of each image in each run, on the same voxels.
    by_run: "Responses | None" = None
    # Float32 (samples, voxels): residuals of the GLM, which give the covariance of the noise.
    noise: np.ndarray | None = None

    def turned(self) -> "Responses":
        """With rows and columns swapped, less what described the rows or the voxels before."""
        return Responses(self.values.T, self.voxels, self.images, self.oriented)

    def of(self, identity: Identity) -> "Responses":
        """With the subject and session that `identity` knows, as the descriptors of every trial."""
        known = {"subject": identity.subject, "session": identity.session}
        descriptors = {name: (text,) * len(self.values) for name, text in known.items() if text}
        return replace(
            self, descriptors=descriptors, by_run=self.by_run and self.by_run.of(identity)
        )

    def at(self, columns: np.ndarray) -> "Responses":
        """The voxels at these column numbers."""
        voxels = None if self.place else self.voxels and tuple(self.voxels[k] for k in columns)
        return replace(
            self,
            values=self.values[:, columns],
            voxels=voxels,
            place=self.place and self.place[columns],
            by_run=self.by_run and self.by_run.at(columns),
            noise=None if self.noise is None else self.noise[:, columns],
        )

    def placed(self, place: Voxels) -> "Responses":
        """The same columns, now known to lie at `place`."""
        return replace(self, place=place, by_run=self.by_run and self.by_run.placed(place))

    def described(self, source: Any) -> "Responses":
        """With the images and runs of a table of conditions, less the rows that it calls n/a."""
        table = source if isinstance(source, Conditions) else load_conditions(source)
        table = table.fitted_to(len(self.values))
        images, runs = table.images, table.runs
        turn = not self.oriented and len(images) != len(self.values)
        if len(images) != len((found := self.turned() if turn else self).values):
            raise InputError(f"{len(images)} conditions do not fit {len(self.values)} responses.")
        named, runs = [bool(image) for image in images], runs or found.runs
        return replace(
            found,
            values=found.values if all(named) else found.values[named],
            images=tuple(compress(images, named)),
            runs=runs and tuple(compress(runs, named)),
            oriented=True,
            by_run=found._by_run_renamed(images),
            descriptors={
                name: tuple(compress(values, named))
                for name, values in (table.descriptors | found.descriptors).items()
            },
        )

    def _by_run_renamed(self, images: tuple[str, ...]) -> "Responses | None":
        """`by_run`, once the rows of these responses are called `images`."""
        if not (self.by_run and self.by_run.images and self.images):
            return None
        new_names = dict(zip(map(label_key, self.images), images, strict=True))
        renamed = tuple(new_names[label_key(image)] for image in self.by_run.images)
        return self.by_run.described(Conditions(renamed))
