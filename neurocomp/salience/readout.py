"""The learnt part of ICF and DeepGaze: from features to a log density, up to a constant."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F

from neurocomp.salience.blur import gaussian_blur

_WIDTHS = (16, 32, 2, 1)  # the channels that each 1 × 1 convolution puts out
_FINEST_BLUR = 0.5  # cells


class Readout(nn.Module):
    """A small network from features to salience, which is applied at each position.

    It standardises the features, applies 1 × 1 convolutions with ReLUs between them, and blurs.
    """

    mean: torch.Tensor
    sd: torch.Tensor

    def __init__(self, n_features: int, upsampling: int) -> None:
        super().__init__()
        self.upsampling = upsampling
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("sd", torch.ones(n_features))
        self.first = nn.Linear(n_features, _WIDTHS[0])
        layers = [nn.Linear(a, b) for a, b in pairwise(_WIDTHS)]
        nn.init.ones_(layers[-2].bias)  # two ReLUs could otherwise both start dead
        self.rest = nn.Sequential(*(part for layer in layers for part in (nn.ReLU(), layer)))
        self.log_blur = nn.Parameter(torch.zeros(()))

    def forward(
        self, features: torch.Tensor, grid: tuple[int, int], dropout: float = 0
    ) -> torch.Tensor:
        """Turn features (images, h, w, channels) into log densities (images, *grid), unnormalised.

        `dropout` is the chance that a whole channel is dropped.
        """
        # The first layer is linear, so it absorbs the scaling and may precede the upsampling.
        weight = self.first.weight * F.dropout(1 / self.sd, dropout)
        x = F.linear(features, weight, self.first.bias - weight @ self.mean)
        if self.upsampling > 1:
            x = _upsampled(x, self.upsampling)
        return gaussian_blur(self.rest(x)[..., 0], _FINEST_BLUR + self.log_blur.exp(), grid)


def _upsampled(x: torch.Tensor, factor: int) -> torch.Tensor:
    """Bilinear interpolation of (images, h, w, channels), as a matrix product along each axis.

    On a GPU, the gradient of `F.interpolate` is summed in another order in every run.
    """
    down, across = (
        F.interpolate(torch.eye(n).to(x)[None], scale_factor=factor, mode="linear")[0].T
        for n in x.shape[1:3]
    )
    return (down @ (across @ x).flatten(2)).unflatten(2, (len(across), -1))
