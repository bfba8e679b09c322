"""The accuracies of finished training runs, from their folders or from a table of them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.errors import InputError, about, choose
from neurocomp.formats.arrays.reading import matches
from neurocomp.formats.tables.columns import read_columns
from neurocomp.formats.tables.reading import is_frame
from neurocomp.labelled.sources import as_list
from neurocomp.training.recipes import SCHEMES, Recipe
from neurocomp.training.study import Run

_SPELLINGS = {
    "architecture": ("network", "model"),
    "data": ("dataset",),
    "fraction": (),
    "seed": (),
    "augmentation": ("scheme",),
    "regularize": ("regularise", "regularized", "regularised", "regularization", "regularisation"),
    "accuracy": (),
}
_REQUIRED = ("augmentation", "regularize", "accuracy")
_SCHEDULE = (
    "epochs",
    "batch_size",
    "optimizer",
    "learning_rate",
    "milestones",
    "decay",
    "image_size",
    "crop",
)
_ANSWERS = dict.fromkeys(["yes", "true", "1", "with"], True)
_ANSWERS |= dict.fromkeys(["no", "false", "0", "without"], False)


class _Finished(msgspec.Struct):
    """What is needed of the result.json of `neurocomp train`."""

    recipe: Recipe
    data: str
    top1: float
    top5: float
    test_views: int
    provenance: dict[str, Any]


def load_accuracies(sources: Any, accuracy: str) -> dict[Run, float]:
    """Each run's "top1" or "top5" accuracy in percent, from folders, tables or DataFrames."""
    accuracies: dict[Run, float] = {}
    shared: dict[tuple[object, ...], object] = {}
    for source in _expanded(sources):
        is_path = isinstance(source, str | os.PathLike)
        with about(source if is_path else "runs"):
            if is_path and (folder := Path(source).expanduser()).is_dir():
                rows = [_from_folder(folder, accuracy, shared)]
            elif is_path or is_frame(source):
                rows = [*_from_table(source, accuracy)]
            else:
                raise InputError("Give folders of runs, tables or DataFrames.")
            for run, percent in rows:
                if run in accuracies:
                    raise InputError(f"Two runs are alike in all that the study compares: {run}.")
                accuracies[run] = percent
    return accuracies


def _expanded(sources: Any) -> Iterator[Any]:
    """Each source, or for a pattern, each path that it matches."""
    for source in as_list(sources):
        yield from (isinstance(source, str | os.PathLike) and matches(source)) or [source]


def _from_folder(
    folder: Path, accuracy: str, shared: dict[tuple[object, ...], object]
) -> tuple[Run, float]:
    """`shared` gathers the settings that runs which may be compared must agree on."""
    try:
        result = msgspec.json.decode((folder / "result.json").read_bytes(), type=_Finished)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError("It holds no finished and tested run of `neurocomp train`.") from error
    recipe = result.recipe
    if recipe.without or recipe.cross_entropy < 1:
        raise InputError("The study compares whole schemes, trained on cross-entropy alone.")
    run = Run(
        recipe.architecture,
        result.data,
        recipe.fraction,
        str(recipe.seed),
        recipe.augmentation,
        recipe.regularize,
    )
    names = [*_SCHEDULE, *("weight_decay", "dropout") * recipe.regularize]
    settings = {name: getattr(recipe, name) for name in names}
    settings |= {"test_views": result.test_views, "its images": result.provenance["hashes"]}
    for name, value in settings.items():
        if shared.setdefault((run.at_usual_depth().architecture, run.data, name), value) != value:
            raise InputError(f"It differs from an earlier run in {name}.")
    return run, 100 * getattr(result, accuracy)


def _from_table(source: Any, accuracy: str) -> Iterator[tuple[Run, float]]:
    table = read_columns(source, {**_SPELLINGS, "accuracy": (accuracy, "acc")}, _REQUIRED)
    words = {name: table.text(name) for name in _SPELLINGS if name in table}
    for name, cells in words.items():
        if "" in cells and any(cells):
            raise InputError(f"Row {cells.index('') + 1} has no {name}. Fill in every cell.")
    names = [name for name in ("accuracy", "fraction") if name in table]
    numbers = zip(names, table.numbers(names), strict=True)
    shares = {name: _fractions(name, values, words[name]) for name, values in numbers}
    for k, share in enumerate(shares["accuracy"]):
        row = {name: cells[k].casefold() for name, cells in words.items()}
        run = Run(
            row.get("architecture", ""),
            row.get("data", ""),
            shares["fraction"][k] if "fraction" in shares else 1,
            row.get("seed", ""),
            choose("augmentation", row["augmentation"], SCHEMES),
            _ANSWERS[choose("value of regularize", row["regularize"], _ANSWERS)],
        )
        yield run, 100 * share


def _fractions(name: str, values: np.ndarray, cells: tuple[str, ...]) -> list[float]:
    """A cell is in percent if it says so, or if it is above 1."""
    marked = np.array(["%" in cell for cell in cells])
    if not ((values > 0) & (values <= 100)).all():
        raise InputError(f"Every {name} must be a fraction or a percentage, and above 0.")
    if (bare := values[~marked]).size and bare.min() <= 1 < bare.max():
        raise InputError(f"The column {name} has both {bare.min():g} and {bare.max():g}. Percent?")
    return np.where(marked | (values > 1), values / 100, values).tolist()
