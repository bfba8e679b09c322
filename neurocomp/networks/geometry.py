"""What one pass of a network leaves of its layers: enough for their raw and their centred RDMs."""

from dataclasses import dataclass

import numpy as np

from neurocomp.data.rdms import RDMs
from neurocomp.errors import about
from neurocomp.stats.centering import centered_distances
from neurocomp.stats.distances import require_defined


@dataclass(frozen=True, eq=False)
class Geometry:
    """The distances between each layer's raw patterns, and the lengths of those patterns."""

    distances: np.ndarray  # (layers, pairs)
    lengths: np.ndarray  # (layers, images); 0 for a constant pattern, which has no raw distance
    layers: tuple[str, ...]
    images: tuple[str, ...]
    distance: str

    @property
    def has_raw_distances(self) -> bool:
        return bool(self.lengths.all())

    def require_raw_distances(self) -> None:
        labels = [f"image {label}" for label in self.images]
        for layer, lengths in zip(self.layers, self.lengths, strict=True):
            with about(f"layer {layer}"):
                require_defined(lengths > 0, labels, self.distance)

    def rdms(self, center: str) -> RDMs:
        """One RDM a layer. With `center="units"`, each unit's mean over images is removed first."""
        values = self.distances
        if center == "units" and self.distance != "euclidean":
            values = np.empty_like(self.distances)
            for k, lengths in enumerate(self.lengths):
                values[k] = centered_distances(self.distances[k], lengths)
        return RDMs(values, self.layers, self.images, self.distance)
