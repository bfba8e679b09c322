"""The thesis's augmentation (Table 4.1), for a whole batch at once with a draw for each image."""

import math
from collections.abc import Collection, Mapping

import torch
from torch.nn import functional as F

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
) -> dict[str, torch.Tensor]:
    """(parameters, n) for each of the transformations. Leaving one out changes no other's draw."""
    drawn = {
        name: (2 * torch.rand(len(limits), n, generator=generator) - 1)
        * torch.tensor(limits)[:, None]
        for name, limits in RANGES.items()
    }
    return {name: values for name, values in drawn.items() if name in transformations}


def transform(
    images: torch.Tensor, drawn: Mapping[str, torch.Tensor], crop: int | None = None
) -> torch.Tensor:
    """(n, 3, H, W) in [0, 1], transformed. A `crop` is a square of that side, or else the whole.

    The pixel at p, counted from the centre, is taken from A p + t, where borders repeat:

        A = [z_x cos θ   -z_y sin(θ + φ)]  [±1  0]
            [z_x sin θ    z_y cos(θ + φ)]  [ 0  1]

    Then x becomes γ (x - mean) + mean + δ, clipped to [0, 1].
    """
    n, _, height, width = images.shape
    p = {name: drawn.get(name, torch.zeros(len(limits), n)) for name, limits in RANGES.items()}
    if crop or drawn.keys() - {"contrast", "brightness"}:
        size, out = (
            torch.tensor([[width], [height]]),
            torch.tensor([[crop or width], [crop or height]]),
        )
        (z_x, z_y), [theta], [phi] = 1 + p["scale"], p["rotation"], p["shear"]
        z_x = torch.where(p["flip"][0] < 0, -z_x, z_x)
        across = z_x * torch.stack([theta.cos(), theta.sin()]) * out[0]
        down = z_y * torch.stack([-(theta + phi).sin(), (theta + phi).cos()]) * out[1]
        t = 2 * p["shift"] * size + p["crop"] * (size - out)
        matrices = (torch.stack([across, down, t]) / size).permute(2, 1, 0).to(images.device)
        grid = F.affine_grid(matrices, [n, 3, crop or height, crop or width], align_corners=False)
        images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    if drawn.keys() & {"contrast", "brightness"}:
        gain, delta = (p[x].to(images.device).view(n, 1, 1, 1) for x in ("contrast", "brightness"))
        offset = delta - gain * images.mean(dim=(1, 2, 3), keepdim=True)
        images = torch.addcmul(offset, images, 1 + gain).clamp_(0, 1)
    return images
