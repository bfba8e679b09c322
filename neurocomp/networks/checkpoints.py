"""A network trained by `neurocomp train`, as a safetensors file that says what it is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from neurocomp.errors import InputError, listing
from neurocomp.formats.arrays.reading import is_array_file, matches
from neurocomp.storage.tensor_files import read_header, write_tensors

if TYPE_CHECKING:
    import torch

MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"  # all that resuming needs
_KIND = "network"
_NAME_ARCHITECTURE = "Name the architecture too, as in --model timm:resnet18 --weights FILE."


class Card(msgspec.Struct, frozen=True):
    """What the file's header holds."""

    architecture: str
    classes: tuple[str, ...]
    input_size: int
    recipe: dict[str, Any]
    data_sha256: str

    @property
    def classifies(self) -> bool:
        """Whether cross-entropy had a share of its loss."""
        shares = (self.recipe.get(name, 0) for name in ("invariance", "class_invariance"))
        return bool(self.classes) and round(sum(shares), 9) < 1


def write_network(path: Path, card: Card, state: dict[str, torch.Tensor]) -> None:
    """Write the weights `state` to a safetensors file, with `card` in its header."""
    arrays = {name: values.cpu().contiguous().numpy() for name, values in state.items()}
    write_tensors(path, arrays, _KIND, card=msgspec.json.encode(card).decode())


def read_card(path: Path) -> Card:
    """Read what a network's file says about it, without loading its weights."""
    if path.name == CHECKPOINT_FILE:
        raise InputError(f"{path} serves to resume a run. Its model is {MODEL_FILE}, beside it.")
    try:
        header = read_header(path, [_KIND], "neurocomp train", _NAME_ARCHITECTURE)
    except InputError:
        _refuse_other_files(path)
        raise
    try:
        return msgspec.json.decode(header.get("card", ""), type=Card)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}).") from error


def find_networks(pattern: str) -> dict[int, Path]:
    """Find the trained networks that `pattern` names, and return their files by seed.

    It may be a file, a run's folder, or a wildcard over runs that differ in their seed alone.
    """
    if not pattern or not (paths := matches(pattern)):
        return {}
    files = [x / MODEL_FILE if x.is_dir() else x for x in paths]
    if unfinished := [x.parent for x in files if not x.is_file()]:
        raise InputError(f"{listing(unfinished)} holds no {MODEL_FILE}. Has its training finished?")
    cards = [*map(read_card, files)]
    settings = [card.recipe | {"seed": None, "data": card.data_sha256} for card in cards]
    first = settings[0]
    if unlike := [key for key in first if any(x.get(key) != first[key] for x in settings)]:
        raise InputError(
            f"The runs {pattern} are not seeds of one model: {listing(unlike)} differ."
        )
    seeds = {card.recipe["seed"]: file for card, file in zip(cards, files, strict=True)}
    if len(seeds) < len(files):
        raise InputError(f"Several of the runs {pattern} have the same seed.")
    return dict(sorted(seeds.items()))


def lacks_processor(name: str) -> bool:
    """Whether `name` is a folder to which transformers saved a model without its preprocessing."""
    return Path(name).is_dir() and not any(Path(name).glob("*processor_config.json"))


def _refuse_other_files(path: Path) -> None:
    """Point to the option that takes a file of weights or of features."""
    if path.suffix.lower() in (".pt", ".pth", ".ckpt", ".bin", ".tar"):
        raise InputError(f"{path} holds only weights. {_NAME_ARCHITECTURE}")
    if path.with_name("config.json").exists() and not path.with_name(CHECKPOINT_FILE).exists():
        raise InputError(f"This is a folder of transformers. Give it as hf:{path.parent}")
    if is_array_file(path):
        raise InputError(f"{path} holds arrays. Give it with --features, or with --model-rdms.")
