"""Simulated observers. Their responses show that the analysis works, and nothing about the brain.

A voxel pools oriented energy, divisively normalised, under its true pRF, and compresses the sum
(after Kay et al. 2013). The analysis sees noisy responses and noisy estimates of the pRFs.
"""

import numpy as np

from neurocomp.prf.prediction import weighted_means
from neurocomp.prf.template import template_prfs

# Voxels within _EXTENT degrees, and the exponent of compressive summation.
AREAS = {
    "V1": (1500, 0.5),
    "V2": (1300, 0.35),
    "V3": (1100, 0.3),
    "hV4": (500, 0.2),
    "LO12": (700, 0.15),
    "V3AB": (600, 0.2),
}
_EXTENT = 6.5
_FREQUENCIES = (1.0, 2.0, 4.0)  # cycles a degree
_ORIENTATIONS = np.arange(4) * np.pi / 4
_SATURATION = 0.02  # the amplitude, in units of the luminance range, that half saturates
_MEAN_T = 3.0
_NOISE = 0.6  # SD in t-values, half of whose variance neighbouring voxels share
_SHARED_SOURCES = 40


def oriented_energy(pictures: np.ndarray, radius: float) -> np.ndarray:
    """Turn luminance (images, n, n) in [0, 1] into log-Gabor amplitudes (channels, images, n, n).

    `radius` is half an image's width in degrees. Channels run over orientations within frequencies.
    Each is divided by the channels' mean.
    """
    from scipy import fft

    cycles = fft.fftfreq(pictures.shape[-1], 2 * radius / pictures.shape[-1])
    frequency = np.hypot(cycles, cycles[:, None]).clip(min=1e-9)
    direction = np.arctan2(cycles[:, None], cycles)
    spectra = fft.fft2(pictures.astype(np.float32))
    energy = []
    for best in _FREQUENCIES:
        for orientation in _ORIENTATIONS:
            turn = np.angle(np.exp(1j * (direction - orientation)))
            exponent = (np.log2(frequency / best) / 0.5) ** 2 + (turn / 0.45) ** 2
            gain = np.where(exponent < 40, 2 * np.exp(-exponent / 2), 0).astype(np.float32)
            energy.append(np.abs(fft.ifft2(spectra * gain, workers=-1)))
    channels = np.array(energy)
    channels /= _SATURATION + channels.mean(axis=0)
    return channels


def simulate_observer(
    energy: np.ndarray, radius: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate one observer's responses to images, from their `oriented_energy`.

    Returns the estimated pRFs (4, voxels), as x, y and σ in degrees and R², and the t-values
    (images, voxels). Voxels run through `AREAS` in order.
    """
    counts, exponents = np.array([*AREAS.values()]).T
    x, y, sigma = np.hstack([template_prfs(area, n, _EXTENT) for area, (n, _) in AREAS.items()])
    n = len(x)
    x, y = [x, y] + 0.05 * np.hypot(x, y) * rng.normal(size=(2, n))
    sigma *= rng.lognormal(sigma=0.2, size=n)
    r2 = rng.beta(5, 2.5, n)

    tuning = rng.dirichlet(np.full(len(energy), 4), n).T
    drive = sum(
        weight * weighted_means(channel, x, y, sigma, radius)
        for weight, channel in zip(tuning, energy, strict=True)
    )
    signal = np.maximum(drive, 0) ** np.repeat(exponents, counts.astype(int))
    gain = _MEAN_T * rng.lognormal(sigma=0.15, size=n) / max(signal.mean(), 1e-9)
    responses = gain * signal + _NOISE * _noise(len(signal), x, y, rng)

    error = np.sqrt((1 - r2) / r2)  # worse fits have worse estimates
    position = [x, y] + (0.1 + 0.2 * sigma) * error * rng.normal(size=(2, n))
    return np.array([*position, sigma * rng.lognormal(sigma=0.3 * error), r2]), responses


def _noise(n_images: int, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(images, voxels) of unit variance: half each voxel's own, half smooth over the field."""
    waves = rng.normal(scale=0.7, size=(_SHARED_SOURCES, 2))  # radians a degree
    phases = waves @ [x, y] + rng.uniform(0, 2 * np.pi, (_SHARED_SOURCES, 1))
    shared = rng.normal(size=(n_images, _SHARED_SOURCES)) @ np.cos(phases)
    return shared / np.sqrt(_SHARED_SOURCES) + rng.normal(size=shared.shape) / np.sqrt(2)
