"""What an identification starts from: images, and subjects' responses to them, in one order."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neurocomp.labelled.images import Images
from neurocomp.labelled.patterns import Patterns
from neurocomp.labelled.responses import Responses


@dataclass(frozen=True, eq=False)
class Subject:
    """One subject's responses to the images of a `Study`, and the pRFs of their voxels."""

    name: str
    responses: np.ndarray  # (trials, voxels)
    shown: np.ndarray  # (trials,): the number of each trial's image, from 0
    rois: tuple[str, ...]  # the area of each voxel
    prfs: np.ndarray | None = None  # (4, voxels): x, y, σ and R²; None if they must be estimated
    units: str = "voxels"  # what was recorded, such as "neurons"

    def averaged(self) -> Subject:
        """Average the trials of each image, which leaves one row an image in the images' order."""
        means = Patterns(Responses(self.responses, None, None), None, self.shown, []).means()
        return replace(self, responses=means, shown=np.arange(len(means)))

    @cached_property
    def is_centred(self) -> bool:
        """Whether nearly every voxel's mean response is close to 0, as after z-scoring.

        The sign of such a mean is noise.
        """
        values = self.responses[:, np.isfinite(self.responses).all(axis=0)]
        mean, sd = values.mean(axis=0), values.std(axis=0)
        return bool(sd.any() and np.mean(np.abs(mean[sd > 0]) < 0.07 * sd[sd > 0]) > 0.9)


@dataclass(frozen=True, eq=False)
class Study:
    """The images of an experiment, and each subject's responses to them."""

    images: Images
    radius: float  # half an image's width, in degrees where those are known
    subjects: list[Subject]
    n_training: int = 0  # how many of the first images serve only to estimate pRFs
    notes: list[str] = field(default_factory=list)
