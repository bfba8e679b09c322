"""Put a user's `state_dict` into a network, however their training code wrapped and saved it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import nn

from neurocomp.errors import InputError, about, listing
from neurocomp.networks.blocks import find_blocks
from neurocomp.networks.layers import weighted_modules
from neurocomp.networks.network import Network
from neurocomp.networks.state_dicts import State, chosen_prefix, prefixes_of, read_tensors, renamed

_OPTIONAL = "num_batches_tracked"  # It counts training steps, and changes no output.
_CLASSIFIER = re.compile(r"fc|heads?|head_dist|\w*classifier|aux\w*|AuxLogits|last_linear|pooler")
# The names of parts that come after the backbone, or that serve only its training.
_BESIDE_BACKBONE = re.compile(
    r"(?i)^fc|head|classif|aux|linear|pool|proj|pred|decoder|text|logit|loss|criterion|queue"
    r"|^center$|ema|metric"
)
_BOOKKEEPING = re.compile(r"(?i)optim|sched|scaler|rng|random|loops|callbacks|hyper")
_HINT = "Is --model its architecture? If you have changed that, give --model FILE.py:function."


def with_weights(network: Network, path: Path, key: str | None) -> Network:
    """Load the weights in `path` into `network`. `key` picks one of several sets in the file.

    Every weight of the backbone must be there, in its shape. The classifier may have another number
    of classes, or be absent. The result's `notes` say so, and name what was not used.
    """
    module = network.module
    with about(path.name):
        state, beside = _own_state(network, path, key)
        removed = _remove_absent_classifiers(module, state)
        _resize_classifiers(module, state)
        unused = [*_require_same_backbone(module, state, removed), *beside]
        module.load_state_dict(state, strict=False)
    notes = []
    if removed:
        notes.append(f"Its weights have no classifier, so {listing(removed)} was left out.")
    if unused:
        notes.append(f"These parts of its file of weights were not used: {listing(unused)}.")
    return replace(network, notes=(*network.notes, *notes))


def _own_state(network: Network, path: Path, key: str | None) -> tuple[State, list[str]]:
    """The file's weights under the network's own keys, and the names of the parts beside them."""
    wanted = network.module.state_dict()
    # torch.compile and DataParallel each add a word to the keys, at any depth.
    words = [x for x in ("_orig_mod", "module") if not any(x in k.split(".") for k in wanted)]
    tensors = {
        ".".join(x for x in name.split(".") if x not in words): values
        for name, values in read_tensors(path).items()
    }
    readings = [renamed(tensors, aliases) for aliases in _aliases(network, wanted)]
    found = [(stored, x) for stored in readings if (x := prefixes_of(stored, wanted))]
    if not found:
        raise InputError(
            f"None of its keys ({listing(tensors, 3) or 'it holds no tensor'}) is that of the "
            f"model's first layer ({listing(wanted, 3)}). {_HINT}"
        )
    stored, prefixes = max(found, key=lambda x: sum(x[1][0] + k in x[0] for k in wanted))
    prefix = chosen_prefix(prefixes, stored, wanted, path.name, key)
    others = tuple(x for x in prefixes if x != prefix and x.startswith(prefix))
    stored = {k: x for k, x in stored.items() if not k.startswith(others)}
    parent = re.sub(r"[^.]*\.$", "", prefix)
    siblings = (
        k.removeprefix(parent).partition(".")[0]
        for k, x in stored.items()
        if k.startswith(parent) and not k.startswith(prefix) and x.numel() > 1
    )
    state = {k.removeprefix(prefix): x for k, x in stored.items() if k.startswith(prefix)}
    return state, [x for x in dict.fromkeys(siblings) if not _BOOKKEEPING.search(x)]


def _aliases(network: Network, wanted: State) -> Iterator[dict[str, str]]:
    """Each way in which a file may spell the network's keys, as a map to its own spelling."""
    keys = {key: key for key in wanted} | network.former_keys
    yield keys
    parts = [name for name, _ in network.module.named_children()]
    # Only the first part was saved, as transformers' ViTModel is the `vit` of its classifier.
    first = f"{next(iter(parts), '')}."
    yield {old.removeprefix(first): key for old, key in keys.items() if old.startswith(first)}
    # The parts were numbered, by nn.Sequential(*network.children()).
    yield {
        f"{k}{key.removeprefix(part)}": key
        for k, part in enumerate(parts)
        for key in wanted
        if key.startswith(f"{part}.")
    }


def _remove_absent_classifiers(module: nn.Module, state: State) -> list[str]:
    """Take out the classifiers of which the file has nothing, and return their names."""

    def is_absent(name: str) -> bool:
        keys = module.get_submodule(name).state_dict()
        return bool(keys) and not any(f"{name}.{key}" in state for key in keys)

    named = [name for name, _ in module.named_children() if _CLASSIFIER.fullmatch(name)]
    removed = [*filter(is_absent, named)]
    last = _last_classifier(module)
    if last and is_absent(last) and last.partition(".")[0] not in removed:
        removed.append(last)
    for name in removed:
        module.set_submodule(name, nn.Identity())
    return removed


def _resize_classifiers(module: nn.Module, state: State) -> None:
    """Give the last layer the file's number of classes, and so any second classifier."""
    if not (last := _last_classifier(module)):
        return

    def sizes(name: str) -> tuple[int, int]:
        return len(module.get_parameter(f"{name}.weight")), len(state.get(f"{name}.weight", ()))

    n_classes, n_stored = sizes(last)
    for name in weighted_modules(module) if n_stored not in (0, n_classes) else ():
        if sizes(name) == (n_classes, n_stored):
            layer = module.get_submodule(name)
            for key, values in [*layer.named_parameters(recurse=False)]:
                setattr(layer, key, nn.Parameter(values.new_zeros(n_stored, *values.shape[1:])))


def _last_classifier(module: nn.Module) -> str | None:
    """The last weighted layer's name, if it is a linear map that lies outside all blocks."""
    if not (names := weighted_modules(module)):
        return None
    layer = module.get_submodule(name := names[-1])
    is_linear = isinstance(layer, nn.Linear) or getattr(layer, "kernel_size", None) == (1, 1)
    blocks = [x for x in find_blocks(module, lambda *_: False) if not _CLASSIFIER.fullmatch(x)]
    return name if is_linear and not any(name.startswith(f"{x}.") for x in blocks) else None


def _require_same_backbone(module: nn.Module, state: State, removed: list[str]) -> list[str]:
    """Refuse weights of another architecture, and name the file's heads that the network lacks.

    The file may have anything in the place of the classifiers that were `removed`.
    """
    wanted = module.state_dict()
    if missing := [k for k in wanted if k not in state and not k.endswith(_OPTIONAL)]:
        raise InputError(f"It lacks {listing(missing, 4)}. {_HINT}")
    shapes = {k: ((*state[k].shape,), (*x.shape,)) for k, x in wanted.items() if k in state}
    if unlike := [f"{k} is {a}, not {b}" for k, (a, b) in shapes.items() if a != b]:
        raise InputError(f"Its {listing(unlike, 2)}. Was it trained at this --input-size? {_HINT}")
    if broken := [k for k in shapes if state[k].isnan().any()]:
        raise InputError(f"Its {listing(broken, 3)} holds NaN, as after a run that diverged.")
    # A deeper network has every key of a shallower one, as ResNet-34 has those of ResNet-18.
    known = {*wanted, *dict(module.named_buffers())}
    extra = [k for k, x in state.items() if k not in known and x.is_floating_point() and x.ndim]
    parts, replaced = {k.partition(".")[0] for k in wanted}, tuple(f"{x}." for x in removed)
    tops = {k: k.partition(".")[0] for k in extra if not k.endswith("mask_token")}
    inside = [
        k
        for k, top in tops.items()
        if not k.startswith(replaced)
        if top in parts or not (_BESIDE_BACKBONE.search(top) or _BOOKKEEPING.search(top))
    ]
    if inside:
        raise InputError(f"It has {listing(inside, 4)}, which the model lacks. {_HINT}")
    return [*dict.fromkeys(tops.values())]
