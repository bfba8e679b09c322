"""Which modules of a network count as its layers."""

import re
from collections.abc import Iterator, Sequence

from torch import nn

from neurocomp.networks.architectures import Tapped
from neurocomp.networks.blocks import IsBypassed, find_blocks

WHOLE_NETWORK = "output"

_RECTIFIER = re.compile(r"^(Leaky|P|R)?ReLU6?$|^(GELU|ELU|SELU|SiLU|Mish|Hardswish|Tanh)$")
_WEIGHTED = re.compile(r"^(Conv[123]d|Linear)$")


def named_modules(network: nn.Module) -> dict[str, nn.Module]:
    """Return every module by its dotted name. The network itself is called `output`."""
    return {name or WHOLE_NETWORK: module for name, module in network.named_modules()}


def default_modules(network: nn.Module, is_bypassed: IsBypassed) -> list[str]:
    """Name the modules that serve as layers when the user chooses none.

    They are the first of these that the network has: the layers that the thesis studies, its
    blocks, its activation functions, its convolutions and linear maps, or its children.
    """
    if isinstance(network, Tapped):
        return list(network.taps)
    if blocks := find_blocks(network, is_bypassed):
        return blocks
    for kind in (_RECTIFIER, _WEIGHTED):
        if names := list(_outermost(network, kind)):
            return names
    return [name for name, _ in network.named_children()] or [WHOLE_NETWORK]


def weighted_modules(network: nn.Module) -> list[str]:
    """Name the network's convolutions and linear maps."""
    return list(_outermost(network, _WEIGHTED))


def hides_rectifiers(network: nn.Module, calls: Sequence[str]) -> bool:
    """Tell whether `calls` of activation modules are too few, the rest being `F.relu` or such."""
    modules = (network.get_submodule(call.partition("#")[0]) for call in calls)
    return (
        calls[0] != WHOLE_NETWORK
        and len(calls) < 0.75 * (len(weighted_modules(network)) - 1)
        and all(_RECTIFIER.search(type(module).__name__) for module in modules)
    )


def _outermost(parent: nn.Module, kind: re.Pattern[str], prefix: str = "") -> Iterator[str]:
    for name, module in parent.named_children():
        if kind.search(type(module).__name__):
            yield prefix + name
        else:
            yield from _outermost(module, kind, f"{prefix}{name}.")
