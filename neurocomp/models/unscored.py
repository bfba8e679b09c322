"""The layer RDMs of networks and files of features, for commands that have no brain data."""

from dataclasses import dataclass
from typing import Any

from neurocomp.datasets.choosing import stimuli_of
from neurocomp.errors import listing
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.collection import Models
from neurocomp.options.data import Stimuli
from neurocomp.progress import Progress


@dataclass(frozen=True)
class Unscored:
    """Models and their images, in one order. No RDM is computed yet."""

    models: Models
    names: list[str]
    images: Images | None  # None if only files of features were given
    labels: tuple[str, ...]
    notes: list[str]

    @classmethod
    def of(cls, models: Models, stimuli: Stimuli, progress: Progress) -> Unscored:
        """Load the images, if any are needed or named, and match the files' rows with them."""
        images = None
        if models.needs_images or stimuli.images is not None or stimuli.dataset is not None:
            images = stimuli_of(stimuli.images, stimuli.dataset, progress)
        names, blanks = models.read(len(images) if images else None, images)
        aligned, by_position = align(blanks, images)
        labels = images.labels if images else aligned[names[0]].labels or ()
        order = f"Taken to be in the order {listing(labels, 4)}: {listing(by_position, 4)}."
        return cls(models, names, images, labels, [order] if by_position else [])

    @property
    def hashes(self) -> dict[str, str | None]:
        """The hash of the images, for the provenance."""
        return {"images": self.images.digest if self.images else None}

    def compute(self, progress: Progress) -> tuple[list[RDMs], dict[str, Any]]:
        """Each model's layer RDMs, and their provenance."""
        rdms, history = self.models.compute(self.names, self.images, self.labels, progress)
        return [*rdms.values()], history
