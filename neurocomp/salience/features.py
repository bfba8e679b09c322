"""The fixed features under the two learnt models (Kümmerer et al. 2016, 2017).

Each takes RGB in [0, 1] as (images, 3, H, W), and returns (images, h, w, channels).
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image

from neurocomp.datasets import catalogue
from neurocomp.salience.blur import gaussian_blur
from neurocomp.salience.settings import CELL

Features = Callable[[torch.Tensor], torch.Tensor]

ICF_SCALES = (2.5, 5.0, 10.0, 20.0, 40.0)  # σ, in input pixels
OPPONENT_COLOURS = ((1 / 3, 1 / 3, 1 / 3), (1 / 2, -1 / 2, 0), (-1 / 4, -1 / 4, 1 / 2))
CONTRAST_FLOOR = 1e-6  # a variance well under that of 8-bit rounding, and over float32's noise
_VGG_POINTS = (24, 25, 27, 28, 29)  # conv5_1, relu5_1, relu5_2, conv5_3, relu5_3


def intensity_and_contrast(rgb: torch.Tensor) -> torch.Tensor:
    """ICF's 30 features: the local mean and contrast of 3 opponent colours at 5 scales.

    For a colour I and a Gaussian G, these are M = G * I and √(G * (I - M)²).
    """
    colours = torch.einsum("oc,bchw->bohw", rgb.new_tensor(OPPONENT_COLOURS), rgb - 0.5)
    grid = rgb.shape[2] // CELL, rgb.shape[3] // CELL
    channels = []
    for sigma in ICF_SCALES:
        variance = gaussian_blur((colours - gaussian_blur(colours, sigma)).square_(), sigma, grid)
        channels += [gaussian_blur(colours, sigma, grid), (variance + CONTRAST_FLOOR).abs().sqrt()]
    return torch.cat(channels, dim=1).permute(0, 2, 3, 1)


def vgg(device: torch.device, precision: str) -> Features:
    """Build DeepGaze's features: 2,560 channels from five points of VGG-16's last block.

    Their height and width are a sixteenth of the input's.
    """
    from neurocomp.networks.builders import from_catalogue

    network = from_catalogue("vgg16", catalogue.checkpoints()["vgg16"], None, None)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    layers = torch.nn.Sequential(*network.module.get_submodule("features").children())
    layers = layers[: max(_VGG_POINTS) + 1].to(device, dtype)
    mean, std = (torch.tensor(x, device=device).view(3, 1, 1) for x in (network.mean, network.std))

    def features(rgb: torch.Tensor) -> torch.Tensor:
        x, kept = ((rgb - mean) / std).to(dtype, memory_format=torch.channels_last), []
        for k, layer in enumerate(layers):
            x = layer(x)
            if k in _VGG_POINTS:
                kept.append(x.to(torch.float32, copy=True))  # the next ReLU works in place
        return torch.cat(kept, dim=1).permute(0, 2, 3, 1)

    return features


def features_of(kind: str, device: torch.device, precision: str) -> Features:
    """The function that computes the features of a model of this kind, "icf" or "deepgaze"."""
    return intensity_and_contrast if kind == "icf" else vgg(device, precision)


def as_input(
    pictures: Sequence[Image.Image], size: tuple[int, int], device: torch.device
) -> torch.Tensor:
    """Resize RGB pictures to `size`, (width, height), as one batch (images, 3, H, W) in [0, 1]."""
    pixels = np.array([picture.resize(size, Image.Resampling.BILINEAR) for picture in pictures])
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).contiguous() / 255
