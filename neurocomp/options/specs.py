"""A model with settings of its own, as in `--model 'timm:resnet18 layers=layer4.* name=Mine'`."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from neurocomp.errors import InputError, about, choose, listing
from neurocomp.options.declaring import Option, Options, declarations
from neurocomp.options.types import FeatureArrays, FieldPooling, File, Names, NetworkSource

MAX_INPUT_SIZE = 2048
FEATURES = "features:"
_PREFIXES = re.compile(rf"^(untrained:)?(prf:|hf:|{FEATURES})?")  # A path may follow these.


def layer_patterns(layers: Any) -> tuple[str, ...]:
    """One pattern an item, however commas, spaces and lists have divided them."""
    names = [layers] if isinstance(layers, str) or not isinstance(layers, Iterable) else layers
    return tuple(" ".join(map(str, names)).replace(",", " ").split())


def split_prefix(source: str) -> tuple[str, str]:
    """Split a model's name where a path could begin: `hf:./mine` gives `hf:` and `./mine`."""
    rest = _PREFIXES.sub("", source)
    return source.removesuffix(rest), rest


@dataclass(frozen=True)
class ModelSpec(Options):
    """A model with its own name, weights, layers, pooling or preprocessing.

    What it leaves unsaid follows the command's options. In text, these settings follow the model
    as `key=value`, with spaces between them: `timm:resnet18 weights=mine.pt pool=mean name=Mine`.
    """

    model: Annotated[NetworkSource | FeatureArrays, Option(None, "", "What `model=` takes.")]
    _: KW_ONLY
    name: Annotated[str | None, Option(None, "", "Its name in tables and figures.")] = None
    weights: Annotated[File | None, Option(None, "", "A file with its `state_dict`.")] = None
    layers: Annotated[
        Names | None, Option(None, "", "The modules to read.", parse=layer_patterns)
    ] = None
    pool: Annotated[
        FieldPooling | None, Option(None, "", "none, mean or cls; or prf, in `encode`.")
    ] = None
    input_size: Annotated[
        int | None, Option(None, "", "The side of its input.", within=(2, MAX_INPUT_SIZE))
    ] = None
    mean: Annotated[Sequence[float] | None, Option(None, "", "Subtracted from RGB in [0, 1].")] = (
        None
    )
    std: Annotated[
        Sequence[float] | None, Option(None, "", "What RGB is then divided by.", is_positive=True)
    ] = None

    @classmethod
    def of(cls, source: Any) -> ModelSpec:
        """The model and the settings that a value of `--model` gives."""
        if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110
            return source if isinstance(source, cls) else cls(source)
        model, *settings = re.split(r"\s+([A-Za-z_-]+)=", source.strip())
        with about(model):
            return cls.from_pairs(model, zip(settings[::2], settings[1::2], strict=True))

    @classmethod
    def from_pairs(cls, model: str, pairs: Iterable[tuple[str, Any]]) -> ModelSpec:
        """Build a spec from each setting's key and value. Numbers may be written as text."""
        declared = {name: x for name, x in declarations(cls).items() if name != "model"}
        values: dict[str, Any] = {}
        for key, value in pairs:
            if (name := choose("setting", key.replace("-", "_"), declared)) in values:
                raise InputError(f"It has {name}= twice. Give it once.")
            if value == "":
                raise InputError(f"{name}= needs a value.")
            is_number = isinstance(value, str) and declared[name].scalar is not str
            values[name] = _numbers(name, value, declared[name].scalar) if is_number else value
        return cls(model, **values)

    def require_only(self, what: str, *allowed: str) -> None:
        """Refuse all settings but those `allowed`. `what` names the kind of model."""
        given = [
            x for x in declarations(ModelSpec) if x != "model" and getattr(self, x) is not None
        ]
        if others := [name for name in given if name not in allowed]:
            raise InputError(f"{what} cannot take {others[0]}=, but only: {listing(allowed)}.")

    def in_words(self) -> str:
        """Its layers, pooling and preprocessing as they are written in text."""
        values = self.own_settings() | {"mean": self.mean, "std": self.std}
        lists = {name: x if isinstance(x, tuple) else [x] for name, x in values.items() if x}
        return " ".join(f"{name}={','.join(map(str, x))}" for name, x in lists.items())

    def own_settings(self) -> dict[str, Any]:
        """Those of its settings that replace the command's options of the same name."""
        settings = {name: getattr(self, name) for name in ("layers", "pool", "input_size")}
        return {name: value for name, value in settings.items() if value is not None}


def _numbers(name: str, text: str, kind: type) -> Any:
    try:
        first, *others = map(kind, text.split(","))
    except ValueError:
        raise InputError(f"Expected `{kind.__name__}` for {name}, not {text!r}.") from None
    return [first, *others] if others else first
