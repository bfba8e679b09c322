"""`neurocomp list` and `neurocomp fetch`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neurocomp.data import catalogue
from neurocomp.data.datasets import DEFAULT_DATASET
from neurocomp.data.downloads import WEIGHTS, fetch_file, fetch_weights
from neurocomp.data.files import atomic
from neurocomp.errors import InputError, choose
from neurocomp.networks.zoo import OTHER_MODELS, resolve
from neurocomp.progress import Progress, silent
from neurocomp.workflows.inputs import as_list


@dataclass(frozen=True)
class Item:
    name: str
    description: str
    terms: str
    citation: str
    rois: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    datasets: list[Item]
    stimuli: list[Item]
    models: list[Item]
    other_models: dict[str, str]


@dataclass(frozen=True)
class Fetched:
    files: dict[str, list[str]]  # for each name; none for models that their library keeps
    folder: str | None  # for NEUROCOMP_DATA, if the files were copied


def run_list() -> Listing:
    """The data sets, image sets and models of the catalogue, with their terms and citations."""

    def item(name: str, entry: catalogue.Entry) -> Item:
        rois = tuple(entry.rois) if isinstance(entry, catalogue.Dataset) else ()
        return Item(name, entry.description, entry.terms, entry.citation, rois)

    return Listing(
        [item(*entry) for entry in catalogue.datasets().items()],
        [item(*entry) for entry in catalogue.stimuli().items()],
        [item(*entry) for entry in catalogue.checkpoints().items()],
        OTHER_MODELS,
    )


def run_fetch(
    names: str | Sequence[str] | None = None,
    *,
    dataset: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    progress: Progress = silent,
    out: Path | None = None,
) -> Fetched:
    """Download and verify data sets and models; by default, those of the README's first command.

    With `out`, copy the catalogue's files there too, laid out for `NEUROCOMP_DATA`.
    """
    datasets, checkpoints = catalogue.datasets(), catalogue.checkpoints()
    stimuli = catalogue.stimuli()
    known = [*datasets, *stimuli, *checkpoints]
    asked = [*as_list(names), *as_list(dataset), *as_list(model)]
    asked = [name if ":" in name else choose("data set or model", name, known) for name in asked]
    others = {name: resolve(name, None, 0) for name in asked if ":" in name}

    files: dict[str, list[str]] = {}
    failures = []
    for name in asked or [DEFAULT_DATASET, "wrn_heavier"]:
        progress(task := f"Fetching {name}", 0, 1)
        found: dict[str, Path] = {}
        try:
            if name in others:
                others[name].build()
            elif name in checkpoints:
                found[f"{name}/{WEIGHTS}"] = fetch_weights(name, checkpoints[name])
            else:
                wanted = (
                    catalogue.files_of(datasets[name]) if name in datasets else [stimuli[name].file]
                )
                found = {file.path: fetch_file(file) for file in wanted}
        except InputError as error:  # get all that can be had before giving up
            failures.append(str(error))
        files[name] = [str(_copy(path, out / to) if out else path) for to, path in found.items()]
        progress(task, 1, 1)
    if failures:
        raise InputError("\n\n".join(failures))
    return Fetched(files, str(out.resolve()) if out else None)


def _copy(source: Path, target: Path) -> Path:
    if not (target.exists() and target.samefile(source)):
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
    return target
