"""Which modules of a network count as its layers."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from torch import nn

from neurocomp.errors import InputError, listing
from neurocomp.networks.architectures import Tapped

WHOLE_NETWORK = "output"

_BLOCK = re.compile(
    r"Block|Bottleneck|Residual|MBConv|DepthwiseSeparableConv|(Encoder|Transformer|ViT)Layer"
)
_RECTIFIER = re.compile(r"^(Leaky|P|R)?ReLU6?$|^(GELU|ELU|SELU|SiLU|Mish|Hardswish|Tanh)$")
_WEIGHTED = re.compile(r"^(Conv[123]d|Linear)$")


def named_modules(network: nn.Module) -> dict[str, nn.Module]:
    """Return every module by its dotted name. The network itself is called `output`."""
    return {name or WHOLE_NETWORK: module for name, module in network.named_modules()}


def default_modules(network: nn.Module) -> list[str]:
    """Name the modules that serve as layers when the user chooses none.

    They are the first of these that the network has: the layers that the thesis studies, its
    blocks, its activation functions, its convolutions and linear maps, or its children.
    """
    if isinstance(network, Tapped):
        return list(network.taps)
    if len(blocks := list(_outermost(network, _BLOCK))) > 1:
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


def matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Select the names that fit any pattern, in which `*` stops at a dot and `**` does not.

    A pattern that fits no name is an error.
    """
    matched: set[str] = set()
    for pattern in patterns:
        wildcards = {r"\*\*": ".*", r"\*": "[^.]*", r"\?": "[^.]"}
        regex = re.escape(pattern)
        for wildcard, meaning in wildcards.items():
            regex = regex.replace(wildcard, meaning)
        if not (matches := {name for name in names if re.fullmatch(regex, name)}):
            near = get_close_matches(pattern, names, n=4)
            shallow = sorted(names, key=lambda name: name.count("."))
            raise InputError(
                f"No layer matches {pattern!r}. "
                + (f"Did you mean {' or '.join(near)}?" if near else f"It has: {listing(shallow)}.")
            )
        matched |= matches
    return [name for name in names if name in matched]


def _outermost(parent: nn.Module, kind: re.Pattern[str], prefix: str = "") -> Iterator[str]:
    for name, module in parent.named_children():
        if kind.search(type(module).__name__):
            yield prefix + name
        else:
            yield from _outermost(module, kind, f"{prefix}{name}.")
