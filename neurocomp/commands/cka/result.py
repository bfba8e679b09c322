"""What `neurocomp cka` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.report.blocks import Block, Heading, Notes, Table, number
from neurocomp.report.cka import plot_cka, title_of
from neurocomp.report.methods import model_notes, on_networks, paragraph
from neurocomp.report.result import Figures, Result, Tables, output_files


@dataclass(frozen=True, kw_only=True)
class CKAResult(Result):
    a: str
    b: str
    layers_a: tuple[str, ...]
    layers_b: tuple[str, ...]
    n_images: int
    cka: list[list[float]]  # (layers of a, layers of b)
    estimator: str = "plain"  # The default is for stored results, from before there was a choice.
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)

    HEADING = "Linear CKA"
    FILES = output_files("cka", "cka")

    def show(self) -> list[Block]:
        cka = np.array(self.cka)
        if self.a == self.b and len(cka) > 1:
            np.fill_diagonal(cka, -np.inf)
        rows = [
            [layer, self.layers_b[row.argmax()], number(row.max())]
            for layer, row in zip(self.layers_a, cka, strict=True)
        ]
        closest = "Closest other layer" if self.a == self.b else f"Closest in {self.b}"
        return [
            Heading(f"{title_of(self)}\n"),
            Table([f"Layer of {self.a}", closest, "CKA"], rows, left=(0, 1)),
            Notes(
                [
                    "--out and --json give every pair of layers.",
                    *model_notes(self.provenance),
                    *self.caveats,
                ]
            ),
        ]

    def tables(self) -> Tables:
        rows = (
            [self.a, layer_a, self.b, layer_b, value, self.estimator]
            for layer_a, values in zip(self.layers_a, self.cka, strict=True)
            for layer_b, value in zip(self.layers_b, values, strict=True)
        )
        yield ("cka", ["a", "layer_a", "b", "layer_b", "cka", "estimator"], rows)

    def figures(self) -> Figures:
        from neurocomp.report.style import captioned

        return {"cka": captioned(plot_cka(self), self.caveats)}

    def methods(self) -> str:
        estimator = "the plain estimator, which is biased upwards"
        if self.estimator == "debiased":
            estimator = "the unbiased estimator of HSIC (Song et al., 2012)"
        opening = (
            f"We compared layers by linear CKA (Kornblith et al., 2019) over {self.n_images} "
            f"images, with {estimator}."
        )
        return paragraph(opening, on_networks(self.provenance))
