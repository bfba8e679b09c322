"""Open a stored result of any command and any release."""

import os
from pathlib import Path
from typing import Any

from neurocomp.commands.shared.declaring import all_commands
from neurocomp.commands.shared.released import comes_with_record, read_summary
from neurocomp.commands.shared.summaries import result_from_summary
from neurocomp.errors import InputError
from neurocomp.storage.records import read_record
from neurocomp.storage.result_folder import JSON_FILE, RECORD_FILE, finish_interrupted_move


def load_result(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, or a folder that was a command's `out` in any release."""
    path, kinds = Path(path).expanduser(), (command.result_class() for command in all_commands())
    if path.name == JSON_FILE:
        path = path.parent
    finish_interrupted_move(path.parent if path.name == RECORD_FILE else path)
    file = path / RECORD_FILE if path.is_dir() else path
    stored = read_summary(path)
    if stored and not (comes_with_record(stored.summary) and file.is_file()):
        return result_from_summary(stored, path, kinds)
    if not file.is_file():
        raise InputError(f"There is no {file}.")
    return read_record(file, kinds)
