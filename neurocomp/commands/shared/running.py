"""Run a command's steps, and replace the result in its `out` with the new one."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from neurocomp.commands.shared.declaring import Command
from neurocomp.commands.shared.provenance import as_json
from neurocomp.commands.shared.released import infer_manifest
from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import matches, name_splits
from neurocomp.networks.checkpoints import CHECKPOINT_FILE
from neurocomp.options.declaring import Options, declarations
from neurocomp.options.running import CommandOptions
from neurocomp.options.specs import ModelSpec, split_prefix
from neurocomp.progress import is_first_process
from neurocomp.report.folder import write_files
from neurocomp.report.result import Result
from neurocomp.storage.result_folder import (
    JSON_FILE,
    RECORD_FILE,
    REPORT_FILE,
    ResultFolder,
    open_result_folder,
)


def run_command(command: Command, options: CommandOptions, **provenance: Any) -> Any:
    """The command's result. Its `out` is checked before the work, and written after it.

    `provenance` is added to the result's own, beside the options.
    """
    steps = command.steps()

    def run(folder: ResultFolder | None) -> Result:
        result = steps.run(options, folder)
        getattr(result, "provenance", {}).update(as_json(options=options.recorded(), **provenance))
        return result

    if options.out is None:
        return run(None)
    path = Path(options.out).expanduser()
    if getattr(steps, "IS_DISTRIBUTED", False) and not is_first_process():
        return run(ResultFolder(path, command.name))  # Under torchrun, only one process writes.
    named = steps.further_inputs(options) if hasattr(steps, "further_inputs") else []
    with open_out(path, command, [*paths_in([options, *named])]) as folder:
        result = run(folder)
        options.progress("Writing", 0, 1)
        write_files(result, folder.stage)
        folder.commit()
        options.progress("Writing", 1, 1)
    return result


@contextmanager
def open_out(path: Path, command: Command, inputs: Collection[Path] = ()) -> Iterator[ResultFolder]:
    """Hold `path` for the command's result, having checked the files that it may write.

    The steps reserve the names that depend on their inputs, as soon as they know them.
    """
    if command.name != "train" and (path / CHECKPOINT_FILE).exists():
        raise InputError(f"{path} holds a training run, whose result must stay. Use another --out.")
    kind = command.result_class()
    with open_result_folder(path, command.name, inputs, infer_manifest) as folder:
        report = [RECORD_FILE, REPORT_FILE] if kind.HAS_REPORT else []
        folder.reserve([JSON_FILE, *report, *kind.FILES])
        yield folder


def paths_in(value: Any) -> Iterator[Path]:
    """The files and folders that options may name, as PATH, PATH:NAME, prf:PATH or a pattern."""
    if isinstance(value, Options):
        names = [name for name, x in declarations(type(value)).items() if x.takes_paths]
        yield from paths_in([getattr(value, name) for name in names if name != "out"])
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from paths_in(item)
    elif isinstance(value, str | os.PathLike):
        with suppress(InputError):  # The text is no model with settings.
            if (spec := ModelSpec.of(value)).model != value:
                yield from paths_in(spec)
        with suppress(OSError, RuntimeError):  # The text cannot be a path.
            for path, _ in name_splits(split_prefix(os.fspath(value))[1]):
                # A bare word such as 'wrn*' is no pattern of files.
                if path.exists() or path.suffix or len(path.parts) > 1:
                    yield from matches(path)
