"""What every result can do. How each kind looks is up to `report`, which registers a `View`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Console

from neurocomp.data.records import is_record, read_record, write_record
from neurocomp.data.result_folder import JSON_FILE, RECORD_FILE, finish_interrupted_move
from neurocomp.errors import InputError, choose
from neurocomp.workflows.released import comes_with_record, read_summary
from neurocomp.workflows.summaries import result_from_summary

if TYPE_CHECKING:
    from pandas import DataFrame

Tables = Iterator[tuple[str, Sequence[str], Iterable[Sequence[object]]]]
"""Each table's name, columns and rows. The first is the main one."""
Figures = dict[str, Any]  # by file name


@dataclass(frozen=True, kw_only=True)
class View:
    """Each function takes the result."""

    title: str
    show: Callable[[Any], Any]  # for Rich to print
    files: Collection[str] = ()  # that it may write, besides those that every result does
    tables: Callable[[Any], Tables] = lambda _: iter(())
    figures: Callable[[Any], Figures] = lambda _: {}
    extras: Callable[[Any, Path], None] = lambda *_: None  # writes its other files to a folder
    methods: Callable[[Any], str] | None = None  # without one, there is no report and no record
    explorer: Callable[[Any], str] = lambda _: ""  # interactive HTML for the report


class Result:
    view: ClassVar[View]
    as_html: ClassVar[Callable[[Any], str]]
    write_files: ClassVar[Callable[[Any, Path], None]]  # its tables, figures, record and report

    def to_frame(self, table: str | None = None) -> "DataFrame":
        """One of the tables that `out` writes as CSV, by its name. By default, the main one."""
        from pandas import DataFrame

        tables = {name: (rows, columns) for name, columns, rows in self.view.tables(self)}
        if not tables:
            raise InputError("This result has no table. Its arrays are among its fields.")
        rows, columns = tables[choose("table", table or next(iter(tables)), tables)]
        return DataFrame(map(tuple, rows), columns=[*columns])

    def figures(self) -> Figures:
        """The matplotlib figures that `out` writes, by name."""
        return self.view.figures(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the result as one file, for `load_result`. Only a saved result is overwritten."""
        if (file := Path(path).expanduser()).is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {file / 'saved.npz'}.")
        if file.exists() and not is_record(file):
            raise InputError(f"{path} exists, and is not a saved result. Use another name.")
        if file.name == RECORD_FILE and file.exists() and read_summary(file.parent):
            raise InputError(f"{path} is a part of the result in its folder. Use another name.")
        write_record(file, self)

    def __str__(self) -> str:
        """As the command prints it."""
        console = Console(width=120, color_system=None, force_jupyter=False)
        with console.capture() as text:
            console.print(self.view.show(self))
        return "\n".join(line.rstrip() for line in text.get().splitlines())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self)}

    def _repr_html_(self) -> str:
        return type(self).as_html(self.view.show(self))


def load_result(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, or a folder that was a command's `out` in any release."""
    path, kinds = Path(path).expanduser(), Result.__subclasses__()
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
