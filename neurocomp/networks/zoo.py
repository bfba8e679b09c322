"""From a model's name to a way of building it. Names are checked here; nothing is loaded yet."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from neurocomp.data import catalogue
from neurocomp.data.cache import digest
from neurocomp.errors import InputError, choose
from neurocomp.networks.network import Network

if TYPE_CHECKING:
    from torch import nn

ModelSource: TypeAlias = "str | Network | nn.Module"

OTHER_MODELS = {
    "pixels": "The images themselves, as a baseline",
    "timm:NAME": "Any pretrained model of timm, such as timm:vgg16.tv_in1k",
    "torchvision:NAME": "Any classifier of torchvision, such as torchvision:alexnet",
    "untrained:MODEL": "Any network above with random weights from --seed, as a baseline",
    "prf:MAP": "A map seen through template pRFs of V1 to V3, such as prf:icf; for `rsa` only",
}


@dataclass(frozen=True)
class Model:
    name: str
    build: Callable[[], Network]  # a new network, which the caller may alter
    identity: str | None = None  # stands for weights and preprocessing, if known without building
    weights_sha256: str | None = None
    caveats: tuple[str, ...] = ()
    has_layers: bool = True


def resolve(source: ModelSource, input_size: int | None, seed: int) -> Model:
    """The model that `source` names. `input_size` overrides its own; `seed` is for `untrained:`."""

    def builder(function: str, *arguments: Any) -> Callable[[], Network]:
        return lambda: getattr(_builders(), function)(*arguments, input_size)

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

    checkpoints = catalogue.checkpoints()
    hint = "Or use timm:NAME, torchvision:NAME, untrained:MODEL or, with `rsa`, prf:MAP."
    name = choose("model", name, [*checkpoints] if prefix else [*checkpoints, "pixels"], hint)
    if name == "pixels":
        return Model(name, builder("pixels"), identity=name, has_layers=False)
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
