"""Find how each layer follows from the one before, so that the network can run layer by layer."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.weak import WeakTensorKeyDictionary


@dataclass(frozen=True)
class Route:
    """The calls that lead from the output of the layer `source` to a later tensor."""

    source: str
    steps: tuple[partial[Any], ...] = ()

    def follow(self, x: torch.Tensor) -> torch.Tensor:
        """Compute the later tensor from `x`, an output of `source`."""
        for step in self.steps:
            x = step(x)
        return x


class _Known(NamedTuple):
    """A tensor's route, which holds while nothing has changed the tensor in place."""

    route: Route
    tensor_version: int


class Lineage:
    """Follows tensors through one forward pass, from each module's call to its return."""

    def __init__(self) -> None:
        self._known = WeakTensorKeyDictionary()  # from a tensor to what is `_Known` of it
        self._open: list[tuple[torch.Tensor, _Known] | None] = []  # for each call under way
        self._last: Route | None = None  # to the output of the call that returned last

    def note_call(
        self, module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        """Note a call. It can be repeated if its only input, but for None, is a known tensor."""
        first, *others = inputs or [None]
        is_alone = all(value is None for value in [*others, *keywords.values()])
        known = self._known.get(first) if is_alone and isinstance(first, torch.Tensor) else None
        if known is None or first is None:
            self._open.append(None)
            return
        step = partial(_call, module, others, keywords)
        route = Route(known.route.source, (*known.route.steps, step))
        self._open.append((first, _Known(route, known.tensor_version)))

    def note_return(self, output: Any) -> None:
        """Note that the latest call has returned `output`."""
        self._last = None
        if (call := self._open.pop()) and isinstance(output, torch.Tensor):
            given, known = call
            if given._version == known.tensor_version:
                self._last = known.route
                if output not in self._known:
                    self._known[output] = _Known(known.route, output._version)

    def note_layer(self, name: str, output: torch.Tensor) -> Route | None:
        """Note that the call that just returned is a layer, and return the route to it."""
        self._known[output] = _Known(Route(name), output._version)
        return self._last


def _call(module: nn.Module, others: list[None], keywords: dict[str, None], x: torch.Tensor) -> Any:
    return module(x, *others, **keywords)
