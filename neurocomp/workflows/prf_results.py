"""What `neurocomp prf-identify` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.images import Images
from neurocomp.prf.identification import Identification
from neurocomp.prf.selection import Rules
from neurocomp.workflows.result import Result


@dataclass(frozen=True, kw_only=True)
class AreaResult(Identification):
    map: str
    roi: str
    subject: str
    n_voxels: int
    removed: dict[str, int]  # by each rule, in turn
    rsa_tau_a: float

    @property
    def mean_confidence(self) -> float:
        return float(np.mean(self.confidence))


@dataclass(frozen=True, kw_only=True)
class IdentifyResult(Result):
    dataset: str
    simulated: bool
    n_images: int
    chance: float
    normalize: str
    map_scale: str
    maps: tuple[str, ...]
    rois: tuple[str, ...]
    subjects: tuple[str, ...]
    images: tuple[str, ...]  # those identified, in the order of every list and matrix
    rules: Rules
    results: list[AreaResult]
    notes: list[str]
    caveats: list[str]  # on simulated data and substitutes; they go with every table and figure
    provenance: dict[str, Any] = field(repr=False)
    stimuli: Images | None = field(repr=False)  # unless they are the user's own, or too many
    examples: dict[str, dict[str, np.ndarray]] = field(repr=False)  # by image: picture and maps
    thumbnails: list[str] = field(repr=False)  # of `images`, as data URLs
    units: str = "voxels"  # what was recorded, and what `n_voxels` counts
    folds: tuple[int, ...] = ()  # of `images`, from 1, if each was identified within its fold

    @property
    def n_folds(self) -> int:
        return max(self.folds, default=1)

    @property
    def fold_sizes(self) -> str:
        """The number of images among which each was identified, such as "240" or "12 to 13"."""
        sizes = np.bincount(self.folds)[1:] if self.folds else [self.n_images]
        return " to ".join(dict.fromkeys([f"{min(sizes):,}", f"{max(sizes):,}"]))

    @property
    def title(self) -> str:
        if self.units != "voxels":
            return f"{self.dataset}, recording {self.subjects[0]}"
        data, n = "SIMULATED data" if self.simulated else self.dataset, len(self.subjects)
        return f"{data}, {n} subject{'s' * (n > 1)}"

    def select(self, map: str, roi: str) -> list[AreaResult]:
        """Each subject's result."""
        return [row for row in self.results if (row.map, row.roi) == (map, roi)]
