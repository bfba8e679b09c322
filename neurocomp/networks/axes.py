"""Work out what the axes of each layer mean, by watching the network treat two images."""

import math
import re
from collections import defaultdict

import torch
from torch import nn

from neurocomp.labelled.layouts import Axes, Layout

_CLASS_TOKEN = re.compile(r"(?i)cls|class_?(token|embed)")
_REGISTER = re.compile(r"(?i)reg(ister)?_?(token|s$)")


class AxisEvidence:
    """Collects, from every module's call, what shows the meaning of a layer's axes."""

    def __init__(self, network: nn.Module) -> None:
        names = [name for name, _ in network.named_parameters()]
        has_class_token = any(map(_CLASS_TOKEN.search, names))
        self._has_only_registers = not has_class_token and any(map(_REGISTER.search, names))
        self._maps: dict[type, set[Axes]] = defaultdict(set)  # by the class that returned them
        self._tokens, self._n_tokens = Layout("tokens"), 0

    def note_output(self, module: nn.Module, output: torch.Tensor) -> None:
        """Note where this class of module puts the channels of a map."""
        if output.ndim == 4 and (axes := Layout.of_shape(output.shape[1:]).axes) != "unknown":
            self._maps[type(module)].add(axes)

    def note_input(self, x: torch.Tensor) -> None:
        """Look for the tokens that are no patches, in a module's input for two images.

        Class and register tokens are learnt constants. So until attention has mixed them with the
        patches, they alone are the same for both images.
        """
        for axis in (0, 1):  # The images come first, or the tokens do.
            if not self._n_tokens and x.ndim == 3 and x.shape[axis] == 2:
                self._note_tokens(torch.eq(*x.unbind(axis)).all(dim=1).tolist())

    def _note_tokens(self, is_same: list[bool]) -> None:
        """Note the special tokens, if the others lie together and can form a square grid."""
        if (n_patches := is_same.count(False)) == 0 or not any(is_same):
            return
        leading, trailing = is_same.index(False), is_same[::-1].index(False)
        if leading + n_patches + trailing == len(is_same) and _is_square(n_patches):
            place = None if self._has_only_registers else 0 if leading else -trailing
            self._tokens, self._n_tokens = Layout("tokens", leading, trailing, place), len(is_same)

    def layout(self, module: nn.Module, shape: tuple[int, ...]) -> Layout:
        """The layout of an output of `module`, which has this `shape` for one image."""
        layout = Layout.of_shape(shape)
        if layout.axes == "tokens":
            if shape[0] == 1:  # Some networks end with blocks for the class token alone.
                return Layout("tokens", class_token=0)
            is_grid = _is_square(shape[0]) and shape[0] != self._n_tokens
            return layout if is_grid else self._tokens
        if layout.axes == "unknown" and len(shape) == 3:
            # A cube follows the other maps of its class, or of the network, or torch's custom.
            seen = self._maps.get(type(module)) or set().union(*self._maps.values())
            if len(seen) < 2:
                return Layout(next(iter(seen), "channels first"))
        return layout


def _is_square(n: int) -> bool:
    return math.isqrt(n) ** 2 == n
