"""The figure of `neurocomp cka`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurocomp.commands.cka.result import CKAResult


def plot_cka(result: CKAResult, ax: Axes | None = None) -> Axes:
    """Every pair of layers, on a scale from 0 to 1. A value below 0 has the colour of 0."""
    from neurocomp.report.style import axes, literal, name_ticks

    ax = axes(ax, 6.5, 5.8)
    image = ax.imshow(result.cka, vmin=0, vmax=1, cmap="magma", origin="lower", aspect="auto")
    name_ticks(ax, result.layers_b, result.layers_a)
    ax.set(xlabel=literal(result.b), ylabel=literal(result.a))
    extend = "min" if np.min(result.cka) < 0 else "neither"
    ax.figure.colorbar(image, ax=ax, label=title_of(result), extend=extend)
    return ax


def title_of(result: CKAResult) -> str:
    """What the values are, for a heading or a colour bar."""
    return f"Linear CKA ({result.estimator}) over {result.n_images} images"
