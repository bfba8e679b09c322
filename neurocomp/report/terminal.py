"""The look of tables and notes in the terminal. Users' names are printed as text, never markup."""

import math
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text


def table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)
) -> Table:
    """Columns are set right, but for those in `left`. No cell is ever cut short."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for k, column in enumerate(columns):
        is_text = k in left
        result.add_column(
            Text(column),
            justify="left" if is_text else "right",
            overflow="fold",
            no_wrap=not is_text,
        )
    for row in rows:
        result.add_row(*map(Text, row))
    return result


def heading(text: str) -> Text:
    return Text(text, style="bold")


def notes(lines: Sequence[str]) -> list[Table | Text]:
    grid = Table.grid(padding=(0, 1, 0, 0))
    for line in lines:
        grid.add_row("·", Text(line))
    return [Text(), grid] if lines else []


def number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.3f}"


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "<.0001" if p < 1e-4 else f"{p:.4f}".removeprefix("0")


def stars(q: float) -> str:
    """The verdict on an FDR-adjusted p."""
    return "" if math.isnan(q) else "*" * sum(q < level for level in (0.05, 0.01, 0.001)) or "n.s."
