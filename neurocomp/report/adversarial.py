"""Adversarial accuracy as a terminal table and as CSV files."""

from rich.console import Group

from neurocomp.report.terminal import heading, notes, table
from neurocomp.workflows.adversarial import ATTACKS, AdversarialResult
from neurocomp.workflows.result import Tables

FILES = ("accuracy.csv", "images.csv")


def show(result: AdversarialResult) -> Group:
    rows = [
        [
            x.name,
            x.read_out,
            *("{:.1%} ({:.1%} to {:.1%})".format(getattr(x, k), *x.ci[k]) for k in ATTACKS),
        ]
        for x in result.models
    ]
    limit = "A stronger attack may do more harm: these accuracies are upper bounds on robustness."
    return Group(
        heading(
            f"Accuracy on {result.n_images:,} images, with 95% intervals; ε = {result.epsilon:g}\n"
        ),
        table(
            ["Model", "Read by", "Clean", "FGSM", f"PGD, {result.steps} steps"], rows, left=(0, 1)
        ),
        *notes([limit, *result.caveats]),
    )


def tables(result: AdversarialResult) -> Tables:
    rows = (
        [x.name, k, result.epsilon, getattr(x, k), *x.ci[k]] for x in result.models for k in ATTACKS
    )
    yield ("accuracy", ["model", "attack", "epsilon", "accuracy", "ci_low", "ci_high"], rows)
    rows = (
        [x.name, image, *correct]
        for x in result.models
        for image, correct in zip(result.images, x.correct.astype(int).tolist(), strict=True)
    )
    yield ("images", ["model", "image", *ATTACKS], rows)
