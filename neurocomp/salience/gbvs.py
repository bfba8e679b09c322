"""Graph-based visual salience (Harel et al. 2007), with its author's default settings."""

from functools import lru_cache

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from neurocomp.stats.kernels import FastMathKernel

GRID = 32  # cells on the long side
LEVELS = (4, 8, 16)  # the factors by which the levels of the pyramid shrink the picture
_REACH = 0.15  # the σ with which the graph's edges fall off, as a share of the grid's mean side
_BLUR = 0.02  # the σ of the last blur, as a share of the grid's long side
_GABOR = 13  # pixels that a Gabor kernel reaches on either side of its centre
_FLAT = 1e-5  # a feature that varies less is rounding error

# `_CONES` takes linear sRGB to Smith and Pokorny's cone responses L, M and S. `_DKL` scales those
# to 1 for white, and gives the opponent channels L + M, L - M and S - (L + M).
_CONES = np.array([[17.88, 43.52, 4.119], [3.456, 27.16, 3.867], [0.02996, 0.1843, 1.467]])
_DKL = np.array([[0.655, 0.345, 0], [1, -1, 0], [-0.655, -0.345, 1]]) @ (
    _CONES / _CONES.sum(axis=1)[:, None]
)


def gbvs(picture: Image.Image) -> np.ndarray:
    """An RGB picture's salience, float32 from 0 to 1, on a grid of 32 cells on its long side."""
    channels = feature_maps(picture)
    return combined([[*map(activation, maps)] for maps in channels])


def feature_maps(picture: Image.Image) -> list[np.ndarray]:
    """A picture's colour, intensity and orientation channels, each (maps, rows, columns).

    A channel stacks its maps from all levels of the pyramid. A grey picture has no colour channel.
    """
    grid = _scaled(picture.size, GRID / max(picture.size))
    colour, intensity, orientation, level = [], [], [], picture
    for factor in LEVELS:
        size = _scaled(picture.size, 1 / factor)
        level = level.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        rgb = np.array(level.split(), np.float32) / 255
        colour.append(_resized(np.tensordot(_DKL.astype("f4"), rgb**2.2, 1), grid))
        intensity.append(_resized(brightest := rgb.max(axis=0, keepdims=True), grid))
        orientation.append(_resized(_gabor_energy(brightest[0]), grid))
    channels = [np.concatenate(x) for x in (colour, intensity, orientation)]
    return channels if (rgb != rgb[0]).any() else channels[1:]


def activation(features: np.ndarray) -> np.ndarray:
    """How much each cell of a feature map, (rows, columns), stands out from its surroundings.

    This is the stationary distribution of a Markov chain over the cells, whose edges weigh |f_i -
    f_j| exp(-d²/2σ²) for cells d apart. The weights are symmetric, so it is proportional to their
    row sums. A flat map gives zeros.
    """
    if np.ptp(features) < _FLAT:
        return np.zeros(features.shape)
    sums = _row_sums(features.ravel(), closeness(features.shape)).reshape(features.shape)
    return sums / sums.sum()


def combined(activations: list[list[np.ndarray]]) -> np.ndarray:
    """Combine each channel's activation maps into one salience map from 0 to 1.

    The maps are raised to the power 1.5 and averaged within each channel. The channels' sum is
    faded at the edges and blurred.
    """
    total = sum(np.mean(np.power(maps, 1.5), axis=0) for maps in activations)
    total = ndimage.gaussian_filter(_faded(np.asarray(total), 4), _BLUR * GRID, mode="nearest")
    return ((total - total.min()) / (np.ptp(total) or 1)).astype(np.float32)


@lru_cache(8)
def closeness(shape: tuple[int, ...]) -> np.ndarray:
    """The weights exp(-d²/2σ²) between all cells of a grid, (cells, cells), for cells d apart."""
    down, across = (
        np.exp(-((np.arange(n) - np.c_[:n]) ** 2) / (2 * (_REACH * np.mean(shape)) ** 2))
        for n in shape
    )
    return np.kron(down, across).astype(np.float32)


@FastMathKernel
def _row_sums(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each cell i, the sum over cells j of weights[i, j] · |features[i] - features[j]|."""
    sums = np.empty(len(features))
    for i in range(len(features)):
        total = np.float32(0)
        for j in range(len(features)):
            total += weights[i, j] * abs(features[i] - features[j])
        sums[i] = total
    return sums


def _gabor_energy(intensity: np.ndarray) -> np.ndarray:
    """Filter at 0°, 45°, 90° and 135°, giving (4, H, W) of |even| + |odd| Gabor responses."""
    height, width = intensity.shape
    padded = np.pad(intensity, _GABOR, "edge")
    spectra = _gabor_spectra(shape := tuple(fft.next_fast_len(n) for n in padded.shape))
    filtered = fft.ifft2(fft.fft2(padded, shape) * spectra, overwrite_x=True)
    filtered = filtered[:, 2 * _GABOR :, 2 * _GABOR :][:, :height, :width]
    return _faded(abs(filtered.real) + abs(filtered.imag), _GABOR)


@lru_cache(len(LEVELS))
def _gabor_spectra(shape: tuple[int, ...]) -> np.ndarray:
    """The Fourier transforms, (4, *shape), of the complex Gabor kernels at the four angles.

    Each has a period of π pixels, a σ of 2 across its stripes and 4 along them, and a mean of 0.
    """
    y, x = np.mgrid[-_GABOR : _GABOR + 1, -_GABOR : _GABOR + 1]
    angles = np.radians([0, 45, 90, 135])[:, None, None]
    across, along = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    kernels = np.exp(2j * across - across**2 / 8 - along**2 / 32)
    return fft.fft2(kernels - kernels.mean(axis=(1, 2), keepdims=True), shape).astype(np.complex64)


def _faded(maps: np.ndarray, border: int) -> np.ndarray:
    """Fade maps out towards their edges, by a ramp that is `border` cells wide."""
    down, across = (
        np.minimum(np.minimum(np.r_[1 : n + 1], np.r_[n:0:-1]) / (min(border, n // 2) + 1), 1)
        for n in maps.shape[-2:]
    )
    return maps * np.outer(down, across).astype(maps.dtype)


def _scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _resized(maps: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize maps, (maps, rows, columns), bicubically to `size`, which is (width, height)."""
    return _resizing(maps.shape[1], size[1]) @ maps @ _resizing(maps.shape[2], size[0]).T


@lru_cache(64)
def _resizing(n: int, m: int) -> np.ndarray:
    """The matrix, (m, n), by which Pillow resamples an axis of length n to m bicubically."""
    identity = Image.fromarray(np.eye(n, dtype="f4"))
    return np.asarray(identity.resize((n, m), Image.Resampling.BICUBIC))
