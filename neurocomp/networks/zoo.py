"""From a model's name to a way of building it. Names are checked here; nothing is loaded yet."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from neurocomp.datasets import catalogue
from neurocomp.errors import InputError, about, choose
from neurocomp.formats.arrays.reading import split_name
from neurocomp.networks.checkpoints import (
    CHECKPOINT_FILE,
    MODEL_FILE,
    find_networks,
    lacks_processor,
    read_card,
)
from neurocomp.networks.network import Network
from neurocomp.options.models import Settings
from neurocomp.options.specs import ModelSpec, split_prefix
from neurocomp.options.types import ModelSource
from neurocomp.storage.cache import digest
from neurocomp.storage.files import sha256

OTHER_MODELS = {
    "pixels": "The images themselves, as a baseline",
    "PATH": "A run of `neurocomp train`; or a quoted pattern of several seeds",
    "timm:NAME": "Any pretrained model of timm, such as timm:vgg16.tv_in1k",
    "torchvision:NAME": "Any classifier of torchvision, such as torchvision:alexnet",
    "hf:NAME": "A vision model of transformers, such as hf:facebook/dinov2-small",
    "open_clip:NAME": "The image tower of a CLIP, such as open_clip:ViT-B-32.openai",
    "untrained:MODEL": "Any network above with random weights from --seed, as a baseline",
    "FILE.py:FUNCTION": "The torch module that a function of yours returns",
    "prf:MAP": "A map seen through template pRFs of V1 to V3, such as prf:icf",
}
# For each prefix, our module that builds its models, and the package that they need.
_LIBRARIES = {
    "timm": ("builders", "timm"),
    "torchvision": ("builders", "torchvision"),
    "hf": ("hubs", "transformers"),
    "open_clip": ("hubs", "open_clip_torch"),
}
_UNTRAINED = "untrained:"
_RESCALES = (
    "torchvision's pretrained version rescales its input, and weights do not show whether yours "
    "does. If you fine-tuned that version, write mean=0.5 std=0.5 after the model's name. "
    "Otherwise write the mean= and std= of your training."
)
_NO_PROCESSOR = (
    "Its folder has no image processor. Save one there, or write the mean= and std= of its "
    "training after its name, as in 'hf:FOLDER mean=0.5 std=0.5'."
)


@dataclass(frozen=True)
class Model:
    """A model that has been named but not loaded: how to build it, and what is known of it."""

    name: str
    build: Callable[[], Network]  # a new network, which the caller may alter
    identity: str | None = None  # stands for weights and preprocessing, if known without building
    weights_sha256: str | None = None
    caveats: tuple[str, ...] = ()
    own_settings: dict[str, Any] = field(default_factory=dict)  # These replace the command's.
    classes: tuple[str, ...] = ()  # of its outputs, where they are known
    classifies: bool = True  # false if it was trained without cross-entropy
    seeds: dict[int, Model] = field(default_factory=dict)  # if it stands for several networks
    # Stands for a library's model by its name alone. Unlike `identity`, it misses new weights.
    reference: str | None = None
    unknown_colours: str = ""  # why the user has to give its `mean` and `std`, if they do

    def settings(self, common: Settings) -> Settings:
        """The command's settings, with this model's own in their place."""
        return replace(common, **self.own_settings)


def resolve(source: ModelSource, input_size: int | None, seed: int) -> Model:
    """Find the model that `source` names, without loading it.

    `input_size`, in pixels, replaces the model's usual one. `seed` draws the weights of
    `untrained:` models.
    """
    spec = ModelSpec.of(source)
    size, is_replaced = spec.input_size or input_size, spec.weights is not None
    if is_replaced and not takes_weights(spec.model):
        raise InputError(f"{spec.model} takes no weights. Name an architecture, as timm:resnet18.")
    if isinstance(spec.model, str):
        model = _named(spec.model, size, seed, is_replaced)
    elif isinstance(spec.model, os.PathLike):
        model = _named(str(Path(spec.model).expanduser().absolute()), size, seed, is_replaced)
    else:
        model = _given(spec.model, size)
    seeds = {k: _as_specified(x, spec) for k, x in model.seeds.items()}
    return replace(_as_specified(model, spec), seeds=seeds)


def takes_weights(source: Any) -> bool:
    """Whether `source` names an architecture, and not a baseline, a map or features."""
    if not isinstance(source, str):
        return True
    return split_prefix(source)[0] in ("", "hf:") and source.casefold() != "pixels"


def short_name(source: Any) -> str:
    """A model's name without this machine's folders, which results must not give away."""
    if not isinstance(source, str | os.PathLike):
        return type(source.module if isinstance(source, Network) else source).__name__
    prefix, rest = split_prefix(os.fspath(source))
    path = Path(rest).expanduser()
    return prefix + (
        path.resolve().name if path.exists() or path.is_absolute() or ".py:" in rest else rest
    )


def _as_specified(model: Model, spec: ModelSpec) -> Model:
    """The model with the name, settings, weights and normalisation that `spec` gives it."""
    own = model.own_settings | spec.own_settings()
    model = replace(model, name=spec.name or model.name, own_settings=own)
    colours = {name: x for name in ("mean", "std") if (x := getattr(spec, name))}
    if model.unknown_colours and len(colours) < 2:
        raise InputError(f"{model.name}: {model.unknown_colours}")
    if spec.weights is None and not colours:
        return model
    with about(model.name):
        path, key = (None, None) if spec.weights is None else split_name(spec.weights)
    weights = sha256(path) if path else model.weights_sha256

    def build() -> Network:
        network = model.build().normalized(**colours)
        return _module("weights").with_weights(network, path, key) if path else network

    base = model.identity or (model.reference if path else None)
    identity = base and digest(base, weights, key, colours)
    changed = replace(model, build=build, identity=identity, weights_sha256=weights, reference=None)
    return replace(changed, caveats=(), classes=(), classifies=True) if path else changed


def _given(source: Any, size: int | None) -> Model:
    """The model of a module or a `Network` that was handed over in Python."""
    module = source.module if isinstance(source, Network) else source
    if isinstance(module, type) or not hasattr(module, "named_modules"):
        kind = type(module).__name__
        raise InputError(f"A model is a name or an instance of torch.nn.Module, not a {kind}.")
    return Model(short_name(source), _builder("builders", "from_module", source, size))


def _named(source: str, size: int | None, seed: int, is_replaced: bool) -> Model:
    """The model of a name. If its weights are to be replaced, the usual ones are not fetched."""
    name = source.removeprefix(_UNTRAINED)
    prefix = source.removesuffix(name)
    random_seed = seed if prefix else 0 if is_replaced else None
    library, colon, architecture = name.partition(":")
    if colon and library in _LIBRARIES:
        model = _of_library(prefix, library, architecture, random_seed, size)
        rescales = is_replaced and re.match(r"(?i)torchvision:(googlenet|inception_v3)", name)
        return replace(model, unknown_colours=_RESCALES) if rescales else model
    if code := re.fullmatch(r"(.*\.py)(?::(\w*))?", name):
        if prefix or not code[2]:
            raise InputError(f"Name the function that builds the model: {code[1]}:FUNCTION.")
        path = split_name(code[1])[0]
        return Model(short_name(name), _builder("builders", "from_code", path, code[2], seed, size))

    checkpoints, trained = catalogue.checkpoints(), catalogue.trained()
    names = [*checkpoints, *trained] if prefix else [*checkpoints, *trained, "pixels"]
    if name.casefold() in names and Path(name, CHECKPOINT_FILE).is_file():
        raise InputError(f"{name} is both a model of ours and a run here. For the run: ./{name}")
    if name.casefold() not in names and (runs := find_networks(name)):
        path = Path(name.removesuffix(MODEL_FILE)).resolve()
        title = path.parent.name if path.name == "*" else path.name.removesuffix(".safetensors")
        seeds = {k: _of_run(prefix + title, file, random_seed, size) for k, file in runs.items()}
        first = next(iter(seeds.values()))
        return replace(first, seeds=seeds) if len(seeds) > 1 and random_seed is None else first
    hint = "Or use a trained run, timm:NAME, hf:NAME, or another kind from `neurocomp list`."
    name = choose("model", name, names, hint)
    if name == "pixels":
        build = _builder("builders", "pixels", size)
        return Model(name, build, identity=name, own_settings={"layers": (), "pool": "none"})
    if name in trained:
        model = _of_run(prefix + name, catalogue.trained_weights(name), random_seed, size)
        return replace(model, caveats=() if prefix else (trained[name].caveat,))
    entry = checkpoints[name]
    return Model(
        prefix + name,
        _builder("builders", "from_catalogue", name, entry, random_seed, size),
        identity=digest(entry, random_seed),
        weights_sha256=None if prefix else entry.sha256,
        caveats=() if prefix else (entry.caveat,),
    )


def _of_library(prefix: str, library: str, name: str, seed: int | None, size: int | None) -> Model:
    module, package = _LIBRARIES[library]
    try:
        release = version(package)
    except PackageNotFoundError:
        raise InputError(
            f"{library}: models need {package}. In neurocomp's folder, run: pip install '.[hubs]'"
        ) from None
    title, folder = short_name(f"{prefix}{library}:{name}"), Path(name).expanduser()
    is_local = folder.is_dir() if library == "hf" else name.startswith("local-dir:")
    if library == "hf":
        if not is_local and name.startswith((".", "/", "~")):
            raise InputError(f"There is no folder {name}.")
        name = str(folder) if is_local else name
    else:
        name = getattr(_module(module), f"{library}_name")(name, seed is None)
    if library == "open_clip":  # Its tags are different models, so the name shows which it is.
        title = f"{prefix}{library}:{folder.name if is_local else name}"
    build = _builder(module, f"from_{library}", name, seed, size)
    if library == "hf" and lacks_processor(name):
        return Model(title, build, unknown_colours=_NO_PROCESSOR)
    return Model(title, build, reference=None if is_local else digest(library, release, name, seed))


def _of_run(name: str, path: Path, seed: int | None, size: int | None) -> Model:
    """The model of a file that `neurocomp train` wrote."""
    weights, card = sha256(path), read_card(path)
    return Model(
        name,
        _builder("builders", "from_file", path, seed, size),
        identity=digest(weights, seed),
        weights_sha256=weights if seed is None else None,
        classes=card.classes,
        classifies=card.classifies,
    )


def _builder(module: str, function: str, *arguments: Any) -> Callable[[], Network]:
    return lambda: getattr(_module(module), function)(*arguments)


def _module(name: str) -> Any:
    """Import one of the modules that need torch, now that it is needed."""
    return import_module(f"neurocomp.networks.{name}")
