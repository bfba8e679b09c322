"""Densities over an image: float32 (H, W), not negative, summing to 1. Row 0 is the top."""

import numpy as np
from PIL import Image


def normalised(values: np.ndarray) -> np.ndarray:
    """A map as a density. One of zeros, such as a blank image's contrast, becomes uniform."""
    total = values.sum(dtype=np.float64)
    if total == 0:
        return np.full(values.shape, 1 / values.size, np.float32)
    return (values / values.dtype.type(total)).astype(np.float32, copy=False)


def resized(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A float32 map as a density of `size` (width, height), by bilinear interpolation."""
    return normalised(np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BILINEAR)))
