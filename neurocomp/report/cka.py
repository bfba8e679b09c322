"""CKA between two networks as a terminal table, a CSV file and a figure."""

from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group

from neurocomp.report.terminal import heading, notes, number, table
from neurocomp.workflows.cka import CKAResult
from neurocomp.workflows.result import Figures, Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILES = ("cka.csv", "cka.png", "cka.pdf")


def show(result: CKAResult) -> Group:
    cka = np.array(result.cka)
    if result.a == result.b and len(cka) > 1:
        np.fill_diagonal(cka, -np.inf)
    rows = [
        [layer, result.layers_b[row.argmax()], number(row.max())]
        for layer, row in zip(result.layers_a, cka, strict=True)
    ]
    closest = "Closest other layer" if result.a == result.b else f"Closest in {result.b}"
    return Group(
        heading(f"{_title(result)}\n"),
        table([f"Layer of {result.a}", closest, "CKA"], rows, left=(0, 1)),
        *notes(["--out and --json give every pair of layers.", *result.caveats]),
    )


def plot_cka(result: CKAResult, ax: "Axes | None" = None) -> "Axes":
    """Every pair of layers, on a scale from 0 to 1. A value below 0 has the colour of 0."""
    from neurocomp.report.style import axes, literal, sparse_ticks

    ax = axes(ax, 6.5, 5.8)
    image = ax.imshow(result.cka, vmin=0, vmax=1, cmap="magma", origin="lower", aspect="auto")
    ax.set_xticks(*sparse_ticks(result.layers_b), rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(*sparse_ticks(result.layers_a))
    ax.set(xlabel=literal(result.b), ylabel=literal(result.a))
    extend = "min" if np.min(result.cka) < 0 else "neither"
    ax.figure.colorbar(image, ax=ax, label=_title(result), extend=extend)
    return ax


def tables(result: CKAResult) -> Tables:
    rows = (
        [result.a, layer_a, result.b, layer_b, value, result.estimator]
        for layer_a, values in zip(result.layers_a, result.cka, strict=True)
        for layer_b, value in zip(result.layers_b, values, strict=True)
    )
    yield ("cka", ["a", "layer_a", "b", "layer_b", "cka", "estimator"], rows)


def figures(result: CKAResult) -> Figures:
    from neurocomp.report.style import captioned

    return {"cka": captioned(plot_cka(result), result.caveats)}


def _title(result: CKAResult) -> str:
    return f"Linear CKA ({result.estimator}) over {result.n_images} images"
