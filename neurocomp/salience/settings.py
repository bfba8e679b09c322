"""How maps are computed, and at what scale a model sees an image."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurocomp.errors import InputError
from neurocomp.options.data import VisualField
from neurocomp.options.declaring import declarations
from neurocomp.options.models import MAX_INPUT_SIZE, MapOptions

CONTRAST_WINDOW = 0.1  # degrees
TRAINING_SIDE = 800  # pixels: the long side of OSIE's images
TRAINING_PIXELS_PER_DEGREE = 24  # of OSIE; unconfirmed
CELL = 4  # input pixels to a cell of a learnt map
_STRIDE = 16  # of VGG's last block
_SMALLEST_INPUT = 2 * _STRIDE


@dataclass(frozen=True, kw_only=True)
class MapSettings(MapOptions, VisualField):
    """The options of maps, with the size of the images where that is known."""

    contrast_window: Annotated[float, declarations(MapOptions)["contrast_window"].option] = (
        CONTRAST_WINDOW
    )

    def degree(self, size: tuple[int, int]) -> float:
        """The pixels in a degree of an image of `size` (width, height); if unknown, as in OSIE."""
        if self.radius:
            return size[0] / (2 * self.radius)
        return self.pixels_per_degree or TRAINING_PIXELS_PER_DEGREE * max(size) / TRAINING_SIDE

    def input_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """(width, height) as a learnt model sees it: at its training scale, then halved."""
        scale = TRAINING_SIDE / max(size) / 2
        if self.pixels_per_degree:
            scale = TRAINING_PIXELS_PER_DEGREE / self.pixels_per_degree / 2
        if not _SMALLEST_INPUT <= scale * max(size) <= MAX_INPUT_SIZE:
            low, high = 2 * np.array([_SMALLEST_INPUT, MAX_INPUT_SIZE]) / TRAINING_PIXELS_PER_DEGREE
            raise InputError(
                f"At {self.pixels_per_degree} pixels a degree, an image of {size[0]} × {size[1]} "
                f"is outside the {low:.1f}° to {high:.0f}° that the salience models take."
            )
        width, height = (_STRIDE * round(side * scale / _STRIDE) for side in size)
        return max(width, _SMALLEST_INPUT), max(height, _SMALLEST_INPUT)
