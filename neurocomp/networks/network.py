"""A torch module with the preprocessing that it expects."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from neurocomp.errors import InputError

if TYPE_CHECKING:
    from torch import nn

IMAGENET_MEAN: tuple[float, ...] = (0.485, 0.456, 0.406)
IMAGENET_STD: tuple[float, ...] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Network:
    """`module` takes (batch, 3, input_size, input_size): RGB in [0, 1], less `mean`, over `std`.

    With one number for `mean` and `std`, it takes one channel of luminance.
    """

    module: nn.Module
    input_size: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    notes: tuple[str, ...] = ()  # sentences on how it was built, for the methods text
    former_keys: dict[str, str] = field(
        default_factory=dict, hash=False
    )  # of its weights, to today's keys

    def normalized(self, mean: ArrayLike | None = None, std: ArrayLike | None = None) -> Network:
        """The same network with another `mean` or `std`. One number serves for all its channels."""
        changes = {}
        for name, values in {"mean": mean, "std": std}.items():
            if values is not None:
                if np.size(values) not in (1, n_channels := len(self.mean)):
                    raise InputError(f"{name} needs one number, or one for each channel.")
                changes[name] = tuple(np.broadcast_to(values, n_channels).tolist())
        return replace(self, mean=changes.get("mean", self.mean), std=changes.get("std", self.std))
