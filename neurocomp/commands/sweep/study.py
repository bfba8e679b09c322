"""A sweep's TOML file. Its keys are the options of commands, and a list is an axis."""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from neurocomp.brains.designs import ESTIMATE
from neurocomp.commands.encode import EncodeOptions
from neurocomp.commands.rsa import RSAOptions
from neurocomp.commands.shared.running import paths_in
from neurocomp.commands.train import TrainOptions
from neurocomp.commands.train.steps import recipe_of
from neurocomp.datasets.choosing import dataset_entry
from neurocomp.datasets.classes import CIFAR
from neurocomp.datasets.rdms import DEFAULT_DATASET
from neurocomp.errors import InputError, about, choose
from neurocomp.formats.tables.reading import read_text
from neurocomp.labelled.sources import as_list
from neurocomp.models.controls import control_named
from neurocomp.models.naming import is_features, specs_of
from neurocomp.options.declaring import Options, declarations
from neurocomp.options.specs import FEATURES, ModelSpec, split_prefix
from neurocomp.salience.maps import is_ours
from neurocomp.training.recipes import PatchRecipe, Recipe

MAX_MODELS = 2000
MAX_ENCODED = 200  # models of [encode], each pair of which is tested


_NO_KEYS = ("out", "progress", "cluster")  # These options belong to the sweep as a whole.


@dataclass(frozen=True)
class Grid:
    """The table [rsa]: its axes, and the options that hold throughout."""

    options: RSAOptions
    models: list[ModelSpec]  # those that are computed, each in a task of its own
    datasets: list[str]
    rois: list[str]
    brain_by_region: dict[str, list[str]]  # the table [rsa.brain]

    @property
    def n_models(self) -> int:
        """The number of computed models, control models and files of RDMs."""
        named = {*self.models, *as_list(self.options.model)}
        return len(named) + len(as_list(self.options.model_rdms))

    def regions(self, notes: list[str]) -> Iterator[tuple[RSAOptions, str | None]]:
        """Each analysis's options, and its name in [rsa.brain]. `notes` gets what is skipped."""
        if self.options.brain or self.options.responses:
            for name, area in product(self.datasets or [""], self.rois or [""]):
                yield replace(self.options, dataset=name or None, roi=area or None), None
            return
        entries = dict(
            map(dataset_entry, self.datasets or ([] if self.brain_by_region else [DEFAULT_DATASET]))
        )
        if self.rois and not entries:
            raise InputError(
                "`roi` goes with `dataset`. Your own regions are those of [rsa.brain]."
            )
        known = dict.fromkeys(roi for entry in entries.values() for roi in entry.rois)
        rois = dict.fromkeys(choose("ROI of these data sets", x, known) for x in self.rois)
        # Beside [rsa.brain], the images and the axis are those of the lab's own data alone.
        public = (
            replace(self.options, images=None, brain_axis=None)
            if self.brain_by_region
            else self.options
        )
        for dataset, entry in entries.items():
            for roi in rois or [next(iter(entry.rois))]:
                if roi in entry.rois:
                    yield replace(public, dataset=dataset, roi=roi), None
                else:
                    notes.append(f"{dataset} has no {roi}.")
        for roi, files in self.brain_by_region.items():
            if not files:
                raise InputError(f"[rsa.brain] lists no file for {roi}.")
            yield replace(self.options, brain=files), roi


@dataclass(frozen=True)
class PlannedRun:
    """One point of the table [train]."""

    model: str  # the name that its seeds share
    keys: dict[str, Any]  # the options that the file sets
    options: TrainOptions
    recipe: Recipe | PatchRecipe

    @property
    def name(self) -> str:
        """The run's folder within `runs`."""
        return f"{self.model}/seed{self.recipe.seed}"


@dataclass(frozen=True)
class Plan:
    """What a study's file asks for."""

    grid: Grid | None
    encodings: list[EncodeOptions]  # for each recording of [encode], with all the models
    runs: list[PlannedRun]


def read_study(path: Path) -> Plan:
    """Read a study's file. Its paths count from the file's folder."""

    def located(name: Any) -> str:
        return str(path.resolve().parent / Path(str(name)).expanduser())

    with about(path):
        try:
            tables = _keyed(tomllib.loads(read_text(path)), ["rsa", "encode", "train"])
        except tomllib.TOMLDecodeError as error:
            raise InputError(str(error)) from error
        if not tables or not all(isinstance(x, dict) for x in tables.values()):
            raise InputError("It needs a table [rsa], [encode] or [train].")
        runs = _runs(tables["train"], located) if "train" in tables else []
        grid = _grid(tables["rsa"], located) if "rsa" in tables else None
        if grid and not 1 <= grid.n_models + len(runs) <= MAX_MODELS:
            raise InputError(f"[rsa] takes 1 to {MAX_MODELS:,} models, from `model` and [train].")
        encodings = _encodings(tables["encode"], located) if "encode" in tables else []
        for x in encodings[:1]:
            n_models = sum(map(len, [specs_of(x), as_list(x.map), as_list(x.model_rdms), runs]))
            if not 1 <= n_models <= MAX_ENCODED:
                raise InputError(
                    f"[encode] takes 1 to {MAX_ENCODED} models, with those of [train]."
                )
    return Plan(grid, encodings, runs)


def _options_in(
    table: dict[str, Any], kind: type[Options], axes: Sequence[str], located: Callable[[Any], str]
) -> tuple[dict[str, Any], list[list[str]]]:
    """A table's options with their paths located, and the values of each of its `axes` apart."""

    def paths(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: paths(x) for key, x in value.items()}
        if isinstance(value, list):
            return [*map(paths, value)]
        return value if control_named(value) else located(value)

    def file_or_name(value: Any) -> Any:
        return located(value) if any(paths_in(located(value))) else value

    declared = declarations(kind)
    keys = _keyed(table, [name for name in declared if name not in _NO_KEYS])
    if tables := [x for x in ("model", "map", *axes) if isinstance(keys.get(x), dict)]:
        raise InputError(f"{tables[0]} takes a name or a list of names, not a table.")
    models = [_model(x, located) for x in as_list(keys.pop("model", None))]
    values = [[*map(str, as_list(keys.pop(x, None)))] for x in axes]
    options = {name: paths(x) if declared[name].takes_paths else x for name, x in keys.items()}
    labels = keys.get("conditions")
    if isinstance(labels, list) and len(labels) > 2 and not any(paths_in(options["conditions"])):
        options["conditions"] = labels  # They are the images of the rows, and no files.
    for name in keys.keys() & {"map", "test_images"}:
        options[name] = [x if is_ours(x) else file_or_name(x) for x in as_list(keys[name])]
    if keys.get("prfs") == ESTIMATE:
        options["prfs"] = ESTIMATE
    return options | {"model": [*dict.fromkeys(models)]}, values


def _encodings(table: dict[str, Any], located: Callable[[Any], str]) -> list[EncodeOptions]:
    keys, (datasets, subjects) = _options_in(table, EncodeOptions, ["dataset", "subject"], located)
    axes: list[Any] = [dict.fromkeys(x) or [None] for x in (datasets, subjects)]
    return [
        EncodeOptions(**keys, dataset=name, subject=subject) for name, subject in product(*axes)
    ]


def _grid(table: dict[str, Any], located: Callable[[Any], str]) -> Grid:
    keys, (datasets, rois) = _options_in(table, RSAOptions, ["dataset", "roi"], located)
    by_region = keys.pop("brain") if isinstance(keys.get("brain"), dict) else {}
    if by_region and "responses" in keys:
        raise InputError("Give either [rsa.brain], which is RDMs, or `responses`.")
    specs = specs_of(options := RSAOptions(**keys))
    # What has its own order of images is matched with each region's data, before any task starts.
    matched = [x for x in specs if is_features(x) or control_named(x.model)]
    return Grid(
        replace(options, model=matched, weights=None, features=None),
        [x for x in specs if not control_named(x.model)],
        datasets,
        rois,
        {roi: as_list(files) for roi, files in by_region.items()},
    )


def _model(value: Any, located: Callable[[Any], str]) -> ModelSpec:
    """One item of `model`: text as on the command line, or a table of `model` and its settings."""
    if not isinstance(value, dict):
        spec = ModelSpec.of(str(value))
    elif "model" in value:
        settings = [pair for pair in value.items() if pair[0] != "model"]
        spec = ModelSpec.from_pairs(str(value["model"]), settings)
    else:
        raise InputError('A table in `model` needs the key model, as in {model = "pixels"}.')
    prefix, name = split_prefix(str(spec.model))
    if prefix.endswith("hf:"):  # Names on the Hub have a slash too.
        is_path = Path(located(name)).is_dir()
    else:
        is_path = prefix == FEATURES or bool(re.match(r"[^:]*(/|\.py:)", name))
    weights = spec.weights and located(spec.weights)
    return replace(spec, model=prefix + located(name) if is_path else spec.model, weights=weights)


def _keyed(table: dict[str, Any], keys: Any) -> dict[str, Any]:
    """The table under the usual spelling of its keys, each of which must be one of `keys`."""
    names = [choose("key", key.replace("-", "_"), keys) for key in table]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"It has the key {twice[0]} twice, in two spellings. Keep one.")
    return dict(zip(names, table.values(), strict=True))


def _runs(table: dict[str, Any], located: Callable[[Any], str]) -> list[PlannedRun]:
    names = [name for name in declarations(TrainOptions) if name not in _NO_KEYS]
    axes = {key: as_list(values) for key, values in _keyed(table, names).items()}
    varied = [key for key, values in axes.items() if values[1:] and key not in ("recipe", "seed")]
    runs: dict[str, PlannedRun] = {}
    for values in product(*axes.values()):
        keys = dict(zip(axes, values, strict=True))
        recipe = str(keys.get("recipe", TrainOptions.recipe))
        words = [Path(recipe).stem, *(f"{key}={_word(keys[key])}" for key in varied)]
        keys["recipe"] = located(recipe) if recipe.lower().endswith(".toml") else recipe
        if "data" in keys and str(keys["data"]).casefold() not in CIFAR:
            keys["data"] = located(keys["data"])
            if not Path(keys["data"]).is_dir():
                raise InputError(f"There is no folder {keys['data']}.")
        with about(model := ",".join(words)):
            run = PlannedRun(model, keys, options := TrainOptions(**keys), recipe_of(options))
        if runs.setdefault(run.name, run) is not run:
            raise InputError(f"Two runs would be named {run.name}. A list holds each value once.")
        if len(runs) > MAX_MODELS:
            raise InputError(f"[train] takes {MAX_MODELS:,} runs at most.")
    if not runs:
        raise InputError("A list in [train] is empty, which leaves no run.")
    return [*runs.values()]


def _word(value: Any) -> str:
    """A value as a part of a folder's name."""
    text = "+".join(Path(str(x)).name for x in as_list(value)).lower() or "nothing"
    return re.sub(r"[^\w.+-]", "_", text)
