"""Open a command's `out`, so that its result can replace the one in that folder."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurocomp.data.result_folder import (
    JSON_FILE,
    RECORD_FILE,
    REPORT_FILE,
    ResultFolder,
    open_result_folder,
)
from neurocomp.errors import InputError
from neurocomp.networks.checkpoints import CHECKPOINT_FILE
from neurocomp.workflows.released import infer_manifest
from neurocomp.workflows.result import Result


@contextmanager
def open_out(
    path: Path, command: str, kind: type[Result], inputs: Collection[Path] = ()
) -> Iterator[ResultFolder]:
    """Hold `path` for a result of this kind, having checked the files that its view may write.

    A workflow reserves the names that depend on its inputs itself, as soon as it knows them.
    """
    if command != "train" and (path / CHECKPOINT_FILE).exists():
        raise InputError(f"{path} holds a training run, whose result must stay. Use another --out.")
    with open_result_folder(path, command, inputs, infer_manifest) as folder:
        report = [RECORD_FILE, REPORT_FILE] if kind.view.methods else []
        folder.reserve([JSON_FILE, *report, *kind.view.files])
        yield folder
