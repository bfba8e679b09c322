"""From a model's name to a way of building it. Names are checked here; nothing is loaded yet."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from neurocomp.datasets import catalogue
from neurocomp.errors import InputError, choose
from neurocomp.networks.checkpoints import CHECKPOINT_FILE, MODEL_FILE, find_networks, read_card
from neurocomp.networks.network import Network
from neurocomp.options.types import ModelSource
from neurocomp.storage.cache import digest
from neurocomp.storage.files import sha256

OTHER_MODELS = {
    "pixels": "The images themselves, as a baseline",
    "PATH": "A run of `neurocomp train`; or a quoted pattern of several seeds",
    "timm:NAME": "Any pretrained model of timm, such as timm:vgg16.tv_in1k",
    "torchvision:NAME": "Any classifier of torchvision, such as torchvision:alexnet",
    "untrained:MODEL": "Any network above with random weights from --seed, as a baseline",
    "prf:MAP": "A map seen through template pRFs of V1 to V3, such as prf:icf",
}


@dataclass(frozen=True)
class Model:
    """A model that has been named but not loaded: how to build it, and what is known of it."""

    name: str
    build: Callable[[], Network]  # a new network, which the caller may alter
    identity: str | None = None  # stands for weights and preprocessing, if known without building
    weights_sha256: str | None = None
    caveats: tuple[str, ...] = ()
    has_layers: bool = True
    classes: tuple[str, ...] = ()  # of its outputs, where they are known
    classifies: bool = True  # false if it was trained without cross-entropy
    seeds: dict[int, Model] = field(default_factory=dict)  # if it stands for several networks


def resolve(source: ModelSource, input_size: int | None, seed: int) -> Model:
    """Find the model that `source` names, without loading it.

    `input_size`, in pixels, replaces the model's usual one. `seed` draws the weights of
    `untrained:` models.
    """

    def builder(function: str, *arguments: Any) -> Callable[[], Network]:
        return lambda: getattr(_builders(), function)(*arguments, input_size)

    def from_file(name: str, path: Path, seed: int | None = None, *caveats: str) -> Model:
        weights, card = sha256(path), read_card(path)
        build = builder("from_file", path, seed)
        return Model(
            name,
            build,
            digest(weights, seed),
            weights if seed is None else None,
            caveats,
            classes=card.classes,
            classifies=card.classifies,
        )

    if isinstance(source, os.PathLike):
        source = str(Path(source).expanduser().absolute())
    if not isinstance(source, str):
        module = source.module if isinstance(source, Network) else source
        if isinstance(module, type) or not hasattr(module, "named_modules"):
            kind = type(module).__name__
            raise InputError(f"A model is a name or an instance of torch.nn.Module, not a {kind}.")
        return Model(type(module).__name__, builder("from_module", source))

    name = source.removeprefix("untrained:")
    prefix, random_seed = ("untrained:", seed) if name != source else ("", None)
    library, colon, architecture = name.partition(":")
    if colon and library in ("timm", "torchvision"):
        architecture = getattr(_builders(), f"{library}_name")(architecture, random_seed is None)
        return Model(source, builder(f"from_{library}", architecture, random_seed))

    checkpoints, trained = catalogue.checkpoints(), catalogue.trained()
    names = [*checkpoints, *trained] if prefix else [*checkpoints, *trained, "pixels"]
    if name.casefold() in names and Path(name, CHECKPOINT_FILE).is_file():
        raise InputError(f"{name} is both a model of ours and a run here. For the run: ./{name}")
    if name.casefold() not in names and (runs := find_networks(name)):
        path = Path(name.removesuffix(MODEL_FILE)).resolve()
        title = path.parent.name if path.name == "*" else path.name.removesuffix(".safetensors")
        seeds = {k: from_file(prefix + title, path, random_seed) for k, path in runs.items()}
        first = next(iter(seeds.values()))
        return replace(first, seeds=seeds) if len(seeds) > 1 and not prefix else first
    hint = "Or use a trained run, timm:NAME, torchvision:NAME, untrained:MODEL or prf:MAP."
    name = choose("model", name, names, hint)
    if name == "pixels":
        return Model(name, builder("pixels"), identity=name, has_layers=False)
    if name in trained:
        caveats = [] if prefix else [trained[name].caveat]
        return from_file(prefix + name, catalogue.trained_weights(name), random_seed, *caveats)
    entry = checkpoints[name]
    return Model(
        prefix + name,
        builder("from_catalogue", name, entry, random_seed),
        identity=digest(entry, random_seed),
        weights_sha256=None if prefix else entry.sha256,
        caveats=() if prefix else (entry.caveat,),
    )


def _builders() -> Any:
    return import_module("neurocomp.networks.builders")
