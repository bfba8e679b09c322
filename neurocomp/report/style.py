"""One look for every figure. Figures are built without pyplot, so no global state is touched."""

import io
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from matplotlib import figure as mpl
from matplotlib import rc_context
from matplotlib.axes import Axes

from neurocomp.storage.files import atomic

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")

type Keywords = dict[str, Any]

# These put a legend to the right of its axes, and draw a filled box plot with bare whiskers.
BESIDE: Keywords = {"frameon": False, "loc": "upper left", "bbox_to_anchor": (1, 1)}
BOX: Keywords = {
    "patch_artist": True,
    "showfliers": False,
    "showcaps": False,
    "manage_ticks": False,
}


class Figure(mpl.Figure):
    """One that shows in Jupyter without pyplot."""

    def save(self, stem: str | os.PathLike[str], dpi: int = 200) -> Figure:
        """As STEM.png to look at, and as STEM.pdf to publish, with fonts that journals accept."""
        for suffix, metadata in {".png": None, ".pdf": {"CreationDate": None}}.items():
            with atomic(Path(f"{stem}{suffix}")) as partial, rc_context({"pdf.fonttype": 42}):
                self.savefig(partial, dpi=dpi, metadata=metadata)
        return self

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi=72)
        return png.getvalue()


def colour(k: int) -> str:
    """The colour of the k-th model, map or area."""
    return COLOURS[k % len(COLOURS)]


def new_figure(width: float, height: float) -> Figure:
    """Sizes are in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def canvas(ax: Axes | None, width: float, height: float) -> Figure | mpl.SubFigure:
    """Room for several panels: a new figure, or the place of the caller's axes, which go."""
    if ax is None:
        return new_figure(width, height)
    parent, place = ax.figure, ax.get_subplotspec()
    ax.remove()
    return parent.add_subfigure(place or parent.add_gridspec()[0])


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new figure."""
    ax = ax or new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def captioned(ax: Axes, sentences: Sequence[str]) -> Figure:
    """The figure of `ax`, with small print along its foot."""
    if sentences:
        text = textwrap.fill(" ".join(sentences), int(18 * ax.figure.bbox.width / ax.figure.dpi))
        ax.figure.supxlabel(literal(text), x=0.01, ha="left", fontsize=7, color="0.3")
    return cast(Figure, ax.get_figure(root=True))


def literal(text: str) -> str:
    """A user's text, kept from being read as TeX."""
    return text.replace("$", r"\$")


def as_tex(label: str) -> str:
    """One of our own labels, with its subscript set low."""
    return re.sub(r"_(\w)", r"$_\\mathrm{\1}$", label)


def name_ticks(ax: Axes, x: Sequence[str], y: Sequence[str] = ()) -> None:
    """Label the positions 0, 1, 2 and so on with the names `x`, set slanting, and `y`."""
    ax.set_xticks(*_thinned(x), rotation=45, ha="right", rotation_mode="anchor")
    if y:
        ax.set_yticks(*_thinned(y))


def _thinned(names: Sequence[str], most: int = 26) -> tuple[range, list[str]]:
    """Positions and labels for at most `most` of the names."""
    positions = range(0, len(names), -(-len(names) // most))
    return positions, [literal(names[k]) for k in positions]
