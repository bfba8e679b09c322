"""The Python interface: each workflow, with `out` added to write its report."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from neurocomp.data.arrays import matches, name_splits
from neurocomp.data.rdm_files import load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.result_folder import ResultFolder
from neurocomp.errors import InputError
from neurocomp.networks.network import Network
from neurocomp.progress import is_first_process, silent
from neurocomp.report.folder import write_files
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
from neurocomp.workflows.out import open_out
from neurocomp.workflows.prf_models import PREFIX
from neurocomp.workflows.result import Result, load_result

__all__ = ["Network", "RDMs", "load_rdms", "load_result"]

R = TypeVar("R", bound=Result)
Out = str | os.PathLike[str] | None


def _with_out(
    workflow: Callable[..., R],
    distributed: bool = False,
    inputs_within: Callable[[dict[str, Any]], Any] = lambda _: None,
) -> Callable[..., R]:
    """Add `out`, a folder for the result's files. It is checked before the work starts.

    A workflow that has an `out` of its own gets the `ResultFolder`, to reserve names in it or to
    stream files to its stage. A `distributed` workflow may run in several processes of `torchrun`,
    of which only the first writes. `inputs_within` gives the inputs that an option's file names.
    """
    signature = inspect.signature(workflow)
    name = workflow.__name__.removeprefix("run_").replace("_", "-")
    takes_out = "out" in signature.parameters

    @functools.wraps(workflow)
    def command(*args: Any, out: Out = None, **options: Any) -> R:
        args, options = tuple(map(_listed, args)), {k: _listed(x) for k, x in options.items()}
        _require_single_values(signature, options)
        if out is None:
            return workflow(*args, **options)
        path = Path(out).expanduser()
        if distributed and not is_first_process():
            return workflow(*args, **options, out=ResultFolder(path, name))
        arguments = signature.bind(*args, **options).arguments
        inputs = [*_paths([arguments, inputs_within(arguments)])]
        with open_out(path, name, signature.return_annotation, inputs) as folder:
            result = workflow(*args, **options, **({"out": folder} if takes_out else {}))
            progress = options.get("progress", silent)
            progress("Writing", 0, 1)
            write_files(result, folder.stage)
            folder.commit()
            progress("Writing", 1, 1)
        return result

    parameters = [x for x in signature.parameters.values() if x.name != "out"]
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Out)
    command.__signature__ = signature.replace(parameters=[*parameters, out])  # type: ignore[attr-defined]
    return command


def _listed(option: Any) -> Any:
    """An iterator, such as `Path.glob` returns, as a list, since options are read several times."""
    return [*option] if isinstance(option, Iterator) else option


def _require_single_values(signature: inspect.Signature, options: Mapping[str, Any]) -> None:
    """Refuse a list for an option that takes one name or number."""
    single = [kind | None for kind in (str, int, float)] + [str, int, float]
    for name, value in options.items():
        is_single = name in signature.parameters and signature.parameters[name].annotation in single
        if is_single and isinstance(value, list | tuple | set):
            raise InputError(f"{name} takes one value, not {value}. Run the command for each.")


def _paths(option: Any) -> Iterator[Path]:
    """The files and folders that options may name, as PATH, PATH:NAME, prf:PATH or a pattern."""
    if isinstance(option, Mapping | list | tuple):
        for item in option.values() if isinstance(option, Mapping) else option:
            yield from _paths(item)
    elif isinstance(option, str | os.PathLike):
        with suppress(OSError, RuntimeError):  # The text cannot be a path.
            for path, _ in name_splits(os.fspath(option).removeprefix(PREFIX)):
                # A bare pattern such as 'layer*' is one of layers or columns, not of files.
                if path.exists() or path.suffix or len(path.parts) > 1:
                    yield from matches(path)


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
run_train = _with_out(train.run_train, distributed=True)
run_regularization = _with_out(regularization.run_regularization)
run_features = _with_out(features.run_features)
run_cka = _with_out(cka.run_cka)
run_sweep = _with_out(sweep.run_sweep, inputs_within=sweep.study_inputs)
run_cache = _with_out(cache.run_cache)
run_list = _with_out(catalogue.run_list)
run_fetch = _with_out(catalogue.run_fetch)
