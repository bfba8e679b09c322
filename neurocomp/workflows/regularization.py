"""`neurocomp regularization`: the study of chapter 4, from a set of training runs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from neurocomp.data.arrays import split_name
from neurocomp.data.columns import columns_of_text, frame_as_text
from neurocomp.data.tables import read_text
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.training.recipes import SCHEMES, Recipe
from neurocomp.training.study import MIN_PAIRS, Analysis, Run, analyse
from neurocomp.workflows import inputs
from neurocomp.workflows.provenance import provenance

_SPELLINGS = {
    "architecture": ("network", "model"),
    "data": ("dataset",),
    "fraction": (),
    "seed": (),
    "augmentation": ("scheme",),
    "regularize": ("regularise", "regularized", "regularised", "regularization", "regularisation"),
    "accuracy": ("top1", "acc"),
}
_REQUIRED = ("augmentation", "regularize", "accuracy")
_SCHEDULE = ("epochs", "batch_size", "optimizer", "learning_rate", "milestones", "image_size")
_ANSWERS = dict.fromkeys(["yes", "true", "1", "with"], True)
_ANSWERS |= dict.fromkeys(["no", "false", "0", "without"], False)


class _Finished(msgspec.Struct):
    """What is needed of the result.json of `neurocomp train`."""

    recipe: Recipe
    data: str
    top1: float
    top5: float
    test_views: int


@dataclass(frozen=True, kw_only=True)
class RegularizationResult:
    n_runs: int
    analyses: list[Analysis]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)


def run_regularization(runs: Any, *, accuracy: str = "top1", seed: int = 0) -> RegularizationResult:
    """Compare training with and without weight decay and dropout.

    `runs` is a list of folders of `neurocomp train`, of tables with a row a run, or of DataFrames.
    """
    accuracy = choose("accuracy", accuracy, ("top1", "top5"))
    found: dict[Run, float] = {}
    schedules: dict[tuple[str, str], tuple[object, ...]] = {}
    for source in inputs.as_list(runs):
        is_path = isinstance(source, str | os.PathLike)
        with about(source if is_path else "runs"):
            if is_path and (folder := Path(source).expanduser()).is_dir():
                rows = [_from_folder(folder, accuracy, schedules)]
            else:
                rows = [
                    *_from_text(
                        read_text(split_name(source)[0]) if is_path else frame_as_text(source)
                    )
                ]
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
    return RegularizationResult(
        n_runs=len(found), analyses=analyses, notes=notes, provenance=provenance(seed=seed)
    )


def _from_folder(
    folder: Path, accuracy: str, schedules: dict[tuple[str, str], tuple[object, ...]]
) -> tuple[Run, float]:
    """`schedules` gathers how each architecture was trained and tested on each data set."""
    try:
        result = msgspec.json.decode((folder / "result.json").read_bytes(), type=_Finished)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError("It holds no finished and tested run of `neurocomp train`.") from error
    recipe = result.recipe
    if recipe.without or recipe.cross_entropy < 1:
        raise InputError("The study compares whole schemes, trained on cross-entropy alone.")
    own = (*(getattr(recipe, name) for name in _SCHEDULE), result.test_views)
    if schedules.setdefault((recipe.architecture, result.data), own) != own:
        raise InputError(f"It differs from an earlier run in {listing(_SCHEDULE)} or test_views.")
    run = Run(
        recipe.architecture,
        result.data,
        recipe.fraction,
        str(recipe.seed),
        recipe.augmentation,
        recipe.regularize,
    )
    return run, 100 * getattr(result, accuracy)


def _from_text(text: str) -> Iterator[tuple[Run, float]]:
    table = columns_of_text(text, _SPELLINGS, _REQUIRED)
    numbers = table.numbers(names := [x for x in ("accuracy", "fraction") if x in table])
    for name, values in zip(names, numbers, strict=True):
        if not ((values > 0) & (values <= 100)).all():
            raise InputError(f"Every {name} must be a fraction or a percentage, and above 0.")
        values /= 100 if values.max() > 1 else 1
    n = numbers.shape[1]
    words = {
        x: table.text(x) if x in table else ("",) * n for x in ("architecture", "data", "seed")
    }
    for k, (scheme, answer) in enumerate(zip(*map(table.text, _REQUIRED[:2]), strict=True)):
        architecture, data, seed = (x[k].casefold() for x in words.values())
        fraction = float(numbers[1, k]) if "fraction" in table else 1
        regularize = _ANSWERS[choose("value of regularize", answer, _ANSWERS)]
        run = Run(
            architecture, data, fraction, seed, choose("augmentation", scheme, SCHEMES), regularize
        )
        yield run, 100 * float(numbers[0, k])
