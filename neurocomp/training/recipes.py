"""Everything that decides a training run, but for its data."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from neurocomp.datasets import catalogue
from neurocomp.errors import InputError, about, choose, listing

LIGHT = ("flip", "shift", "crop")
SCHEMES = {
    "none": (),
    "light": LIGHT,
    "heavier": (*LIGHT, "scale", "rotation", "shear", "contrast", "brightness"),
}

_Count = Annotated[int, Meta(ge=1)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Side = Annotated[int, Meta(ge=8)]


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields of a recipe's TOML file. docs/training.md explains each."""

    description: str = ""
    architecture: str
    epochs: _Count
    batch_size: Annotated[int, Meta(ge=2)]
    optimizer: Literal["sgd", "muon"] = "sgd"
    learning_rate: Annotated[float, Meta(gt=0, le=1e6)]
    # epochs after which the rate drops; with none it falls linearly
    milestones: tuple[float, ...] = ()
    decay: _Share = 0.1  # the factor on the learning rate at each milestone
    augmentation: str = "heavier"
    without: tuple[str, ...] = ()  # transformations that are left out of the augmentation
    regularize: bool = False  # whether `weight_decay` and `dropout` apply
    weight_decay: _Share = 0
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0
    invariance: _Share = 0  # α of Eq. 6.4 and 6.6
    class_invariance: _Share = 0  # β of Eq. 6.6
    copies: _Count = 8  # M: the augmented copies of each image in a batch, if α is above 0
    # the share of the training images that is used
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1
    image_size: tuple[_Side, _Side] | None = None  # height and width
    crop: _Side | None = None
    seed: Annotated[int, Meta(ge=0)] = 0

    @property
    def transformations(self) -> tuple[str, ...]:
        """The names of the transformations that augment each training image."""
        names = (name for name in SCHEMES[self.augmentation] if name != "crop" or self.crop)
        return tuple(name for name in names if name not in self.without)

    @property
    def group(self) -> int:
        """How many copies of each image a batch holds."""
        return self.copies if self.invariance else 1

    @property
    def cross_entropy(self) -> float:
        """The weight of cross-entropy in the objective: what the invariance terms leave of 1."""
        return round(1 - self.invariance - self.class_invariance, 9)

    def rate(self, done: float) -> float:
        """The factor on the learning rate, once the fraction `done` of the run has passed."""
        if self.milestones:
            return self.decay ** sum(done * self.epochs > x - 1e-9 for x in self.milestones)
        return min(done / 0.02 + 0.1, 1 - done)  # with a short warm-up


class PatchRecipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields of a recipe for Goodfellow et al.'s networks. docs/invariance.md explains each."""

    description: str = ""
    architecture: Literal["sae", "cdbn"]
    patch: Annotated[int, Meta(ge=8, le=128)]  # pixels
    patches: Annotated[int, Meta(ge=2, le=1_000_000)]
    units: Annotated[tuple[_Count, ...], Meta(min_length=1)]  # how many each layer has
    epochs: _Count  # for each layer
    batch_size: Annotated[int, Meta(ge=2)]
    learning_rate: Annotated[float, Meta(gt=0, le=1e6)]
    sparsity: Annotated[float, Meta(ge=0, lt=1)] = 0  # ρ; 0 for no penalty
    sparsity_weight: Annotated[float, Meta(ge=0, le=1e6)] = 1  # β
    weight_decay: _Share = 0  # λ
    seed: Annotated[int, Meta(ge=0)] = 0


def settings_of(recipe: Recipe | PatchRecipe) -> dict[str, Any]:
    """A recipe's fields as plain values, without the description, which affects nothing."""
    return {name: x for name, x in msgspec.to_builtins(recipe).items() if name != "description"}


def load_recipe(source: str | os.PathLike[str], **changes: Any) -> Recipe | PatchRecipe:
    """Load a recipe by its name or from a TOML file, and apply the `changes` that are not None.

    Milestones keep their relative place in a run that is made shorter or longer.
    """
    known, path = catalogue.recipes(), Path(source).expanduser()
    if path.suffix.lower() != ".toml":
        path = known[choose("recipe", str(source), known, "Or give a TOML file.")]
    with about(path.name):
        try:
            changes = {name: value for name, value in changes.items() if value is not None}
            fields = msgspec.toml.decode(path.read_bytes())
            if fields.get("architecture") in ("sae", "cdbn"):
                return _for_patches(msgspec.convert(fields, PatchRecipe), changes)
            _require_fields(changes, Recipe)
            written = msgspec.convert(fields, Recipe)
            recipe = msgspec.convert(msgspec.to_builtins(written) | changes, Recipe)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(str(error).replace("$.", "")) from error
    milestones = tuple(x * recipe.epochs / written.epochs for x in recipe.milestones)
    scheme = choose("augmentation", recipe.augmentation, SCHEMES)
    without = sorted({choose("transformation", x, SCHEMES["heavier"]) for x in recipe.without})
    if absent := [name for name in without if name not in SCHEMES[scheme]]:
        raise InputError(f"The scheme {scheme} has no {listing(absent)}.")
    recipe = replace(recipe, milestones=milestones, augmentation=scheme, without=tuple(without))
    if recipe.cross_entropy < 0:
        raise InputError(
            "invariance and class_invariance are shares of the loss: 1 at most in all."
        )
    if recipe.invariance and (recipe.copies < 2 or not recipe.transformations):
        raise InputError("Augmentation invariance needs augmentation, and 2 copies or more.")
    if recipe.regularize and not (recipe.weight_decay or recipe.dropout):
        raise InputError("regularize is set, but the recipe has neither weight_decay nor dropout.")
    if "weight_decay" in changes and not recipe.regularize:
        raise InputError("weight_decay applies only with regularize.")
    return recipe


def _for_patches(written: PatchRecipe, changes: dict[str, Any]) -> PatchRecipe:
    """Apply `changes` to a patch recipe and check it. `depth` keeps only the first layers."""
    if not 1 <= (depth := changes.pop("depth", len(written.units))) <= len(written.units):
        raise InputError(f"depth must be 1 to {len(written.units)}, not {depth}.")
    _require_fields(changes, PatchRecipe)
    changes = {"units": written.units[:depth]} | changes
    recipe = msgspec.convert(msgspec.to_builtins(written) | changes, PatchRecipe)
    if recipe.patches < recipe.batch_size:
        raise InputError(f"{recipe.patches} patches are fewer than a batch of {recipe.batch_size}.")
    top = (recipe.patch + 8) / 2 ** len(recipe.units) - 8  # after 9 × 9 kernels and 2 × 2 pools
    if recipe.architecture == "cdbn" and (top < 1 or top % 1):
        raise InputError(
            f"Its layers do not fit {recipe.patch} px. Try {2 ** len(recipe.units) * 12 - 8}."
        )
    return recipe


def _require_fields(changes: dict[str, Any], kind: type[msgspec.Struct]) -> None:
    if foreign := [name for name in changes if name not in kind.__struct_fields__]:
        raise InputError(f"This recipe takes no {listing(foreign)}.")
