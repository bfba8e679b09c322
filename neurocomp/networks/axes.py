"""Work out what the axes of each layer mean, by watching the network treat two images."""

import math
import re
from collections import defaultdict

import torch
from torch import nn

from neurocomp.labelled.layouts import Axes, Layout

_CLASS_TOKEN = re.compile(r"(?i)(^|\.)cls$|cls_?token|class_?(token|embedding)$")
_REGISTER = re.compile(r"(?i)reg(ister)?_?(token|s$)")


class AxisEvidence:
    """Collects, from every module's call, what shows the meaning of a layer's axes."""

    def __init__(self, network: nn.Module) -> None:
        names = [name for name, _ in network.named_parameters()]
        self._names_class_token = any(map(_CLASS_TOKEN.search, names))
        self._names_registers = any(map(_REGISTER.search, names))
        self._maps: dict[type, set[Axes]] = defaultdict(set)  # by the class that returned them
        self._sequences: dict[tuple[int, ...], Axes] = {}  # by their shape for one image
        self._tokens, self._n_tokens = Layout("tokens"), 0  # of the layer where we saw them first

    def note_output(self, module: nn.Module, output: torch.Tensor) -> None:
        """Note where a module's output has its channels, if its shape or its class shows that."""
        shape = tuple(output.shape[1:])
        if len(shape) == 3 and (axes := Layout.of_shape(shape).axes) != "unknown":
            self._maps[type(module)].add(axes)
        elif len(shape) == 2 and isinstance(module, nn.LayerNorm):
            self._sequences[shape] = "tokens"
            self._sequences.setdefault(shape[::-1], "channels, positions")
        elif len(shape) == 2 and isinstance(module, nn.Conv1d):
            self._sequences.setdefault(shape, "channels, positions")

    def note_input(self, x: torch.Tensor) -> None:
        """Look for the tokens that are no patches, in a module's input for two images.

        Class and register tokens are learnt constants. So until attention has mixed them with the
        patches, they alone are the same for both images.
        """
        for axis in (0, 1):  # The images come first, or the tokens do.
            if not self._n_tokens and x.ndim == 3 and x.shape[axis] == 2:
                self._note_tokens(torch.eq(*x.unbind(axis)).all(dim=1).tolist())

    def layout(self, module: nn.Module, shape: tuple[int, ...]) -> Layout:
        """The layout of an output of `module`, which has this `shape` for one image."""
        layout = Layout.of_shape(shape)
        if layout.axes == "tokens":
            axes = self._sequences.get(shape, "tokens")
            return self._of_tokens(shape[0]) if axes == "tokens" else Layout(axes)
        if layout.axes == "unknown" and len(shape) == 3:
            # A shape such as (64, 64, 64) does not show its channels. We look at other outputs of
            # this class, or else of the whole network. Without any, torch puts channels first.
            seen = self._maps.get(type(module)) or set().union(*self._maps.values())
            if len(seen) < 2:
                return Layout(next(iter(seen), "channels first"))
        return layout

    def _note_tokens(self, is_same: list[bool]) -> None:
        """Note the special tokens, if all the others lie together and look like patches."""
        if (n_patches := is_same.count(False)) == 0 or not any(is_same):
            return
        leading, trailing = is_same.index(False), is_same[::-1].index(False)
        is_expected = self._names_class_token or self._names_registers or _is_square(n_patches)
        if leading + n_patches + trailing == len(is_same) and is_expected:
            class_token = None
            if self._names_class_token or not self._names_registers:
                class_token = 0 if leading else -trailing  # It is the first special token.
            self._tokens = Layout("tokens", leading, trailing, class_token)
            self._n_tokens = len(is_same)

    def _of_tokens(self, n: int) -> Layout:
        """The layout of a layer with n tokens. Their number may change from stage to stage."""
        n_special = self._tokens.n_leading + self._tokens.n_trailing
        if n == self._n_tokens:
            return self._tokens
        if n == 1:  # Some networks end with blocks for the class token alone.
            return Layout("tokens", class_token=0)
        if _is_square(n) or n == self._n_tokens - n_special:
            return Layout("tokens")
        if n_special and n > n_special and _is_square(n - n_special):
            return self._tokens
        has_special = n_special or self._names_class_token or self._names_registers
        return Layout("unknown" if has_special else "tokens")


def _is_square(n: int) -> bool:
    return math.isqrt(n) ** 2 == n
