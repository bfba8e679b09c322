"""A sweep's TOML file. Its keys are the options of `rsa` and `train`, and a list is an axis."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from neurocomp.data.classes import CIFAR
from neurocomp.data.sources import as_list
from neurocomp.data.tables import read_text
from neurocomp.errors import InputError, about, choose
from neurocomp.training.recipes import PatchRecipe, Recipe
from neurocomp.workflows.train import RECIPE_OPTIONS, recipe_of

MAX_MODELS = 2000


class RSAGrid(msgspec.Struct, frozen=True):
    model: str | list[str] = []
    dataset: str | list[str] = []
    roi: str | list[str] = []
    images: str | None = None  # a lab's own, with its RDMs by region
    brain: dict[str, str | list[str]] = {}
    brain_axis: str | None = None
    radius: float | None = None
    metric: str | None = None
    bootstrap: int = 1000
    seed: int = 0
    layers: str | list[str] | None = None
    distance: str = "correlation"
    center: str = "none"
    input_size: int | None = None
    precision: str = "fp32"
    memory: float | None = None


class _Running(msgspec.Struct):
    """The options of `train` that are no part of a recipe."""

    recipe: str = "allcnn_cpu"
    data: str | None = None
    test_views: Annotated[int, msgspec.Meta(ge=0, le=100)] = 10
    precision: Literal["auto", "fp32", "bf16"] = "auto"


@dataclass(frozen=True)
class PlannedRun:
    model: str  # the name that its seeds share
    options: dict[str, Any]  # of `run_train`
    recipe: Recipe | PatchRecipe

    @property
    def name(self) -> str:
        return f"{self.model}/seed{self.recipe.seed}"


def read_study(path: Path) -> tuple[RSAGrid | None, list[PlannedRun]]:
    """With its paths made absolute: they count from the file's folder."""

    def located(name: str) -> str:
        return str(path.resolve().parent / Path(name).expanduser())

    with about(path):
        try:
            tables = _keyed(msgspec.toml.decode(read_text(path)), ["rsa", "train"])
            if not tables or not all(isinstance(x, dict) for x in tables.values()):
                raise InputError("It needs a table [rsa], [train] or both.")
            runs = _runs(tables["train"], located) if "train" in tables else []
            if "rsa" not in tables:
                return None, runs
            grid = msgspec.convert(_keyed(tables["rsa"], RSAGrid.__struct_fields__), RSAGrid)
        except msgspec.DecodeError as error:
            raise InputError(str(error).replace("$.", "")) from error
        models = [located(x) if re.match(r"[^:]*/", x) else x for x in as_list(grid.model)]
        if not 1 <= len(models) + len(runs) <= MAX_MODELS:
            raise InputError(f"[rsa] takes 1 to {MAX_MODELS:,} models, from `model` and [train].")
    brain = {roi: [*map(located, as_list(files))] for roi, files in grid.brain.items()}
    images = grid.images and located(grid.images)
    return msgspec.structs.replace(
        grid, model=[*dict.fromkeys(models)], images=images, brain=brain
    ), runs


def _keyed(table: dict[str, Any], keys: Any) -> dict[str, Any]:
    names = [choose("key", key.replace("-", "_"), keys) for key in table]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"It has the key {twice[0]} twice, in two spellings. Keep one.")
    return dict(zip(names, table.values(), strict=True))


def _runs(table: dict[str, Any], located: Any) -> list[PlannedRun]:
    keys = [*_Running.__struct_fields__, *RECIPE_OPTIONS]
    axes = {key: as_list(values) for key, values in _keyed(table, keys).items()}
    varied = [key for key, values in axes.items() if values[1:] and key not in ("recipe", "seed")]
    runs: dict[str, PlannedRun] = {}
    for values in product(*axes.values()):
        options = dict(zip(axes, values, strict=True))
        running = msgspec.convert(options, _Running)
        words = [Path(running.recipe).stem, *(f"{key}={_word(options[key])}" for key in varied)]
        recipe = (
            located(running.recipe) if running.recipe.lower().endswith(".toml") else running.recipe
        )
        if running.data and running.data.casefold() not in CIFAR:
            options["data"] = located(running.data)
            if not Path(options["data"]).is_dir():
                raise InputError(f"There is no folder {options['data']}.")
        with about(model := ",".join(words)):
            run = PlannedRun(model, options | {"recipe": recipe}, recipe_of(recipe, options))
        if runs.setdefault(run.name, run) is not run:
            raise InputError(f"Two runs would be named {run.name}. A list holds each value once.")
        if len(runs) > MAX_MODELS:
            raise InputError(f"[train] takes {MAX_MODELS:,} runs at most.")
    if not runs:
        raise InputError("A list in [train] is empty, which leaves no run.")
    return [*runs.values()]


def _word(value: Any) -> str:
    """For a folder's name."""
    text = "+".join(Path(str(x)).name for x in as_list(value)).lower() or "nothing"
    return re.sub(r"[^\w.+-]", "_", text)
