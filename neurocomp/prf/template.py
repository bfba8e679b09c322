"""Typical pRFs of each visual area: sizes from Benson's template, places from magnification."""

import numpy as np

# σ = slope × eccentricity + intercept, in degrees (Benson et al. 2014). LO12 averages LO1 and LO2.
SIZES = {
    "V1": (0.169, 0.022),
    "V2": (0.169, 0.147),
    "V3": (0.264, 0.342),
    "hV4": (0.530, 0.445),
    "LO12": (0.802, 0.410),
    "V3AB": (0.357, 1.002),
}
_E2 = 0.75  # degrees: magnification falls as 1 / (eccentricity + _E2) (Horton & Hoyt 1991)
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def template_prfs(area: str, n: int, extent: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return x, y and σ, each (n,) in degrees, for n typical voxels of a visual area.

    They are spread evenly over the cortex that sees up to `extent` degrees of eccentricity.
    """
    within = np.linspace(0, extent, 1000)
    surface = np.log1p(within / _E2) - within / (within + _E2)  # ∫ e / (e + _E2)² de
    eccentricity = np.interp((np.arange(n) + 0.5) / n, surface / surface[-1], within)
    angle = _GOLDEN_ANGLE * np.arange(n)
    slope, intercept = SIZES[area]
    x, y = eccentricity * np.cos(angle), eccentricity * np.sin(angle)
    return x, y, slope * eccentricity + intercept
