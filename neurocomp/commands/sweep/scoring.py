"""A sweep's models against its brain data: a task a model, and then the tests between them all."""

import gc
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurocomp.commands.rsa import RSAOptions
from neurocomp.commands.rsa.analysis import Analysis, models_of, under_both_centerings
from neurocomp.commands.shared.cluster import stop_if_cancelled
from neurocomp.commands.sweep.result import Entry, Leaderboard
from neurocomp.commands.sweep.study import Grid
from neurocomp.errors import InputError, about
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.collection import Computed, Models
from neurocomp.models.prf_models import PRFModel
from neurocomp.networks.extraction import Extraction, start
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.options.specs import ModelSpec
from neurocomp.progress import Progress, silent
from neurocomp.rsa.centering import SideBySide
from neurocomp.rsa.comparators import default_metric, metric_name
from neurocomp.rsa.evaluation import MIN_IMAGES
from neurocomp.rsa.scored import Scored, joined, tested
from neurocomp.storage.cache import cache_key, digest

OWN = "own data"


@dataclass(frozen=True)
class Outcome:
    """The scores of one model."""

    scored: list[Scored]  # in each region
    provenance: dict[str, Extraction]
    counterparts: list[Scored | None]  # the same under the other choice of `center`

    @property
    def is_comparable(self) -> bool:
        """Whether the counterparts have the draws that a test between models needs."""
        pairs = zip(self.scored, self.counterparts, strict=True)
        return all(len(other.draws) == len(main.draws) for main, other in pairs if other)


class Region(NamedTuple):
    """What one leaderboard is about."""

    dataset: str
    roi: str
    options: RSAOptions
    analysis: Analysis


class Scoring:
    """The task of scoring one model. Building it checks the options, and loads the data.

    A job is a model's name and its sources: one, or one for each seed, or none for ready-made RDMs.
    """

    def __init__(self, grid: Grid, progress: Progress) -> None:
        self.options, self.has_pairs = grid.options, True  # One model alone needs fewer draws.
        self.notes, self.caveats, self.regions = list[str](), list[str](), list[Region]()
        for options, name in grid.regions(self.notes):
            with about(name) if name else nullcontext():
                options = replace(options, progress=progress)
                self._add(options, Analysis(options, models_of(options)), name)
        distances = " or ".join(x.analysis.brain.distance or "" for x in self.regions)
        self.metric = metric_name(self.options.metric or default_metric(distances))
        for region in self.regions:
            region.analysis.metric = self.metric  # One metric serves all leaderboards.
        self.ready_made = [*self.regions[0].analysis.ready_made]
        self.hashes = {f"{x.dataset} {x.roi}": x.analysis.digest for x in self.regions}

    def resolve(self, sources: list[ModelSpec]) -> Models:
        """One model. Several sources are its seeds."""
        models = models_of(replace(self.regions[0].options, model=sources, model_rdms=None))
        seeds = dict(enumerate(x for x in models.computed if isinstance(x, Model)))
        return (
            replace(models, computed=[replace(seeds[0], seeds=seeds)]) if len(seeds) > 1 else models
        )

    def key(self, name: str, models: Models) -> str:
        """The cache's key for a model's outcome."""
        first = self.regions[0].analysis
        models.require_images(first.images)
        if name in self.ready_made:
            identity: Any = digest(first.ready_made[name].values, first.ready_made[name].names)
        else:
            identity = [
                identity_of(x, models.settings, first.images, first.brain.n_images)
                for x in models.each_seed([name]).values()
            ]
        orders = [region.analysis.brain.labels for region in self.regions]
        return cache_key(name, identity, self.options.for_cache(), self.metric, self.hashes, orders)

    def __call__(self, job: tuple[str, list[ModelSpec]]) -> Outcome:
        name, sources = job
        gc.collect()  # This frees the last model's weights.
        models, names = self.resolve(sources), [name] if sources else []
        by_images, outcomes = {}, []
        for analysis in (region.analysis for region in self.regions):
            images = analysis.images and analysis.images.digest, analysis.brain.labels
            if images not in by_images:
                by_images[images] = analysis.compute(models, names, stop_if_cancelled)
            computed, history = by_images[images]
            rdms = computed if sources else [{name: analysis.ready_made[name]}] * 2
            score = partial(self._score, analysis, models.seeds(names))
            outcomes.append(under_both_centerings(score, *rdms))
        scored, counterparts = map(list, zip(*outcomes, strict=True))
        return Outcome(scored, history["networks"], counterparts)

    def _score(
        self,
        analysis: Analysis,
        seeds: dict[str, list[str]],
        rdms: dict[str, RDMs],
        is_counterpart: bool,
    ) -> Scored:
        bootstrap = 0 if is_counterpart and not self.has_pairs else self.options.bootstrap
        return analysis.score(rdms, seeds, bootstrap, True, stop_if_cancelled)

    def _add(self, options: RSAOptions, analysis: Analysis, name: str | None) -> None:
        if analysis.brain.n_images < MIN_IMAGES:
            raise InputError(f"A sweep is cross-validated, which needs {MIN_IMAGES} images.")
        # Models are scored apart, so what any of them lacks is taken from the brain for all.
        for layers in analysis.ready_made.values():
            values = np.where(np.isnan(layers.values).any(axis=0), np.nan, analysis.brain.values)
            analysis.brain = replace(analysis.brain, values=values)
        dataset = OWN if options.brain or options.responses else analysis.dataset
        options = replace(options, progress=silent)  # The task may be sent to other machines.
        self.regions.append(Region(dataset, name or analysis.roi or "", options, analysis))
        self.notes += analysis.notes
        self.caveats += analysis.caveats

    def leaderboards(self, outcomes: list[Outcome]) -> Iterator[Leaderboard]:
        """Each region's models, ranked and tested against each other."""
        for k, region in enumerate(self.regions):
            ranked = sorted(outcomes, key=lambda x: -x.scored[k].scores.mean())
            parts = [x.scored[k] for x in ranked]
            evaluation, (a, b) = tested(joined(parts)), np.triu_indices(len(parts), 1)
            others = [other for x in ranked if (other := x.counterparts[k])]
            counterpart = tested(joined(others)) if others else None
            both = SideBySide(evaluation, counterpart, self.options.center, self.ready_made)
            columns = {"a": a, "b": b} | {
                name: np.array([getattr(x, name) for x in evaluation.comparisons])
                for name in (
                    "difference",
                    "se_bootstrap",
                    "p_bootstrap",
                    "q_bootstrap",
                    "p_subjects",
                    "q_subjects",
                )
            }
            columns |= both.columns()
            against_best = [np.nan, *columns["q_bootstrap"][a == 0].tolist()]
            n_better = np.bincount(b[columns["q_bootstrap"] < 0.05], minlength=len(parts)).tolist()
            self.notes += [f"{region.dataset}: {note}" for note in evaluation.notes]
            self.notes += [f"{region.dataset} {region.roi}: {x}" for x in both.notes(columns)]
            yield Leaderboard(
                dataset=region.dataset,
                roi=region.roi,
                n_subjects=evaluation.n_subjects,
                n_images=evaluation.n_images,
                n_draws=evaluation.n_draws,
                noise_ceiling=evaluation.model_ceiling,
                center=self.options.center,
                models=[
                    Entry(**vars(model), q_against_best=q, n_better=n)
                    for model, q, n in zip(both.models(), against_best, n_better, strict=True)
                ],
                comparisons=columns,
            )


def identity_of(model: Computed, settings: Settings, images: Images | None, n_images: int) -> Any:
    """What decides a model's features, besides the images and the sweep's own options."""
    if isinstance(model, PRFModel):
        return images and model.map.fingerprint(images)
    if isinstance(model, FeatureFile):
        return model.open(settings, n_images).extraction.fingerprint, model.own_settings
    # A user's code or folder may have changed in any way, so that network has to be built.
    known = model.identity or model.reference or start(model, settings, silent).fingerprint()
    return known, model.own_settings
