"""What `neurocomp rsa` returns, and how that is shown and written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.labelled.rdms import RDMs
from neurocomp.report.blocks import Block, Heading, Notes, Table, number, p_value, stars
from neurocomp.report.centering import PAIR_COLUMNS, SCORE_COLUMNS, OtherScores
from neurocomp.report.methods import (
    RSA,
    THESIS,
    and_list,
    counted,
    model_notes,
    on_brain_distances,
    on_centering,
    on_networks,
    paragraph,
)
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.inference import MIN_SUBJECTS_FOR_RANK_TEST, Inference
from neurocomp.rsa.results import Ceiling, Evaluation

_MOST_PAIRS_SHOWN = 15
_TEST_COLUMNS = ("SEM", "q subj.", "95% interval", "q boot.", "")


@dataclass(frozen=True, kw_only=True)
class RSAResult(Evaluation, Result):
    dataset: str
    roi: str | None
    subjects: tuple[str, ...]
    images: tuple[str, ...]  # labels, in the order of every RDM
    categories: tuple[str, ...] | None
    center: str = "none"  # of the features behind `score`, the layers and the tests
    caveats: list[str]  # on substitutes; they go with every table and figure
    provenance: dict[str, Any] = field(repr=False)
    brain: RDMs = field(repr=False)
    model_rdms: dict[str, RDMs] = field(repr=False)  # each model's layers; the mean over seeds

    HEADING = "Representational similarity analysis"
    FILES = output_files("scores comparisons layers subjects seeds", "rdms scores layers")

    @property
    def title(self) -> str:
        """The data set, the region and the number of subjects."""
        data = f"{self.dataset} {self.roi or ''}".strip()
        return f"{data}, {counted(self.n_subjects, 'subjects')}"

    def combined_rdms(self) -> RDMs:
        """Each model's layers, weighted by the fit to all the data. To look at, never to score."""
        values = [
            np.array([layer.weight for layer in model.layers]) @ self.model_rdms[model.name].values
            for model in self.models
        ]
        return RDMs(np.array(values), tuple(self.model_rdms), self.images)

    def show(self) -> list[Block]:
        def tests(row: Inference) -> list[str]:
            too_few = self.n_subjects < MIN_SUBJECTS_FOR_RANK_TEST
            return [
                number(row.sem),
                "too few" if too_few else p_value(row.q_subjects),
                " to ".join(map(number, row.ci)) if self.n_draws else "–",
                p_value(row.q_bootstrap),
                stars(row.q_bootstrap),
            ]

        others = OtherScores.of(self.models, self.center)
        scores = [
            [model.name, number(model.score), *tests(model), *others.cell(k)]
            for k, model in enumerate(self.models)
        ]
        how = (
            "layers combined, cross-validated" if self.cross_validated else "on all pairs of images"
        )
        parts: list[Block] = [
            Heading(f"{self.title}, {self.n_images} images"),
            f"{METRICS[self.metric].label}, {how}\n",
            Table(["Model", "Score", *_TEST_COLUMNS, *others.heading()], scores, left=(0, 6)),
            f"Noise ceiling: {_band(self.model_ceiling)}",
        ]
        if pairs := self.comparisons:
            if len(pairs) > _MOST_PAIRS_SHOWN:
                pairs = sorted(pairs, key=lambda pair: pair.p_bootstrap)[:_MOST_PAIRS_SHOWN]
            rows = [
                [f"{pair.a} − {pair.b}", number(pair.difference), *tests(pair)] for pair in pairs
            ]
            parts += ["", Table(["Difference", "", *_TEST_COLUMNS], rows, left=(0, 6))]
            if hidden := len(self.comparisons) - len(pairs):
                parts.append(f"--out and --json give the {hidden} less clear differences too.")
        if self.cross_validated:
            rows = [
                [model.name, number(best.score), f"{best.name} ({place} of {len(model.layers)})"]
                for model in self.models
                for best in [model.best_layer]
                for place in [model.layers.index(best) + 1]
            ]
            parts += ["", Table(["Model", "Score", "Best layer (optimistic)"], rows, left=(0, 2))]
            parts.append(f"Noise ceiling for single layers: {_band(self.noise_ceiling)}")
        seeds = [
            f"{x.name} is the mean of {len(x.seed_scores)} seeds, whose spread is in its interval: "
            f"{', '.join(map(number, x.seed_scores))}."
            for x in self.models
            if x.seed_scores[1:]
        ]
        lines = [
            _generalisation(self),
            *others.notes(),
            *seeds,
            *self.notes,
            *model_notes(self.provenance),
            *self.caveats,
        ]
        return [*parts, Notes(lines)]

    def tables(self) -> Tables:
        tests = "ci sem p_subjects q_subjects se_bootstrap p_bootstrap q_bootstrap"
        bounds, metric = "ceiling_lower ceiling_upper", {"metric": self.metric}
        design = metric | {"cross_validated": self.cross_validated} | self.model_ceiling.columns()
        models: list[dict[str, Any]] = [
            vars(model) | {"model": model.name, "layer": ""} | design for model in self.models
        ]
        layers: list[dict[str, Any]] = [
            vars(layer)
            | {"model": model.name, "layer": layer.name}
            | metric
            | self.noise_ceiling.columns()
            for model in self.models
            for layer in model.layers
        ]
        columns = f"model metric cross_validated score {tests} {bounds} {SCORE_COLUMNS}"
        yield table_of("scores", columns, models)
        pairs = (vars(pair) | metric for pair in self.comparisons)
        yield table_of("comparisons", f"a b metric difference {tests} {PAIR_COLUMNS}", pairs)
        yield table_of("layers", f"model layer metric score sem weight share {bounds}", layers)
        seeds = (
            model | {"network": k, "score": score}
            for model in models
            for k, score in enumerate(model["seed_scores"], 1)
        )
        yield table_of("seeds", "model network metric score", seeds)
        subjects = (
            row | {"subject": subject, "score": score}
            for row in (models + layers if self.cross_validated else models)
            for subject, score in zip(self.subjects, row["subject_scores"], strict=True)
        )
        yield table_of("subjects", "model layer subject metric score", subjects)

    def figures(self) -> Figures:
        from neurocomp.report import rsa_figures

        return rsa_figures.figures(self)

    def methods(self) -> str:
        origin, n = self.provenance, self.n_subjects
        distance, also = origin["brain_distance"], " and subjects" if n > 1 else ""
        return paragraph(
            f"We compared {and_list(x.name for x in self.models)} with brain data "
            f"({self.title}) for {self.n_images} images, by representational similarity analysis "
            f"({RSA}; {THESIS}).",
            distance
            and f"Each subject's RDM held the {distance} distances between response patterns.",
            *on_brain_distances(origin),
            on_networks(origin, rdms=True),
            *(
                f"{name} is a map seen through template pRFs (Dumoulin & Wandell, 2008), as "
                "correlation distances between predicted patterns"
                + (" with each voxel z-scored." if x["normalize"] else ".")
                for name, x in origin["prf_models"].items()
            ),
            on_centering(origin, OtherScores.of(self.models, self.center)),
            f"RDMs were compared by {METRICS[self.metric].label}.",
            self.missing and f"Missing entries ({self.missing:.1%}) were left out of every score.",
            self.cross_validated
            and "A model's layers were combined by non-negative least squares (Khaligh-Razavi & "
            f"Kriegeskorte, 2014), and scored on held-out images{also}, in "
            f"{self.n_repeats} random splits of the images into {self.n_folds} folds.",
            n > 1
            and "The noise ceiling is each subject's score against the pool of the others (lower) "
            "and of all (upper; Nili et al., 2014).",
            n >= MIN_SUBJECTS_FOR_RANK_TEST
            and "Wilcoxon's signed-rank tests over subjects hold for these images only.",
            self.n_draws
            and f"Intervals and tests that generalise over images{also} "
            f"come from {self.n_draws:,} draws of a corrected bootstrap (after Schütt et al., "
            "2023).",
            (self.n_draws or n >= MIN_SUBJECTS_FOR_RANK_TEST)
            and "Tests were one-sided against zero.",
            self.test_metric and f"These tests used {METRICS[self.test_metric].label}.",
            self.linear_tests
            and "All tests used scores that were not divided by the spread of the subject's RDM, "
            "as noise cannot bias those.",
            (self.n_draws or n >= MIN_SUBJECTS_FOR_RANK_TEST)
            and self.comparisons
            and "They were two-sided between models, and the false discovery rate was controlled "
            "in each family (Benjamini & Hochberg, 1995).",
            f"The random seed was {origin['seed']}.",
        )


def _band(ceiling: Ceiling) -> str:
    bounds = f"{number(ceiling.lower)} to {number(ceiling.upper)}"
    return "not estimable" if "–" in bounds else bounds


def _generalisation(result: RSAResult) -> str:
    if not result.n_draws:
        wide = "Without a bootstrap, nothing here generalises to new images."
    else:
        over = "subjects and images" if result.n_subjects > 1 else "images, for this subject"
        wide = f"Intervals and stars generalise to new {over} ({result.n_draws} bootstrap draws)."
    narrow = " SEM and q subj. hold for these images only." if result.n_subjects > 1 else ""
    return f"{wide}{narrow} q is p after FDR correction, and one-sided against zero."
