"""The parts in which a result is shown, in the terminal and in HTML alike. All hold plain text."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str
    is_major: bool = False


@dataclass(frozen=True)
class Indented:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Collection[Sequence[str]]
    left: Sequence[int] = (0,)  # the columns that are set left; the others hold numbers


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


Block = str | Heading | Indented | Table | Notes
"""A string is a paragraph, and an empty one a gap."""


def number(value: float) -> str:
    """Three decimals, or a dash for NaN."""
    return "–" if math.isnan(value) else f"{value:.3f}"


def percent(chance: float) -> str:
    """A chance level in percent, with a second decimal if it is under 1."""
    return f"{100 * chance:.{1 if chance >= 0.01 else 2}f}"


def p_value(p: float) -> str:
    """Four decimals without the leading 0, or a dash for NaN."""
    return "–" if math.isnan(p) else "<.0001" if p < 1e-4 else f"{p:.4f}".removeprefix("0")


def stars(q: float) -> str:
    """The verdict on an FDR-adjusted p: a star for each of 0.05, 0.01 and 0.001 that it beats."""
    return "" if math.isnan(q) else "*" * sum(q < level for level in (0.05, 0.01, 0.001)) or "n.s."
