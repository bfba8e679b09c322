"""Densities over an image: float32 (H, W), not negative, summing to 1. Row 0 is the top."""

import numpy as np
from PIL import Image


def normalised(values: np.ndarray) -> np.ndarray:
    """Scale a map to sum to 1. A map of zeros, like a blank image's contrast, becomes uniform."""
    total = values.sum(dtype=np.float64)
    if total == 0:
        return np.full(values.shape, 1 / values.size, np.float32)
    return (values / values.dtype.type(total)).astype(np.float32, copy=False)


def resized(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize a float32 map bilinearly to `size`, (width, height), and scale it to sum to 1."""
    return normalised(np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BILINEAR)))
