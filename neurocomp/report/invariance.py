"""Invariance as terminal tables and as files."""

import numpy as np
from rich.console import Group, RenderableType

from neurocomp.report.terminal import heading, notes, number, table
from neurocomp.workflows.invariance import InvarianceResult, Profile
from neurocomp.workflows.result import Figures, Tables

_FIGURES = ("invariance", "class_rdms", "against_brain")
FILES = ("layers.csv", "values.csv", *(f"{x}.{kind}" for x in _FIGURES for kind in ("png", "pdf")))


def meaning(result: InvarianceResult) -> str:
    if result.top is None:
        return "A score is Eq. 6.2, averaged: 1 is no change, and 0 as much as between images."
    return (
        f"A score is the mean over the top {result.top:.0%} of units of the firing rate along a "
        "trajectory, over the global rate of 1%: at most 100."
    )


def show(result: InvarianceResult) -> Group:
    parts = [part for profile in result.profiles for part in _profile(result, profile)]
    lines = [meaning(result)]
    if result.against:
        lines.append(f"τ_A is each layer's with {result.against}.")
    if result.has_centered_scores:
        lines.append("Centred: τ_A with each unit's mean over images removed.")
    return Group(*parts[1:], *notes([*lines, *result.notes, *result.caveats]))


def _profile(result: InvarianceResult, profile: Profile) -> list[RenderableType]:
    of_units, rows = result.top is not None, []
    digits = 1 if of_units else 3
    tau_fields = {"τ_A": "tau_a"} if result.against else {}
    if result.has_centered_scores:
        tau_fields["Centred"] = "tau_a_centered"
    for x in profile.layers:
        score, low, median, high = (f"{value:.{digits}f}" for value in (x.score, *x.quartiles))
        cells = [score, median, f"{low} to {high}"] if x.n_scored else ["constant", "", ""]
        units = [f"{x.n_scored:,}", f"{x.n_dead:,}"] * of_units
        taus = [number(getattr(x, name)) for name in tau_fields.values()]
        rows.append([x.name, *cells, *units, *taus])
    columns = ["Layer", "Score", "Median", "Quartiles", *["Units", "Dead"] * of_units]
    stimuli = {"augmentation": "images", "grating": "gratings", "video": "patches"}[result.test]
    return [
        "",
        heading(f"{profile.model}: {profile.transformation}, {profile.n_stimuli:,} {stimuli}\n"),
        table([*columns, *tau_fields], rows),
    ]


def tables(result: InvarianceResult) -> Tables:
    keys = ["model", "transformation", "layer"]
    layers = [([p.model, p.transformation, x.name], x) for p in result.profiles for x in p.layers]
    fields = ["n_scored", "n_dead", "tau_a", "tau_a_centered"]
    columns = ["score", "quartile_1", "median", "quartile_3", *fields]
    rows = (
        [*key, x.score, *x.quartiles, *(getattr(x, name) for name in fields)] for key, x in layers
    )
    yield ("layers", keys + columns, rows)
    values = (
        [*key, item, value]
        for key, x in layers
        for item, value in zip(
            result.images or range(len(x.values)), np.round(x.values, 6).tolist(), strict=True
        )
    )
    yield ("values", [*keys, "image" if result.images else "unit", "score"], values)


def figures(result: InvarianceResult) -> Figures:
    from neurocomp.report import invariance_figures

    return invariance_figures.figures(result, meaning(result))
