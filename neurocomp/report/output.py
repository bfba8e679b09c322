"""JSON and CSV files, written the same way by every command."""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurocomp.storage.files import atomic

FORMAT_VERSION = 1


def to_json(result: Any) -> str:
    """One JSON object, in which NaN is null."""
    content = {"format_version": FORMAT_VERSION, **_without_arrays(result)}
    return msgspec.json.format(msgspec.json.encode(content, enc_hook=np.generic.item)).decode()


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> None:
    """Write a table whole or not at all. NaN is an empty cell, and text never a formula."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(map(_cell, row) for row in chain([columns], rows))


def _without_arrays(value: Any) -> Any:
    """A result and its rows less their bulk, which is the fields that their repr leaves out."""
    if isinstance(value, list):
        return [*map(_without_arrays, value)]
    if isinstance(value, dict):
        return {key: _without_arrays(x) for key, x in value.items()}
    if not is_dataclass(value):
        return value
    names = [field.name for field in fields(value) if field.repr or field.name == "provenance"]
    return {name: _without_arrays(getattr(value, name)) for name in names}


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
