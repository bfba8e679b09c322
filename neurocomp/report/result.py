"""What every result can do. A command's result says how it looks by overriding these methods."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from neurocomp.errors import InputError, choose
from neurocomp.report.blocks import Block
from neurocomp.report.terminal import as_text
from neurocomp.storage.records import is_record, write_record
from neurocomp.storage.result_folder import JSON_FILE, RECORD_FILE

if TYPE_CHECKING:
    from pandas import DataFrame

NamedTable = tuple[str, Sequence[str], Iterable[Sequence[object]]]  # its name, columns and rows
Tables = Iterator[NamedTable]  # The first is the main one.
Figures = dict[str, Any]  # by file name


def output_files(tables: str = "", figures: str = "") -> list[str]:
    """The files of these tables and figures, whose names are parted by spaces."""
    pictures = [f"{name}.{kind}" for name in figures.split() for kind in ("png", "pdf")]
    return [f"{name}.csv" for name in tables.split()] + pictures


def table_of(name: str, columns: str, records: Iterable[Mapping[str, Any]]) -> NamedTable:
    """A table that picks `columns`, parted by spaces, from each record, such as `vars(row)`.

    The interval `ci` becomes the two columns `ci_low` and `ci_high`.
    """
    keys = columns.split()
    headings = [x for key in keys for x in (["ci_low", "ci_high"] if key == "ci" else [key])]
    rows = (
        [x for key in keys for x in (row[key] if key == "ci" else [row[key]])] for row in records
    )
    return name, headings, rows


class Result:
    """A frozen dataclass whose fields are the keys of the JSON, but for those with `repr=False`."""

    HEADING: ClassVar[str]  # of the report
    FILES: ClassVar[Collection[str]] = ()  # that it may write, besides those that every result does
    HAS_REPORT: ClassVar[bool] = True  # If so, it has `provenance`, and is stored whole.

    def show(self) -> list[Block]:
        """What the terminal, Jupyter and the report display."""
        raise NotImplementedError

    def methods(self) -> str:
        """A paragraph for a paper, on how this result was made."""
        raise NotImplementedError

    def tables(self) -> Tables:
        """The tables that `out` writes as CSV."""
        return iter(())

    def figures(self) -> Figures:
        """The matplotlib figures that `out` writes, by name."""
        return {}

    def write_extras(self, out: Path) -> None:
        """Write the files that are neither tables nor figures."""

    def explorer(self) -> str:
        """Interactive HTML for the report."""
        return ""

    def to_frame(self, table: str | None = None) -> DataFrame:
        """One of the tables that `out` writes as CSV, by its name. By default, the main one."""
        from pandas import DataFrame

        tables = {name: (rows, columns) for name, columns, rows in self.tables()}
        if not tables:
            raise InputError("This result has no table. Its arrays are among its fields.")
        rows, columns = tables[choose("table", table or next(iter(tables)), tables)]
        return DataFrame(map(tuple, rows), columns=[*columns])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the result as one file, for `load_result`. Only a saved result is overwritten."""
        if (file := Path(path).expanduser()).is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {file / 'saved.npz'}.")
        if file.exists() and not is_record(file):
            raise InputError(f"{path} exists, and is not a saved result. Use another name.")
        if file.name == RECORD_FILE and file.exists() and file.with_name(JSON_FILE).exists():
            raise InputError(f"{path} is a part of the result in its folder. Use another name.")
        write_record(file, self)

    def __str__(self) -> str:
        """The result as the command prints it."""
        return as_text(self.show())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self)}

    def _repr_html_(self) -> str:
        from neurocomp.report.html import fragment

        return fragment(self.show())
