"""JSON, CSV and figure files, written the same way by every command."""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from neurocomp.data.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_ARRAYS = {"brain", "model_rdms", "rdms", "activations"}  # fields of results that JSON leaves out


def to_json(result: Any) -> str:
    """One JSON object, in which NaN is null."""
    content = {f.name: getattr(result, f.name) for f in fields(result) if f.name not in _ARRAYS}
    encoded = msgspec.json.encode({"format_version": FORMAT_VERSION, **content}, enc_hook=_scalar)
    return msgspec.json.format(encoded).decode()


def write_json(path: Path, result: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(to_json(result) + "\n", encoding="utf-8")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in [columns, *rows])


def write_figure(stem: Path, figure: "Figure") -> None:
    """As PNG to look at, and as PDF to publish."""
    for suffix in (".png", ".pdf"):
        with atomic(stem.with_suffix(suffix)) as partial:
            figure.savefig(partial, dpi=200)


def _scalar(value: Any) -> Any:
    """A NumPy number that was passed as an option."""
    return value.item()


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
