"""The Python interface: each workflow, with `out` added to write its report."""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from neurocomp.data.arrays import split_name
from neurocomp.data.classes import holds_classes
from neurocomp.data.rdm_files import load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.scans import find_scans
from neurocomp.errors import InputError
from neurocomp.networks.checkpoints import CHECKPOINT_FILE
from neurocomp.networks.network import Network
from neurocomp.progress import is_first_process, silent
from neurocomp.report import views  # noqa: F401
from neurocomp.report.folder import FILES, write_folder
from neurocomp.workflows import (
    adversarial,
    cache,
    catalogue,
    cka,
    features,
    glm,
    global_salience,
    invariance,
    prf_fit,
    prf_identify,
    regularization,
    rsa,
    salience,
    salience_train,
    searchlight,
    sweep,
    train,
)
from neurocomp.workflows.prf_models import PREFIX
from neurocomp.workflows.result import load_result
from neurocomp.workflows.sweep_file import read_study

__all__ = ["Network", "RDMs", "load_rdms", "load_result"]

R = TypeVar("R")
_INPUTS = (
    *("images", "training_images", "video", "classes", "data", "runs", "study", "trials"),
    *("model", "model_rdms", "map", "fixations", "brain", "responses", "prfs", "mask"),
    *("bold", "apertures", "events", "confounds", "conditions"),
)


def _with_out(workflow: Callable[..., R], trains: bool = False) -> Callable[..., R]:
    """Add `out`, a folder for the result's files. It is checked before the work starts."""
    signature = inspect.signature(workflow)
    streams = "out" in signature.parameters  # the workflow writes what is too large to return

    @functools.wraps(workflow)
    def command(*args: Any, out: str | os.PathLike[str] | None = None, **options: Any) -> R:
        if out is None:
            return workflow(*args, **options)
        folder = Path(out).expanduser()
        _check_folder(
            folder,
            [*signature.return_annotation.view.files, *FILES],
            signature.bind(*args, **options).arguments,
        )
        if not trains and (folder / CHECKPOINT_FILE).exists():
            raise InputError(
                f"{folder} holds a training run, whose result must stay. Use another --out."
            )
        result = workflow(*args, **options, **({"out": folder} if streams else {}))
        if is_first_process() or not trains:
            progress = options.get("progress", silent)
            progress("Writing", 0, 1)
            write_folder(result, folder)
            progress("Writing", 1, 1)
        return result

    if not streams:
        out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
        parameters = [*signature.parameters.values(), out]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def _check_folder(folder: Path, files: Collection[str], options: dict[str, Any]) -> None:
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    if study := options.get("study"):
        grid, runs = read_study(Path(study).expanduser())
        options = {**options, "data": [run.options.get("data") for run in runs]}
        options |= {"images": grid.images, "brain": grid.brain} if grid else {}
    targets = [path for path in [folder, *(folder / name for name in files)] if path.exists()]
    for source in _paths([options.get("images"), options.get("training_images")]):
        if source.resolve() in folder.resolve().parents and holds_classes(source):
            raise InputError(f"{folder} would become a class of {source}. Use an --out outside it.")
    for source in _paths([options.get(name) for name in _INPUTS]):
        within = source.is_file() and any(source.parent.samefile(x) for x in targets if x != folder)
        if within or any(map(source.samefile, targets)):
            raise InputError(
                f"Writing to {folder} would alter the input {source}. Use another --out."
            )


def _paths(option: Any) -> Iterator[Path]:
    """The files and folders that an option names."""
    if isinstance(option, Mapping | list | tuple):
        for item in option.values() if isinstance(option, Mapping) else option:
            yield from _paths(item)
    elif isinstance(option, str | os.PathLike):
        with suppress(InputError):
            yield from find_scans(option)[0]
        with suppress(InputError):  # the workflow reports what is missing
            path = Path(os.fspath(option).removeprefix(PREFIX)).expanduser()
            yield path if path.is_dir() else split_name(option)[0]


run_rsa = _with_out(rsa.run_rsa)
run_prf_identify = _with_out(prf_identify.run_prf_identify)
run_glm = _with_out(glm.run_glm)
run_prf_fit = _with_out(prf_fit.run_prf_fit)
run_searchlight = _with_out(searchlight.run_searchlight)
run_salience = _with_out(salience.run_salience)
run_salience_train = _with_out(salience_train.run_salience_train)
run_global_salience = _with_out(global_salience.run_global_salience)
run_invariance = _with_out(invariance.run_invariance)
run_adversarial = _with_out(adversarial.run_adversarial)
run_train = _with_out(train.run_train, trains=True)
run_regularization = _with_out(regularization.run_regularization)
run_features = _with_out(features.run_features)
run_cka = _with_out(cka.run_cka)
run_sweep = _with_out(sweep.run_sweep)
run_cache = _with_out(cache.run_cache)
run_list = _with_out(catalogue.run_list)
run_fetch = _with_out(catalogue.run_fetch)
