"""What `neurocomp invariance` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.invariance.profiles import LayerInvariance, Profile
from neurocomp.report.blocks import Block, Heading, Notes, Table, number
from neurocomp.report.methods import THESIS, and_list, model_notes, on_networks, paragraph
from neurocomp.report.result import Figures, Result, Tables, output_files


@dataclass(frozen=True, kw_only=True)
class InvarianceResult(Result):
    model: str  # that of the first profile
    test: str
    layers: list[LayerInvariance]  # those of the first profile
    profiles: list[Profile]
    top: float | None
    classes: tuple[str, ...] | None
    against: str | None
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    images: tuple[str, ...] = field(repr=False)

    HEADING = "Invariance"
    FILES = output_files("layers values", "invariance class_rdms against_brain")

    @property
    def has_centered_scores(self) -> bool:
        """False without `against`, and in a result that was saved before centring existed."""
        return any(np.isfinite(x.tau_a_centered) for p in self.profiles for x in p.layers)

    def show(self) -> list[Block]:
        parts = [part for profile in self.profiles for part in _profile(self, profile)]
        lines = [meaning(self)]
        if self.against:
            lines.append(f"τ_A is each layer's with {self.against}.")
        if self.has_centered_scores:
            lines.append("Centred: τ_A with each unit's mean over images removed.")
        return [
            *parts[1:],
            Notes([*lines, *self.notes, *model_notes(self.provenance), *self.caveats]),
        ]

    def tables(self) -> Tables:
        keys = ["model", "transformation", "layer"]
        layers = [([p.model, p.transformation, x.name], x) for p in self.profiles for x in p.layers]
        fields = ["n_scored", "n_dead", "tau_a", "tau_a_centered"]
        columns = ["score", "quartile_1", "median", "quartile_3", *fields]
        rows = (
            [*key, x.score, *x.quartiles, *(getattr(x, name) for name in fields)]
            for key, x in layers
        )
        yield ("layers", keys + columns, rows)
        values = (
            [*key, item, value]
            for key, x in layers
            for item, value in zip(
                self.images or range(len(x.values)), np.round(x.values, 6).tolist(), strict=True
            )
        )
        yield ("values", [*keys, "image" if self.images else "unit", "score"], values)

    def figures(self) -> Figures:
        from neurocomp.report import invariance_figures

        return invariance_figures.figures(self, meaning(self))

    def methods(self) -> str:
        origin, first = self.provenance, self.profiles[0]
        changes = and_list(dict.fromkeys(x.transformation for x in self.profiles))
        if self.top is None:
            test = (
                f"We measured augmentation invariance ({THESIS}, Eq. 6.2) on {first.n_stimuli:,} "
                "images, "
                f"with five transformations of each ({changes}; seed {origin['seed']}) at half the "
                "extremes of training."
            )
        else:
            stimuli = "gratings" if self.test == "grating" else "patches of video"
            test = (
                f"We measured invariance to {changes} on {first.n_stimuli:,} {stimuli} (Goodfellow "
                "et al., 2009): "
                "each central unit's firing rate along trajectories around the 1% of stimuli that "
                "drove "
                f"it most, over its global rate, averaged over a layer's top {self.top:.0%} of "
                "units."
            )
        against = f"Each layer's RDM was compared with {self.against} by Kendall's τ_A."
        if self.has_centered_scores:
            against += " The centred scores repeat that with each unit's mean over images removed."
        return paragraph(test, on_networks(origin), self.against and against)


def meaning(result: InvarianceResult) -> str:
    """The sentence that says what a score of this test is."""
    if result.top is None:
        return "A score is Eq. 6.2, averaged: 1 is no change, and 0 as much as between images."
    return (
        f"A score is the mean over the top {result.top:.0%} of units of the firing rate along a "
        "trajectory, over the global rate of 1%: at most 100."
    )


def _profile(result: InvarianceResult, profile: Profile) -> list[Block]:
    of_units, rows = result.top is not None, []
    digits = 1 if of_units else 3
    tau_fields = {"τ_A": "tau_a"} if result.against else {}
    if result.has_centered_scores:
        tau_fields["Centred"] = "tau_a_centered"
    for x in profile.layers:
        score, low, median, high = (f"{value:.{digits}f}" for value in (x.score, *x.quartiles))
        cells = [score, median, f"{low} to {high}"] if x.n_scored else ["constant", "", ""]
        units = [f"{x.n_scored:,}", f"{x.n_dead:,}"] if of_units else []
        taus = [number(getattr(x, name)) for name in tau_fields.values()]
        rows.append([x.name, *cells, *units, *taus])
    columns = ["Layer", "Score", "Median", "Quartiles", *(["Units", "Dead"] if of_units else [])]
    stimuli = {"augmentation": "images", "grating": "gratings", "video": "patches"}[result.test]
    return [
        "",
        Heading(f"{profile.model}: {profile.transformation}, {profile.n_stimuli:,} {stimuli}\n"),
        Table([*columns, *tau_fields], rows),
    ]
