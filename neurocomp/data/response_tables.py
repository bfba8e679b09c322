"""Responses in a table with a row a trial and a column a voxel."""

import numpy as np

from neurocomp.data import conditions
from neurocomp.data.columns import heading_key, split_table
from neurocomp.data.responses import Responses
from neurocomp.data.tables import is_number, is_text, to_numbers
from neurocomp.errors import InputError, listing

_SPELLINGS = {
    **conditions.SPELLINGS,
    "voxel": ("voxels", "voxelid", "voxelnames", "vertex"),
    "time": ("tr", "frame", "volume"),
    "subject": ("sub", "participant"),
}
KINDS = {key: name for name, others in _SPELLINGS.items() for key in (name, *others)}
_ROW_NUMBERS = ("", "unnamed0", "x", "index")  # as pandas and R head them


def _is_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether it is a first row of numbers. Voxels' numbers would be whole and distinct."""

    def is_whole(row: list[str]) -> bool:
        return all(cell.removesuffix(".0").isdigit() for cell in row if is_number(cell))

    if not is_whole(header) or not all(map(is_number, header)):
        return not is_whole(header)
    is_rising = len(header) > 3 and all(np.diff(np.array(header, dtype=float)) > 0)
    return len(set(header)) < len(header) or (all(map(is_whole, rows[:5])) and not is_rising)


def responses_of_text(text: str) -> Responses:
    def is_header(row: list[str]) -> bool:
        return len(row) - row.count("") > 3 and any(heading_key(x) in KINDS for x in row[:2])

    header, rows = split_table(text, is_header)
    if _is_data(header, rows):
        header, rows = [""] * len(header), [header, *rows]
    kinds = [KINDS.get(heading_key(heading)) for heading in header]
    numbered = any(header) and heading_key(header[0]) in _ROW_NUMBERS
    if not kinds[0] and (is_text(rows[0][0]) or (numbered and all(x[0].isdigit() for x in rows))):
        kinds[0] = "row"
    labels: dict[str, tuple[str, ...]] = {}
    for k, kind in reversed([*enumerate(kinds)]):
        if kind:
            cells = tuple(row.pop(k) for row in rows)
            if header.pop(k).casefold() == kind or kind not in labels:
                labels[kind] = cells
    if len(subjects := set(labels.get("subject", ()))) > 1:
        raise InputError(
            f"It holds the subjects {listing(sorted(subjects))}. Give a file for each."
        )
    kind = next((x for x in ("image", "voxel", "time") if x in labels), "row")
    columns = tuple(header) if any(header) else None
    found = Responses(to_numbers(rows), labels.get(kind), columns, kind != "row", labels.get("run"))
    return found.turned() if kind == "voxel" else found
