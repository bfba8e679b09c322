"""The thesis's augmentation (Table 4.1), for a whole batch at once with a draw for each image."""

import math
from collections.abc import Collection, Mapping
from functools import partial

import numpy as np
import torch

from neurocomp.networks.warping import warp_on_cpu, warp_with_torch

# The extremes of each transformation's parameters, which are drawn uniformly about no change.
RANGES = {
    "flip": (1,),  # a reflection if below 0
    "shift": (0.1, 0.1),  # of the width and of the height
    "crop": (1, 1),  # of the room that a crop has
    "scale": (0.15, 0.15),
    "rotation": (math.radians(22.5),),
    "shear": (0.15,),  # radians
    "contrast": (0.5,),
    "brightness": (0.25,),
}


def draw(
    transformations: Collection[str], n: int, generator: torch.Generator
) -> dict[str, np.ndarray]:
    """Draw the parameters of each transformation for n images, as (parameters, n).

    They are uniform within ± their `RANGES`. Leaving a transformation out changes no other's draw.
    """
    drawn = {
        name: (2 * torch.rand(len(limits), n, generator=generator).numpy() - 1) * np.c_[[*limits]]
        for name, limits in RANGES.items()
    }
    return {name: values for name, values in drawn.items() if name in transformations}


def transform(
    pixels: np.ndarray,
    drawn: Mapping[str, np.ndarray],
    device: torch.device,
    crop: int | None = None,
) -> torch.Tensor:
    """Apply the `drawn` transformations to uint8 (n, H, W, 3), giving (n, 3, H, W) in [0, 1].

    With `crop`, the result is a square of that many pixels a side.

    The pixel at p, counted from the centre, is taken from A p + t, where borders repeat:

        A = [z_x cos θ   -z_y sin(θ + φ)]  [±1  0]
            [z_x sin θ    z_y cos(θ + φ)]  [ 0  1]

    Then x becomes γ (x - mean) + mean + δ, clipped to [0, 1].
    """
    n, height, width, _ = pixels.shape
    p = {name: drawn.get(name, np.zeros((len(limits), n))) for name, limits in RANGES.items()}
    size, out = np.array([[width], [height]]), np.array([[crop or width], [crop or height]])
    (z_x, z_y), [theta], [phi] = 1 + p["scale"], p["rotation"], p["shear"]
    across = np.where(p["flip"][0] < 0, -z_x, z_x) * [np.cos(theta), np.sin(theta)]
    down = z_y * [-np.sin(theta + phi), np.cos(theta + phi)]
    t = p["shift"] * size + p["crop"] * (size - out) / 2
    matrices, tones = np.array([across, down, t]).T, np.c_[1 + p["contrast"][0], p["brightness"][0]]
    warp = warp_on_cpu if device.type == "cpu" else partial(warp_with_torch, device=device)
    return warp(pixels, matrices, tones, (crop or height, crop or width))
