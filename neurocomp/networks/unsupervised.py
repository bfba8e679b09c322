"""The two networks of Goodfellow et al. (2009), which learn from patches, a layer at a time."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F
from torchvision.transforms.v2.functional import gaussian_blur, rgb_to_grayscale

from neurocomp.networks.architectures import Tapped

_KERNEL, _POOL = 9, 2  # of the CDBN
_EDGE = 1e-4
_FAINT = 0.05  # a contrast below this is not raised to 1


class Retina(nn.Module):
    """Luminance less its local mean, at unit contrast: a fixed stand-in for whitening.

    If `bounded`, ±3 is mapped to [0, 1], which a sigmoid can reconstruct. Otherwise it is doubled,
    to stand above the unit noise of a Boltzmann machine.
    """

    def __init__(self, bounded: bool) -> None:
        super().__init__()
        self.bounded = bounded

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        grey = rgb_to_grayscale(x)
        x = grey - gaussian_blur(grey, [9, 9], [2.0, 2.0])
        x = x / (x.square().mean(dim=(1, 2, 3), keepdim=True) + _FAINT**2).sqrt()
        return (0.5 + x / 6).clamp(0, 1).flatten(1) if self.bounded else 2 * x


class Autoencoder(nn.Module):
    """h = σ(W₁ x + b₁), and x̂ = σ(W₂ h + b₂).

    The encoder and the error take x centred and at an SD of 1/4. A sparse code varies so little
    that weight decay would otherwise silence the layer above it.
    """

    centre: torch.Tensor
    gain: torch.Tensor

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Linear(inputs, units), nn.Linear(units, inputs)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("gain", torch.ones(1))

    def begin(self, x: torch.Tensor, sparsity: float) -> None:
        """Set the biases to the mean input and the mean activation that is wanted."""
        self.centre.copy_(x.mean(dim=0))
        self.gain.copy_(0.25 / (x.var(dim=0).mean().sqrt() + _EDGE))
        self.decoder.bias.copy_(self.centre.logit(_EDGE))
        self.encoder.bias.fill_(_logit(sparsity or 0.5))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.encoder((x - self.centre) * self.gain).sigmoid()

    def learn(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the loss, the squared error of reconstructing `x`, and each unit's mean."""
        hidden = self(x)
        error = ((self.decoder(hidden).sigmoid() - x) * self.gain).square().sum() / len(x)
        return error, error, hidden.mean(dim=0)


class ConvolutionalRBM(nn.Module):
    """With probabilistic max-pooling (Lee et al. 2009): in a block, one unit at most is on.

    It returns the probability that each block's pooling unit is on, Σ e^I / (1 + Σ e^I).
    """

    centre: torch.Tensor

    def __init__(self, channels: int, units: int, gaussian: bool) -> None:
        super().__init__()
        self.filters, self.gaussian = nn.Conv2d(channels, units, _KERNEL), gaussian
        self.visible_bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("centre", torch.zeros(channels, 1, 1))
        nn.init.normal_(self.filters.weight, std=0.01)

    def begin(self, v: torch.Tensor, sparsity: float) -> None:
        """Set the biases to the mean input and the mean activation that is wanted."""
        self.centre.copy_(v.mean(dim=(0, 2, 3))[:, None, None])
        bias = self.centre if self.gaussian else self.centre.logit(_EDGE)
        self.visible_bias.copy_(bias.ravel())
        assert self.filters.bias is not None
        self.filters.bias.fill_(_logit(sparsity or 0.5) - math.log(_POOL**2))

    def forward(self, v: torch.Tensor) -> torch.Tensor:
        return self._blocks(v).logsumexp(dim=2).sigmoid()

    def learn(self, v: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return what `Autoencoder.learn` does, for one step of contrastive divergence."""
        blocks = self._blocks(v)
        with torch.no_grad():
            ends = F.pad(blocks, (0, 0, 0, 0, 0, 1)).softmax(dim=2)[:, :, :-1].cumsum(dim=2)
            passed = (ends > torch.rand_like(ends[:, :, :1])).float()
            on = passed.diff(dim=2, prepend=torch.zeros_like(ends[:, :, :1]))
            hidden = F.pixel_shuffle(on.flatten(1, 2), _POOL)
            again = F.conv_transpose2d(hidden, self.filters.weight, self.visible_bias)
            again = again if self.gaussian else again.sigmoid()
        odds, odds_again = blocks.logsumexp(dim=2), self._blocks(again).logsumexp(dim=2)
        free_energy = F.softplus(odds_again).sum() - F.softplus(odds).sum()
        free_energy += (again - v).sum(dim=(0, 2, 3)) @ self.visible_bias
        per_block = free_energy / odds[:, 0].numel()
        return per_block, (again - v).square().sum() / len(v), odds.sigmoid().mean(dim=(0, 2, 3))

    def _blocks(self, v: torch.Tensor) -> torch.Tensor:
        """The hidden units' inputs I: (n, units, those of a block, rows, columns of blocks)."""
        return F.pixel_unshuffle(self.filters(v - self.centre), _POOL).unflatten(1, (-1, _POOL**2))


def _logit(p: float) -> float:
    """log(p / (1 − p)). torch's own `logit_` has no kernel for Apple's GPUs."""
    return math.log(p / (1 - p))


def unsupervised(architecture: str, patch: int, units: tuple[int, ...]) -> Tapped:
    """Build `sae` or `cdbn`, with a layer for each number of `units`.

    It takes patches (n, 3, patch, patch) of RGB in [0, 1].
    """
    is_sae = architecture == "sae"
    widths = pairwise([patch**2 if is_sae else 1, *units])
    layers = {
        f"layer{k}": Autoencoder(before, n) if is_sae else ConvolutionalRBM(before, n, k == 1)
        for k, (before, n) in enumerate(widths, 1)
    }
    return Tapped({"retina": Retina(is_sae), **layers}, layers)
