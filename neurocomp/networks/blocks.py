"""Find a network's blocks from its structure, whatever their classes are called.

A block is a unit that the network repeats, such as a residual or a transformer block. A *stage*
repeats too, but is only a list of blocks, so we look inside it. What occurs once, such as the stem
or the classifier, is a block only if it stands in one list with blocks that do repeat.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import nn

type IsBypassed = Callable[[nn.Module, nn.Module], bool]
"""Tells whether the input of the first module also reaches its output around the second."""

_LISTS = (nn.Sequential, nn.ModuleList)


class _Member(NamedTuple):
    """A module, with its place in the network."""

    name: str
    module: nn.Module
    holder: nn.Module  # the outermost plain list that it stands in, or else its parent


def find_blocks(network: nn.Module, is_bypassed: IsBypassed) -> list[str]:
    """Name the network's blocks, in its order. The list is empty if it has fewer than two.

    Blocks usually have two weight matrices or more. Only if there are no such blocks do we take
    units that have one.
    """
    for least in (2, 1):
        if len(blocks := _Search(network, least, is_bypassed).blocks()) > 1:
            return blocks
    return []


class _Search:
    """A search among the *units*: the modules that have parts, and `least` weight matrices."""

    def __init__(self, network: nn.Module, least: int, is_bypassed: IsBypassed) -> None:
        self.network = network
        units = [x for x in network.modules() if type(x) not in _LISTS and _size(x) >= least]
        self.units, self.counts = set(units), Counter(map(type, units))
        # One example decides for its class. A unit with a shortcut around its list is no stage.
        examples = {type(x): (x, last) for x in reversed(units) if (last := self._end_of_list(x))}
        self.stages = {
            kind
            for kind, example in examples.items()
            if self.counts[kind] == 1 or not is_bypassed(*example)
        }

    def blocks(self) -> list[str]:
        """The names of the blocks.

        Where lists hold most of the weights, a class that is in no list merely links the lists, as
        a downsampling does, and is left out.
        """
        members = self._within(self.network, "")
        kinds = {type(x.module) for x in members if self._is_list(x.holder)}
        listed = [x for x in members if type(x.module) in kinds]
        n_listed, n_all = (sum(_size(x.module) for x in some) for some in (listed, members))
        return [x.name for x in (listed if n_listed > 0.75 * n_all else members)]

    def _within(self, parent: nn.Module, prefix: str) -> list[_Member]:
        """The blocks below `parent`, whose name with a dot is `prefix`."""
        members, lone = [], []
        for member in _members(parent, prefix):
            if member.module not in self.units:
                continue
            is_stage = (kind := type(member.module)) in self.stages
            if not is_stage and self.counts[kind] > 1:
                members.append(member)
            elif len(inner := self._within(member.module, f"{member.name}.")) >= (
                1 if is_stage else 2
            ):
                members += inner
            else:
                members.append(member)
                lone.append(member)
        holders = {x.holder for x in members if x not in lone}
        return [x for x in members if x.holder in holders]

    def _is_list(self, module: nn.Module) -> bool:
        """Whether a module is one of torch's lists, or has only units of one class as its parts."""
        parts = [*module.children()]
        is_uniform = len({*map(type, parts)}) == 1 and parts[0] in self.units
        return isinstance(module, _LISTS) or is_uniform

    def _end_of_list(self, unit: nn.Module) -> nn.Module | None:
        """The last member of a list in `unit` that repeats a class of unit, if there is one."""
        for holder in filter(self._is_list, unit.modules()):
            members = [x.module for x in _members(holder, "") if x.module in self.units]
            if len({*map(type, members)}) < len(members):
                return members[-1]
        return None


def _members(parent: nn.Module, prefix: str) -> Iterator[_Member]:
    """Yield the children of `parent`, with plain lists opened at any depth."""
    for name, child in parent.named_children():
        if type(child) in _LISTS:
            yield from (x._replace(holder=child) for x in _members(child, f"{prefix}{name}."))
        else:
            yield _Member(prefix + name, child, parent)


def _size(module: nn.Module) -> int:
    """Count the convolutions and linear maps among a module's parts, by their weights."""
    parameters = (x for child in module.children() for x in child.named_parameters())
    return sum(name.endswith("weight") and values.ndim > 1 for name, values in parameters)
