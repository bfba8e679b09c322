"""What `neurocomp adversarial` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.report.blocks import Block, Heading, Notes, Table
from neurocomp.report.methods import and_list, counted, paragraph
from neurocomp.report.result import Result, Tables

ATTACKS = ("clean", "fgsm", "pgd")


@dataclass(frozen=True, kw_only=True)
class Robustness:
    name: str
    read_out: str  # "outputs" or "nearest class mean"
    clean: float  # accuracies, as fractions
    fgsm: float
    pgd: float
    ci: dict[str, tuple[float, float]]  # of each, at 95%
    correct: np.ndarray = field(repr=False)  # (images, ATTACKS)


@dataclass(frozen=True, kw_only=True)
class AdversarialResult(Result):
    epsilon: float
    steps: int
    n_images: int
    models: list[Robustness]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)

    HEADING = "Adversarial accuracy"
    FILES = ("accuracy.csv", "images.csv")

    def show(self) -> list[Block]:
        rows = [
            [
                x.name,
                x.read_out,
                *("{:.1%} ({:.1%} to {:.1%})".format(getattr(x, k), *x.ci[k]) for k in ATTACKS),
            ]
            for x in self.models
        ]
        limit = (
            "A stronger attack may do more harm: these accuracies are upper bounds on robustness."
        )
        return [
            Heading(
                f"Accuracy on {self.n_images:,} images, with 95% intervals; ε = {self.epsilon:g}\n"
            ),
            Table(
                ["Model", "Read by", "Clean", "FGSM", f"PGD, {self.steps} steps"], rows, left=(0, 1)
            ),
            Notes([limit, *self.caveats]),
        ]

    def tables(self) -> Tables:
        rows = (
            [x.name, k, self.epsilon, getattr(x, k), *x.ci[k]] for x in self.models for k in ATTACKS
        )
        yield ("accuracy", ["model", "attack", "epsilon", "accuracy", "ci_low", "ci_high"], rows)
        rows = (
            [x.name, image, *correct]
            for x in self.models
            for image, correct in zip(self.images, x.correct.astype(int).tolist(), strict=True)
        )
        yield ("images", ["model", "image", *ATTACKS], rows)

    def methods(self) -> str:
        return paragraph(
            f"We attacked {and_list(x.name for x in self.models)} on {self.n_images:,} "
            "images "
            f"within ε = {self.epsilon:g} of each pixel's range, by FGSM (Goodfellow et al., 2015) "
            "and by "
            f"{counted(self.steps, 'steps')} of PGD from one random start (Madry et al., 2018; "
            f"seed {self.provenance['seed']}).",
            *(
                f"{x.name} was read by the {x.read_out}."
                for x in self.models
                if x.read_out != "outputs"
            ),
            "Accuracies have Wilson's 95% intervals.",
        )
