"""Read a file of PyTorch's weights without running any code, and find one network's among them."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from neurocomp.errors import InputError, is_out_of_memory, listing

type State = dict[str, torch.Tensor]

_RESAVE = "Where it was trained, save only the weights: torch.save(model.state_dict(), FILE)."
# Training scripts save these beside the weights, as a best score or a folder's name.
_PLAIN_VALUES = [
    *(f"numpy.{x}.multiarray.{y}" for x in ("core", "_core") for y in ("scalar", "_reconstruct")),
    *(f"pathlib.{x}{y}Path" for x in ("", "_local.") for y in ("", "Posix", "Windows")),
    "numpy.dtype",
    "numpy.ndarray",
    "argparse.Namespace",
    "types.SimpleNamespace",
    "builtins.range",
    "torch.torch_version.TorchVersion",
]
_PLAIN_DICTS = [
    "collections.defaultdict",
    *(f"lightning{x}.utilities.data.AttributeDict" for x in (".fabric", "_fabric")),
]


class _Skipped:
    """Stands in for a plain value that we do not need, so that its own class is never called."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, _: Any) -> None: ...


def read_tensors(path: Path) -> State:
    """Every tensor in the file, by its keys at all depths, joined with dots."""
    stand_ins: list[Any] = [(_Skipped, name) for name in _PLAIN_VALUES]
    stand_ins += [(_empty_dict, name) for name in _PLAIN_DICTS]
    stand_ins += [(_Skipped, f"builtins.{name}") for name in ("list", "dict", "int", "float")]
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):
            return dict(_tensors(torch.load(path, "cpu", weights_only=True), ""))
    except Exception as error:  # Each format has its own errors for a damaged file.
        if isinstance(error, PermissionError) or is_out_of_memory(error):
            raise
        if kind := re.search(r"GLOBAL (\S+)|(TorchScript)", str(error)):
            raise InputError(
                f"It holds an object ({kind[1] or kind[2]}) whose loading could run code, so it is "
                f"not loaded. {_RESAVE}"
            ) from error
        raise InputError(
            "PyTorch's safe loader cannot read it. It is damaged, or was saved in an old format or "
            f"with another pickle protocol. {_RESAVE}"
        ) from error


def _empty_dict(*_: Any) -> dict[Any, Any]:
    return {}


def _tensors(value: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name.removesuffix("."), value
    elif isinstance(value, Mapping | list | tuple):
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(member, f"{name}{key}.")


def renamed(stored: State, aliases: Mapping[str, str]) -> State:
    """The same tensors, with the longest end of each key that is an alias replaced."""

    def new_name(name: str) -> str:
        return next((start + aliases[end] for start, end in _splits(name) if end in aliases), name)

    return {new_name(name): values for name, values in stored.items()}


def prefixes_of(stored: State, wanted: State) -> list[str]:
    """What stands before each copy of the network's keys in the file, such as `state_dict.net.`.

    A copy is known by the network's first weight matrix, which a CLIP's text tower lacks, for
    example. The most complete copy comes first, and what is not half as complete is left out.
    """
    first = next((k for k, x in wanted.items() if k.endswith("weight") and x.ndim > 1), "")
    first = first or next(iter(wanted), "")
    starts = [start for name in stored for start, end in _splits(name) if end == first]
    sizes = {
        start: sum(
            stored[start + k].shape == x.shape for k, x in wanted.items() if start + k in stored
        )
        for start in starts
    }
    most = max(sizes.values(), default=0)
    return sorted((x for x in sizes if 2 * sizes[x] >= most), key=lambda x: -sizes[x])


def chosen_prefix(
    prefixes: list[str], stored: State, wanted: State, file: str, key: str | None
) -> str:
    """The one of `prefixes` that `key` names. Without a key, all must hold the same weights."""
    choices = listing(f"{file}:{x.removesuffix('.') or '.'}" for x in prefixes)
    if key:
        start = "".join(f"{x}." for x in key.split(".") if x not in ("", "module"))
        exact = [x for x in prefixes if x == start]
        if not (prefixes := exact or [x for x in prefixes if f".{start}" in f".{x}"]):
            raise InputError(f"It has no weights under {key!r}. Choose from: {choices}.")
    first, *others = prefixes
    for other in others:
        pairs = ((stored.get(first + name), stored.get(other + name)) for name in wanted)
        if any(a is not None and b is not None and not torch.equal(a, b) for a, b in pairs):
            raise InputError(f"It holds several sets of weights. Pick one: {choices}.")
    return first


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to cut a key after a dot, or before its start: the longest end comes first."""
    cuts = [0, *(dot.end() for dot in re.finditer(r"\.", name))]
    return [(name[:cut], name[cut:]) for cut in cuts]
