"""`neurocomp list` and `neurocomp fetch`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neurocomp.data import catalogue
from neurocomp.data.datasets import DEFAULT_DATASET
from neurocomp.data.downloads import WEIGHTS, fetch_file, fetch_weights
from neurocomp.data.files import atomic, sha256
from neurocomp.data.result_folder import ResultFolder
from neurocomp.data.sources import as_list
from neurocomp.errors import InputError, choose
from neurocomp.networks.zoo import OTHER_MODELS, resolve
from neurocomp.progress import Progress, silent
from neurocomp.salience.maps import PLAIN_MAPS
from neurocomp.training.recipes import load_recipe
from neurocomp.workflows.result import Result
from neurocomp.workflows.studies import SIMULATED


@dataclass(frozen=True)
class Item:
    name: str
    description: str
    terms: str
    citation: str
    rois: tuple[str, ...] = ()


_SIMULATED = Item(
    SIMULATED,
    "Two simulated observers with six visual areas; no evidence about the brain",
    "MIT",
    "Its pRF sizes are those of Benson et al. (2014).",
)


@dataclass(frozen=True)
class Listing(Result):
    datasets: list[Item]
    stimuli: list[Item]
    models: list[Item]
    other_models: dict[str, str]
    identification_datasets: list[Item]
    maps: list[Item]
    other_maps: dict[str, str]
    recipes: dict[str, str]
    eye_tracking: list[Item]


@dataclass(frozen=True)
class Fetched(Result):
    files: dict[str, list[str]]  # for each name; none for what a library keeps
    folder: str | None  # for NEUROCOMP_DATA, if the files were copied


def run_list() -> Listing:
    """The data sets, image sets and models of the catalogue, with their terms and citations."""

    def item(name: str, entry: catalogue.Entry) -> Item:
        rois = tuple(entry.rois) if isinstance(entry, catalogue.Dataset) else ()
        return Item(name, entry.description, entry.terms, entry.citation, rois)

    return Listing(
        [item(*entry) for entry in catalogue.datasets().items()],
        [item(*entry) for entry in [*catalogue.stimuli().items(), *catalogue.crops().items()]],
        [
            item(*entry)
            for entry in [*catalogue.checkpoints().items(), *catalogue.trained().items()]
        ],
        OTHER_MODELS,
        [_SIMULATED, *(item(*entry) for entry in catalogue.recordings().items())],
        [item(*entry) for entry in catalogue.salience_models().items()],
        PLAIN_MAPS,
        {name: load_recipe(name).description for name in catalogue.recipes()},
        [item(*entry) for entry in catalogue.choices().items()],
    )


def run_fetch(
    names: str | Sequence[str] | None = None,
    *,
    dataset: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> Fetched:
    """Download and verify data sets and models; by default, those of the README's first command.

    With `out`, copy the catalogue's files there too, laid out for `NEUROCOMP_DATA`. They are no
    part of the result, so they stay when more is fetched into the same folder.
    """
    data = {name: catalogue.files_of(entry) for name, entry in catalogue.datasets().items()}
    data |= {name: [entry.file] for name, entry in catalogue.stimuli().items()}
    data |= {name: entry.files for name, entry in catalogue.recordings().items()}
    data |= {name: entry.files for name, entry in catalogue.crops().items()}
    data |= {name: entry.files for name, entry in catalogue.choices().items()}
    checkpoints = catalogue.checkpoints()
    weights = {name: [name] for name in checkpoints}
    weights |= {name: entry.needs for name, entry in catalogue.salience_models().items()}
    known = [*data, *weights, *catalogue.trained(), SIMULATED, *PLAIN_MAPS]
    asked = [*as_list(names), *as_list(dataset), *as_list(model)]
    asked = [name if ":" in name else choose("data set or model", name, known) for name in asked]
    others = {name: resolve(name, None, 0) for name in asked if ":" in name}

    asked = asked or [DEFAULT_DATASET, "wrn_heavier"]
    for name in asked:
        hashes = {file.path: file.sha256 for file in data.get(name, [])}
        hashes |= {f"{x}/{WEIGHTS}": checkpoints[x].sha256 for x in weights.get(name, [])}
        for target, expected in hashes.items():
            if out and expected:
                _require_absent_or_same(out.path / target, expected)

    files: dict[str, list[str]] = {}
    failures = []
    for name in asked:
        progress(task := f"Fetching {name}", 0, 1)
        found: dict[str, Path] = {}
        try:
            if name in others:
                others[name].build()
            found |= {file.path: fetch_file(file) for file in data.get(name, [])}
            for network in weights.get(name, []):
                found[f"{network}/{WEIGHTS}"] = fetch_weights(network, checkpoints[network])
        except InputError as error:  # get all that can be had before giving up
            failures.append(str(error))
        files[name] = [
            str(_copy(path, out.path / to) if out else path) for to, path in found.items()
        ]
        progress(task, 1, 1)
    if failures:
        raise InputError("\n\n".join(failures))
    return Fetched(files, str(out.path.resolve()) if out else None)


def _copy(source: Path, target: Path) -> Path:
    if target.exists():
        _require_absent_or_same(target, sha256(source))
    else:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
    return target


def _require_absent_or_same(target: Path, expected_sha256: str) -> None:
    if target.exists() and not (target.is_file() and sha256(target) == expected_sha256):
        raise InputError(
            f"{target} is not the catalogue's file of that name, and would be overwritten. "
            "Move it away, or use another --out."
        )
