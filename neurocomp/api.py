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
from neurocomp.progress import is_first_process
from neurocomp.report import adversarial as adversarial_report
from neurocomp.report import catalogue as catalogue_report
from neurocomp.report import cka as cka_report
from neurocomp.report import features as features_report
from neurocomp.report import global_salience as global_report
from neurocomp.report import invariance as invariance_report
from neurocomp.report import prf as prf_report
from neurocomp.report import regularization as regularization_report
from neurocomp.report import rsa as rsa_report
from neurocomp.report import salience as salience_report
from neurocomp.report import scans as scans_report
from neurocomp.report import train as train_report
from neurocomp.report.output import write_json
from neurocomp.workflows import (
    adversarial,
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
    train,
)
from neurocomp.workflows.prf_models import PREFIX

__all__ = ["Network", "RDMs", "load_rdms"]

R = TypeVar("R")
_RESULT = "result.json"
_INPUTS: tuple[str, ...] = (
    "images",
    "brain",
    "model_rdms",
    "model",
    "map",
    "responses",
    "prfs",
    "fixations",
)
_INPUTS += ("bold", "apertures", "events", "confounds", "conditions", "mask", "data", "runs")
_INPUTS += ("video", "training_images", "classes", "trials")


def _with_out(
    workflow: Callable[..., R],
    write: Callable[[R, Path], None] | None = None,
    files: Collection[str] = (),
    trains: bool = False,
) -> Callable[..., R]:
    """Add `out`, a folder for `files` and result.json. It is checked before the work starts."""
    signature = inspect.signature(workflow)
    streams = "out" in signature.parameters  # the workflow writes what is too large to return

    @functools.wraps(workflow)
    def command(*args: Any, out: str | os.PathLike[str] | None = None, **options: Any) -> R:
        if out is None:
            return workflow(*args, **options)
        folder = Path(out).expanduser()
        _check_folder(folder, [*files, _RESULT], signature.bind(*args, **options).arguments)
        if not trains and (folder / CHECKPOINT_FILE).exists():
            raise InputError(
                f"{folder} holds a training run, whose result must stay. Use another --out."
            )
        result = workflow(*args, **options, **({"out": folder} if streams else {}))
        if trains and not is_first_process():
            return result
        if write:
            write(result, folder)
        write_json(folder / _RESULT, result)  # last, so that it marks a finished run
        return result

    if not streams:
        out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
        parameters = [*signature.parameters.values(), out]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def _check_folder(folder: Path, files: Collection[str], options: Mapping[str, Any]) -> None:
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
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


run_rsa = _with_out(rsa.run_rsa, rsa_report.write, rsa_report.FILES)
run_prf_identify = _with_out(prf_identify.run_prf_identify, prf_report.write, prf_report.FILES)
run_salience = _with_out(salience.run_salience, salience_report.write, salience_report.FILES)
run_salience_train = _with_out(
    salience_train.run_salience_train,
    salience_report.write_training,
    salience_report.TRAINING_FILES,
)
run_glm = _with_out(glm.run_glm, scans_report.write_glm, scans_report.GLM_FILES)
run_prf_fit = _with_out(prf_fit.run_prf_fit, scans_report.write_fit, scans_report.FIT_FILES)
run_searchlight = _with_out(
    searchlight.run_searchlight, scans_report.write_searchlight, scans_report.SEARCHLIGHT_FILES
)
run_invariance = _with_out(
    invariance.run_invariance, invariance_report.write, invariance_report.FILES
)
run_adversarial = _with_out(
    adversarial.run_adversarial, adversarial_report.write, adversarial_report.FILES
)
run_global_salience = _with_out(
    global_salience.run_global_salience, global_report.write, global_report.FILES
)
run_train = _with_out(train.run_train, train_report.write, train_report.FILES, trains=True)
run_regularization = _with_out(
    regularization.run_regularization, regularization_report.write, regularization_report.FILES
)
run_features = _with_out(features.run_features, features_report.write, features_report.FILES)
run_cka = _with_out(cka.run_cka, cka_report.write, cka_report.FILES)
run_list = _with_out(catalogue.run_list, catalogue_report.write_listing, catalogue_report.FILES)
run_fetch = _with_out(catalogue.run_fetch)
