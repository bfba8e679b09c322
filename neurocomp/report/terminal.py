"""Blocks in the terminal. Users' names are printed as text, never as markup."""

from typing import Literal

import rich.table
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from neurocomp.report.blocks import Block, Heading, Indented, Notes, Table


def styled(blocks: list[Block]) -> Group:
    """The blocks, for Rich to print."""
    return Group(*map(_styled, blocks))


def as_text(blocks: list[Block]) -> str:
    """The blocks as plain text, 120 columns wide at most."""
    console = Console(width=120, color_system=None, force_jupyter=False)
    with console.capture() as text:
        console.print(styled(blocks))
    return "\n".join(line.rstrip() for line in text.get().splitlines())


def _styled(block: Block) -> RenderableType:
    match block:
        case Heading(text, is_major):
            return Text(text, style="bold underline" if is_major else "bold")
        case Indented(text):
            return Padding(Text(text, overflow="fold"), (0, 0, 0, 2), expand=False)
        case Notes(lines):
            grid = rich.table.Table.grid(padding=(0, 1, 0, 0))
            for line in lines:
                grid.add_row("·", Text(line))
            return Group("", grid) if lines else Group()
        case Table():
            return _table(block)
    return Text(block)


def _table(block: Table) -> rich.table.Table:
    """No cell is ever cut short: text is folded, and numbers keep their width."""
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for k, column in enumerate(block.columns):
        is_text = k in block.left
        justify: Literal["left", "right"] = "left" if is_text else "right"
        table.add_column(Text(column), justify=justify, overflow="fold", no_wrap=not is_text)
    for row in block.rows:
        table.add_row(*map(Text, row))
    return table
