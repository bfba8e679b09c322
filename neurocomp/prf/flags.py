"""Why a fitted pRF is not reported whole. This module needs no torch, so reports can import it."""

from enum import IntEnum


class Flag(IntEnum):
    """A higher flag withholds more. Tables have the label, and maps the number."""

    MEASURED = 0
    EXPONENT = 1  # A compressive pRF's σ / √n is measured, but not σ and n apart.
    SIZE = 2  # The centre is measured, but not the size.
    OUTSIDE = 3  # The centre lies outside the mapped field.
    CENTRE = 4  # The voxel responds, but the data do not say where.
    NOISE = 5  # The fit is no better than one to noise.
    NO_DATA = 6  # The voxel is constant or dark, or has missing values.

    @property
    def label(self) -> str:
        """The flag as tables show it, such as "noise"."""
        return self.name.lower()


GOOD_R2 = 0.5  # for the summary and the figure
