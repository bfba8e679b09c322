"""Contrast and learnt maps of a batch of pictures, in torch."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import torch
from PIL import Image

from neurocomp.devices import exact_arithmetic, in_batches, pick_device
from neurocomp.salience.blur import gaussian_blur
from neurocomp.salience.features import as_input, features_of
from neurocomp.salience.readout import Readout
from neurocomp.salience.settings import CELL, MapSettings
from neurocomp.salience.weights import UPSAMPLING, Weights

_Pictures = Sequence[Image.Image]
Mapper = Callable[[_Pictures], list[np.ndarray]]
"""A function from RGB pictures to float32 maps: not negative, on any grid, and of any sum."""

_CPU_BATCH = 2  # larger batches fall out of the CPU's cache
_NO_CONTRAST = 1e-10  # a variance within the blur's error


def rms_contrast(luminance: torch.Tensor, sigma: float) -> torch.Tensor:
    """The local SD of luminance L, float64 (..., H, W), in a Gaussian window of `sigma` pixels.

    That is √(G * L² - (G * L)²), where G is the window and * is convolution.
    """
    variance = gaussian_blur(luminance**2, sigma) - gaussian_blur(luminance, sigma) ** 2
    return torch.threshold(variance, _NO_CONTRAST, 0).sqrt()


def contrast_mapper(settings: MapSettings) -> Mapper:
    """Build the function that maps each picture's local RMS contrast, at its full resolution."""
    device = pick_device(settings.device)
    device = torch.device("cpu") if device.type == "mps" else device  # MPS has no float64

    def maps(pictures: _Pictures) -> torch.Tensor:
        grey = torch.from_numpy(np.array([picture.convert("F") for picture in pictures]))
        sigma = max(0.5, settings.contrast_window * settings.degree(pictures[0].size))
        return rms_contrast(grey.to(device, torch.float64) / 255 - 0.5, sigma)

    return _batched(maps, device)


def learnt_mapper(weights: Weights, settings: MapSettings) -> Mapper:
    """Build the function that predicts where people look in each picture, by a trained model.

    Its maps leave out the centre bias.
    """
    device = pick_device(settings.device)
    features = features_of(weights.kind, device, settings.precision)
    with torch.device("meta"):  # draws no random numbers
        readout = Readout(len(weights.readout["mean"]), UPSAMPLING[weights.kind])
    state = {name: torch.tensor(values, device=device) for name, values in weights.readout.items()}
    readout.load_state_dict(state, assign=True)

    def maps(pictures: _Pictures) -> torch.Tensor:
        width, height = size = settings.input_size(pictures[0].size)
        grid = height // CELL, width // CELL
        logits = readout(features(as_input(pictures, size, device)), grid)
        return logits.flatten(1).softmax(dim=1).view_as(logits)

    return _batched(maps, device)


def _batched(maps: Callable[[_Pictures], torch.Tensor], device: torch.device) -> Mapper:
    """Turn a function of a batch of equally large pictures into a `Mapper`, which takes any."""

    def alike(pictures: _Pictures) -> list[np.ndarray]:
        results: list[np.ndarray] = []

        def step(batch: slice) -> None:
            results.extend(maps(pictures[batch]).float().cpu().numpy())

        size = _CPU_BATCH if device.type == "cpu" else len(pictures)
        with exact_arithmetic(device):
            list(in_batches(step, len(pictures), size))
        return results

    return lambda pictures: [
        values for _, run in groupby(pictures, lambda x: x.size) for values in alike([*run])
    ]
