"""The parts of the result of `neurocomp encode`."""

from dataclasses import dataclass, field

import numpy as np

from neurocomp.labelled.grids import Voxels


@dataclass(frozen=True)
class LayerPrediction:
    name: str
    r: float
    r2: float
    n_preferring: int  # the voxels that it predicts best, on training images


@dataclass(frozen=True, kw_only=True)
class Identified:
    """How often a held-out image was picked out from the others of its fold."""

    accuracy: float  # NaN for an area of fewer than 3 voxels
    n_candidates: int  # the images in a fold, on average
    chance: float
    ci: tuple[float, float]
    p: float
    confidence: np.ndarray = field(repr=False)  # for each held-out image: Eq. 8.4
    correlations: np.ndarray = field(repr=False)  # (measured, predicted) in the first fold: Eq. 8.3


@dataclass(frozen=True, kw_only=True)
class AreaScore:
    """One model in one area of one subject. Scores are means over folds and voxels."""

    model: str
    subject: str
    roi: str
    n_voxels: int
    r: float
    ci: tuple[float, float]  # 95%, over images
    p: float  # one-sided, against 0
    q: float  # over the models and areas of this subject
    r2: float
    noise_ceiling: float  # NaN without repeats
    relative_r: float  # r over the ceiling; NaN if that is too low to divide by
    n_significant: int  # voxels with q < 0.05
    layers: list[LayerPrediction]
    identification: Identified
    influences: np.ndarray = field(repr=False)  # of each of the result's `images` on r


@dataclass(frozen=True, kw_only=True)
class GroupScore:
    """One model in one area, as a mean over subjects. Its test is over subjects and images."""

    model: str
    roi: str
    n_subjects: int
    r: float
    ci: tuple[float, float]
    p: float
    q: float


@dataclass(frozen=True, kw_only=True)
class ModelDifference:
    """The r of model a less that of b. With several subjects, it is tested over them too."""

    a: str
    b: str
    roi: str
    n_subjects: int
    difference: float
    ci: tuple[float, float]
    p: float  # two-sided
    q: float


@dataclass(frozen=True, kw_only=True)
class VariancePart:
    """The held-out variance that all of some `models` explain, and no other does."""

    models: tuple[str, ...]
    roi: str
    n_subjects: int
    r2: float
    ci: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class VoxelScores:
    """One model in every voxel of one subject. A voxel that could not be scored has NaN."""

    model: str
    subject: str
    voxels: tuple[str, ...]  # their labels
    rois: tuple[str, ...]
    place: Voxels | None
    r: np.ndarray
    r2: np.ndarray
    p: np.ndarray  # one-sided
    q: np.ndarray  # over these voxels
    noise_ceiling: np.ndarray
    relative_r: np.ndarray  # NaN unless the ceiling is reliably above 0
    layers: tuple[str, ...]
    layer_r: np.ndarray  # (layers, voxels)
    layer_r2: np.ndarray
    best_layer: np.ndarray  # its place in `layers`, or -1
    prfs: np.ndarray  # (3, voxels): x, y and σ in the result's `length_unit`

    def maps(self) -> dict[str, np.ndarray]:
        """The values (voxels,) that can be drawn on a brain, without those that are all NaN."""
        layer = np.where(self.best_layer < 0, np.nan, self.best_layer + 1)
        names = "r", "r2", "q", "noise_ceiling", "relative_r"
        values = {name: getattr(self, name) for name in names} | {"best_layer": layer}
        values |= dict(zip(("x", "y", "sigma"), self.prfs, strict=True))
        return {name: x for name, x in values.items() if np.isfinite(x).any()}
