"""Put a user's `state_dict` into a network, however their training code wrapped and saved it."""

import argparse
import pickle
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from neurocomp.errors import InputError, about, is_out_of_memory, listing
from neurocomp.networks.blocks import find_blocks
from neurocomp.networks.layers import weighted_modules
from neurocomp.networks.network import Network

type State = dict[str, torch.Tensor]

_OPTIONAL = "num_batches_tracked"  # It counts training steps, and changes no output.
_REGISTERS = re.compile(r"^(reg|register|storage|dist)_tokens?$")


def with_weights(network: Network, path: Path, key: str | None) -> Network:
    """Load the weights in `path` into `network`. `key` picks one of several sets in the file.

    Every weight of the backbone must be there, in its shape. The classifier may have another number
    of classes, or be absent. The result's `notes` say so, and name what was not used.
    """
    module = network.module
    with about(path.name):
        stored = {_renamed(k, network.former_keys): x for k, x in _read(path).items()}
        prefix = _prefix(stored, module.state_dict(), key, path)
        state = {k.removeprefix(prefix): x for k, x in stored.items() if k.startswith(prefix)}
        removed = _fit_classifier(module, state)
        unused = _require_same_backbone(module, state, removed)
        module.load_state_dict(state, strict=False)
    notes = [f"Its weights have no classifier, so {removed} was left out."] if removed else []
    if unused:
        notes.append(f"These parts of its file of weights were not used: {listing(unused)}.")
    return replace(network, notes=(*network.notes, *notes))


def _read(path: Path) -> State:
    """Every tensor in the file, by its keys at all depths, joined with dots."""
    try:
        if path.suffix.lower() == ".safetensors":
            return dict(_tensors(load_file(path), ""))
        # Training scripts often save their arguments too. A Namespace only holds values.
        with torch.serialization.safe_globals([argparse.Namespace]):
            return dict(_tensors(torch.load(path, "cpu", weights_only=True), ""))
    except Exception as error:  # Each format has its own errors for a damaged file.
        if isinstance(error, PermissionError) or is_out_of_memory(error):
            raise
        kind = re.search(r"GLOBAL (\S+)|(TorchScript)", str(error))
        if not kind:
            cause = "" if isinstance(error, pickle.UnpicklingError) else f" ({error})"
            raise InputError(f"It is damaged, or no file of PyTorch's weights{cause}.") from error
        raise InputError(
            f"It holds an object ({kind[1] or kind[2]}) whose loading could run code, so it is not "
            "loaded. Where it was trained, save only the weights: "
            "torch.save(model.state_dict(), FILE)."
        ) from error


def _tensors(value: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name.removesuffix(".").replace("_orig_mod.", ""), value  # from torch.compile
    elif isinstance(value, Mapping | list | tuple):
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(member, f"{name}{key}.")


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to cut a key at a dot: `a.b` gives `` with `a.b`, and `a.` with `b`."""
    cuts = [0, *(dot.end() for dot in re.finditer(r"\.", name))]
    return [(name[:cut], name[cut:]) for cut in cuts]


def _renamed(name: str, former: dict[str, str]) -> str:
    """A key with its end in today's spelling, if that end is one of the `former` keys."""
    return next((start + former[end] for start, end in _splits(name) if end in former), name)


def _prefix(stored: State, wanted: State, key: str | None, path: Path) -> str:
    """What stands before the network's own keys in the file, such as `state_dict.module.`."""
    votes = Counter(start for name in stored for start, end in _splits(name) if end in wanted)
    if not votes:
        raise InputError(
            f"None of its keys ({listing(stored, 3) or 'it holds no tensor'}) is one of the "
            f"model's ({listing(wanted, 3)}). Is --model its architecture?"
        )
    # A second set, such as a running average, may lack the classifier or the buffers.
    prefixes = [x for x, count in votes.most_common() if 2 * count > max(votes.values())]
    prefixes = [x for x in prefixes if not any(x != y and _is_part(x, y, wanted) for y in prefixes)]
    choices = listing(f"{path.name}:{x.removesuffix('.')}" for x in prefixes if x)
    if key and not (prefixes := [x for x in prefixes if f".{key}." in f".{x}"]):
        advice = f"Choose from: {choices}." if choices else "It has one set, so leave that out."
        raise InputError(f"It has no weights under {key!r}. {advice}")
    first, *others = prefixes
    for other in others:
        pairs = ((stored.get(first + name), stored.get(other + name)) for name in wanted)
        if any(a is not None and b is not None and not torch.equal(a, b) for a, b in pairs):
            raise InputError(f"It holds several sets of weights. Pick one: {choices}.")
    return first


def _is_part(prefix: str, other: str, wanted: State) -> bool:
    """Whether `prefix` only leads into a part of the network that stands under `other`."""
    inner = prefix.removeprefix(other)
    return prefix.startswith(other) and any(name.startswith(inner) for name in wanted)


def _fit_classifier(module: nn.Module, state: State) -> str | None:
    """Give the last layer the file's number of classes.

    If the file has no such layer, it is removed from the network, and its name is returned.
    """
    names = weighted_modules(module)
    if not names or not _is_classifier(module, last := names[-1]):
        return None
    n_classes = len(module.get_submodule(last).get_parameter("weight"))
    if f"{last}.weight" not in state:
        module.set_submodule(last, nn.Identity())
        return last
    n_stored = len(state[f"{last}.weight"])
    for name in names if n_stored != n_classes else ():  # Some networks have a second classifier.
        layer, stored = module.get_submodule(name), state.get(f"{name}.weight", ())
        if (len(layer.get_parameter("weight")), len(stored)) == (n_classes, n_stored):
            for key, values in [*layer.named_parameters(recurse=False)]:
                setattr(layer, key, nn.Parameter(values.new_zeros(n_stored, *values.shape[1:])))
    return None


def _is_classifier(module: nn.Module, name: str) -> bool:
    """Whether the last weighted layer is a linear map of the features, outside all blocks."""
    layer = module.get_submodule(name)
    is_linear = isinstance(layer, nn.Linear) or getattr(layer, "kernel_size", None) == (1, 1)
    blocks = find_blocks(module, lambda *_: False)
    return is_linear and not any(name.startswith(f"{block}.") for block in blocks)


def _require_same_backbone(module: nn.Module, state: State, removed: str | None) -> list[str]:
    """Refuse weights of another architecture, and name the file's parts that the network lacks.

    The file may have anything in the place of the classifier that was `removed`.
    """
    replaced = (f"{removed}.",) if removed else ()
    wanted, hint = module.state_dict(), "Is --model its architecture?"
    if missing := [k for k in wanted if k not in state and not k.endswith(_OPTIONAL)]:
        raise InputError(f"It lacks {listing(missing, 4)}. {hint}")
    shapes = {k: ((*state[k].shape,), (*x.shape,)) for k, x in wanted.items() if k in state}
    if unlike := [f"{k} is {a}, not {b}" for k, (a, b) in shapes.items() if a != b]:
        raise InputError(f"Its {listing(unlike, 2)}. {hint} Was it trained at this --input-size?")
    if broken := [k for k in shapes if state[k].isnan().any()]:
        raise InputError(f"Its {listing(broken, 3)} holds NaN, as after a run that diverged.")
    # A deeper network has every key of a shallower one, as ResNet-34 has those of ResNet-18.
    known = {*wanted, *dict(module.named_buffers())}
    extra = [k for k in state if k not in known and not k.endswith(_OPTIONAL)]
    parts = {name.partition(".")[0] for name in wanted}
    inside = [k for k in extra if k.partition(".")[0] in parts or _REGISTERS.match(k)]
    if inside := [k for k in inside if state[k].is_floating_point() and not k.startswith(replaced)]:
        raise InputError(f"It has {listing(inside, 4)}, which the model lacks. {hint}")
    return [*dict.fromkeys(k.partition(".")[0] for k in extra if state[k].is_floating_point())]
