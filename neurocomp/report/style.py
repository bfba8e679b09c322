"""One look for every figure. Figures are built without pyplot, so no global state is touched."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def new_figure(width: float, height: float) -> Figure:
    """Sizes are in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new figure."""
    ax = ax or new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def captioned(ax: Axes, sentences: Sequence[str]) -> Figure:
    """The figure of `ax`, with small print along its foot."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    if sentences:
        text = textwrap.fill(" ".join(sentences), int(18 * figure.get_figwidth()))
        figure.supxlabel(literal(text), x=0.01, ha="left", fontsize=7, color="0.3")
    return figure


def literal(text: str) -> str:
    """A user's text, kept from being read as TeX."""
    return text.replace("$", r"\$")


def sparse_ticks(names: Sequence[str], most: int = 26) -> tuple[range, list[str]]:
    """Positions and labels for at most `most` of the names."""
    positions = range(0, len(names), -(-len(names) // most))
    return positions, [literal(names[k]) for k in positions]
