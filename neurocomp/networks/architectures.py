"""The thesis's networks (4.2.2). Each takes RGB in [0, 1], and returns logits."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import nn

# Channels, kernel and stride of each convolution but the last, which has a channel a class.
_NARROW = [(96, 3, 1), (96, 3, 1), (96, 3, 2)]
_WIDE = [(192, 3, 1), (192, 3, 1), (192, 3, 2)]
_HEAD = [(192, 3, 1), (192, 1, 1)]
_IMAGENET = [(96, 11, 2), (96, 1, 1), (96, 3, 2), (256, 5, 1), (256, 1, 1), (256, 3, 2)]
_IMAGENET += [(384, 3, 1), (384, 1, 1), (384, 3, 2), (1024, 3, 1), (1024, 1, 1)]
_GROWTH = 12


class Tapped(nn.Sequential):
    """A chain of named stages. `taps` are those whose outputs the thesis studies (6.1.2)."""

    def __init__(self, stages: dict[str, nn.Module], taps: Iterable[str]) -> None:
        super().__init__(OrderedDict(stages))
        self.taps = tuple(taps)


def all_cnn(layout: list[tuple[int, int, int]], n_classes: int, dropout: float) -> Tapped:
    """Build All-CNN (Table 4.3) from the channels, kernel and stride of each convolution.

    Dropout follows each convolution that subsamples, as in Springenberg et al.
    """
    stages: dict[str, nn.Module] = {}
    before = 3
    for k, (channels, kernel, stride) in enumerate([*layout, (n_classes, 1, 1)], 1):
        conv = nn.Conv2d(before, channels, kernel, stride, kernel // 2, bias=False)
        nn.init.xavier_uniform_(conv.weight)
        stages[f"conv{k}"] = nn.Sequential(conv, *_activation(before := channels))
        if stride > 1 and k > 1:
            stages[f"dropout{k}"] = nn.Dropout(dropout)
    return Tapped(stages | {"pool": _pooled()}, (x for x in stages if x.startswith("conv")))


class WideBlock(nn.Module):
    """A residual block that normalises and rectifies before each of its two convolutions."""

    def __init__(self, before: int, channels: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.activation = nn.Sequential(*_activation(before))
        self.residual = nn.Sequential(
            _conv(before, channels, 3, stride),
            *_activation(channels),
            nn.Dropout(dropout),
            _conv(channels, channels, 3),
        )
        self.projection = _conv(before, channels, 1, stride) if before != channels else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        active = self.activation(x)
        return self.residual(active) + (self.projection(active) if self.projection else x)


def wide_resnet(first_stride: int, n_classes: int, dropout: float) -> Tapped:
    """Build WRN-28-10, which has three groups of four pre-activation blocks."""
    blocks: dict[str, nn.Module] = {}
    before = 16
    for group, channels in enumerate([160, 320, 640], 1):
        for k in range(1, 5):
            stride = 2 if group > 1 and k == 1 else 1
            blocks[f"block{group}_{k}"] = WideBlock(before, channels, stride, dropout)
            before = channels
    head = _classifier(before, n_classes)
    return Tapped({"conv": _conv(3, 16, 3, first_stride), **blocks, "head": head}, blocks)


class Bottleneck(nn.Sequential):
    """A layer of DenseNet-BC, which appends 12 new channels to its input."""

    def __init__(self, before: int, dropout: float) -> None:
        super().__init__(
            *(*_activation(before), _conv(before, 4 * _GROWTH, 1)),
            *(*_activation(4 * _GROWTH), _conv(4 * _GROWTH, _GROWTH, 3), nn.Dropout(dropout)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def densenet(n_classes: int, dropout: float) -> Tapped:
    """Build DenseNet-BC: three blocks of 16 bottlenecks, with the channels halved between."""
    stages: dict[str, nn.Module] = {"conv": _conv(3, channels := 2 * _GROWTH, 3)}
    for k in (1, 2, 3):
        widths = range(channels, channels := channels + 16 * _GROWTH, _GROWTH)
        stages[f"dense{k}"] = nn.Sequential(*(Bottleneck(width, dropout) for width in widths))
        if k < 3:
            stages[f"transition{k}"] = nn.Sequential(
                *_activation(channels),
                _conv(channels, channels := channels // 2, 1),
                nn.AvgPool2d(2),
            )
    taps = [name for name in stages if not name.startswith("transition")]
    return Tapped(stages | {"head": _classifier(channels, n_classes)}, taps)


ARCHITECTURES: dict[str, Callable[[int, float], Tapped]] = {
    "allcnn": partial(all_cnn, _NARROW + _WIDE + _HEAD),
    "allcnn-shallower": partial(all_cnn, _NARROW + _HEAD),
    "allcnn-deeper": partial(all_cnn, _NARROW + _WIDE + _WIDE + _HEAD),
    "allcnn-imagenet": partial(all_cnn, _IMAGENET),
    "wrn": partial(wide_resnet, 1),
    "wrn-imagenet": partial(wide_resnet, 2),
    "densenet": densenet,
}


def _conv(before: int, channels: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(before, channels, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    return conv


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]


def _pooled() -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _classifier(channels: int, n_classes: int) -> nn.Module:
    return nn.Sequential(*_activation(channels), _pooled(), nn.Linear(channels, n_classes))
