"""`neurocomp regularization`: the study of chapter 4, from a set of training runs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.data.columns import read_columns
from neurocomp.data.tables import is_frame
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.training.recipes import SCHEMES, Recipe
from neurocomp.training.study import MIN_PAIRS, Analysis, Run, analyse
from neurocomp.workflows import inputs
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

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


@dataclass(frozen=True, kw_only=True)
class RegularizationResult(Result):
    accuracy: str
    n_runs: int  # that were used
    analyses: list[Analysis]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)


def run_regularization(runs: Any, *, accuracy: str = "top1", seed: int = 0) -> RegularizationResult:
    """Compare training with and without weight decay and dropout.

    `runs` is a list of folders of `neurocomp train`, of tables with a row a run, or of DataFrames.
    """
    accuracy = choose("accuracy", accuracy, ("top1", "top5"))
    found: dict[Run, float] = {}
    shared: dict[tuple[object, ...], object] = {}
    for source in inputs.expanded(runs):
        is_path = isinstance(source, str | os.PathLike)
        with about(source if is_path else "runs"):
            if is_path and (folder := Path(source).expanduser()).is_dir():
                rows = [_from_folder(folder, accuracy, shared)]
            elif is_path or is_frame(source):
                rows = [*_from_table(source, accuracy)]
            else:
                raise InputError("Give folders of runs, tables or DataFrames.")
            for run, percent in rows:
                if run in found:
                    raise InputError(f"Two runs are alike in all that the study compares: {run}.")
                found[run] = percent
    if not (analyses := analyse(found, abs(seed))):
        raise InputError(
            "No comparison can be made. It needs a pair of runs that differ only in regularize, "
            "and their baseline: the run with no augmentation or regularisation, or with all data."
        )
    notes = [
        f"{x.name} has {len(x.differences)} pairs, and a bootstrap needs {MIN_PAIRS}."
        for x in analyses
        if len(x.differences) < MIN_PAIRS
    ]
    used = {run for x in analyses for point in x.points for run in (point.run, point.baseline_run)}
    if unused := sorted(found.keys() - used):
        notes.append(f"These runs have no baseline, and were not used: {listing(unused, 6)}.")
    return RegularizationResult(
        accuracy=accuracy,
        n_runs=len(used),
        analyses=analyses,
        notes=notes,
        provenance=provenance(seed=seed),
    )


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
    shares = {
        x: _fractions(x, v, words[x]) for x, v in zip(names, table.numbers(names), strict=True)
    }
    for k, own in enumerate(shares["accuracy"]):
        row = {name: cells[k].casefold() for name, cells in words.items()}
        run = Run(
            row.get("architecture", ""),
            row.get("data", ""),
            shares["fraction"][k] if "fraction" in shares else 1,
            row.get("seed", ""),
            choose("augmentation", row["augmentation"], SCHEMES),
            _ANSWERS[choose("value of regularize", row["regularize"], _ANSWERS)],
        )
        yield run, 100 * own


def _fractions(name: str, values: np.ndarray, cells: tuple[str, ...]) -> list[float]:
    """A cell is in percent if it says so, or if it is above 1."""
    marked = np.array(["%" in cell for cell in cells])
    if not ((values > 0) & (values <= 100)).all():
        raise InputError(f"Every {name} must be a fraction or a percentage, and above 0.")
    if (bare := values[~marked]).size and bare.min() <= 1 < bare.max():
        raise InputError(f"The column {name} has both {bare.min():g} and {bare.max():g}. Percent?")
    return np.where(marked | (values > 1), values / 100, values).tolist()
