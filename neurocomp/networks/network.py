"""A torch module with the preprocessing that it expects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Network:
    """`module` takes (batch, 3, input_size, input_size): RGB in [0, 1], less `mean`, over `std`.

    With one number for `mean` and `std`, it takes one channel of luminance.
    """

    module: nn.Module
    input_size: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
