"""A sweep's models against its brain data: a task a model, and then the tests between them all."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from neurocomp.data.cache import code_digest, digest
from neurocomp.data.datasets import load_brain
from neurocomp.data.images import Images
from neurocomp.data.rdms import RDMs
from neurocomp.data.sources import as_list
from neurocomp.data.subjects import distinct
from neurocomp.errors import InputError, about, choose
from neurocomp.networks.features import Extraction
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import Model
from neurocomp.progress import Progress
from neurocomp.rsa.comparators import default_metric, is_cross_validated, metric_name
from neurocomp.rsa.evaluation import MIN_IMAGES, check_settings, score_models
from neurocomp.rsa.results import Ceiling, ModelScore
from neurocomp.rsa.scored import Scored, joined, tested
from neurocomp.workflows import inputs
from neurocomp.workflows.centering import COUNTERPART, SideBySide
from neurocomp.workflows.cluster import stop_if_cancelled
from neurocomp.workflows.models import Models
from neurocomp.workflows.rsa import matched, rdm_files
from neurocomp.workflows.sweep_file import RSAGrid

OWN = "own data"


@dataclass(frozen=True, kw_only=True)
class Entry(ModelScore):
    q_against_best: float  # of its difference from the first; NaN for the first
    n_better: int  # models that beat it at q < 0.05


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    dataset: str
    roi: str
    n_subjects: int
    n_images: int
    n_draws: int
    noise_ceiling: Ceiling  # of the same splits as the scores
    center: str = "none"  # of the features behind `score`, the ranks and the tests
    models: list[Entry]  # the best first
    comparisons: dict[str, np.ndarray] = field(
        repr=False
    )  # columns; a and b are places in `models`


@dataclass(frozen=True)
class Outcome:
    """Of one model."""

    scored: list[Scored]  # on each target
    provenance: dict[str, Extraction]
    counterparts: list[Scored | None]  # the same under the other choice of `center`
    is_comparable: bool  # whether the counterparts have the draws that a test between models needs


@dataclass(frozen=True, eq=False)
class Target:
    dataset: str
    roi: str
    images: Images
    brain: RDMs


class Scoring:
    """The task. Building it checks the options, and loads the data."""

    def __init__(self, grid: RSAGrid, device: str, cache: bool, progress: Progress) -> None:
        check_settings(grid.bootstrap, grid.seed)
        metric = grid.metric and metric_name(grid.metric)
        self.grid = msgspec.structs.replace(grid, model=[])
        self.settings = Settings.checked(
            grid.layers,
            grid.distance,
            grid.input_size,
            grid.precision,
            device,
            grid.memory,
            None,
            cache,
            grid.center,
        )
        self.has_pairs = True  # If there is one model only, its counterpart needs no bootstrap.
        self.notes: list[str] = []
        self.targets = [*self._from_catalogue(progress), *self._own(progress)]
        distances = " or ".join(x.brain.distance or "" for x in self.targets)
        self.metric = metric or default_metric(distances)
        self.hashes = {
            f"{x.dataset} {x.roi}": digest(x.images.digest, x.brain.values, x.brain.distance)
            for x in self.targets
        }

    def resolve(self, sources: list[str]) -> Models:
        """One model. Several sources are its seeds."""
        radius = self.grid.radius
        if not (radius or self.grid.images):
            radius = inputs.dataset_radius(self.targets[0].dataset)
        models = Models.resolve(sources, None, False, self.settings, self.grid.seed, radius)
        seeds = dict(enumerate(x for x in models.computed if isinstance(x, Model)))
        return (
            replace(models, computed=[replace(seeds[0], seeds=seeds)]) if len(seeds) > 1 else models
        )

    def key(self, name: str, models: Models) -> str:
        """For the cache: it covers all that the outcome depends on."""
        identities = [
            x.identity or x.name
            if isinstance(x, Model)
            else x.map.fingerprint(self.targets[0].images)
            for x in models.each_seed([name]).values()
        ]
        code = code_digest(
            ("data", "networks", "prf", "rsa", "salience", "stats", "workflows"),
            ("torch", "torchvision", "timm"),
        )
        options = msgspec.structs.replace(
            self.grid, dataset=[], roi=[], images=None, brain={}, memory=None, metric=self.metric
        )
        return digest(code, name, identities, options, self.settings.device, self.hashes)

    def __call__(self, job: tuple[str, list[str]]) -> Outcome:
        (name, sources), center = job, self.settings.center
        gc.collect()  # the last model's weights
        models, centers = self.resolve(sources), [center, COUNTERPART[center]]
        computed, scored, counterparts = {}, list[Scored](), list[Scored | None]()
        seeds, is_comparable = models.seeds([name]), True
        for target in self.targets:
            if target.images.digest not in computed:
                computed[target.images.digest] = models.compute_each(
                    centers, [name], target.images, stop_if_cancelled
                )
            by_center, history = computed[target.images.digest]
            rdms, others = by_center.values()
            scored.append(self._score(rdms, seeds, target, self.grid.bootstrap))
            if not others:
                counterparts.append(None)
            elif all(np.array_equal(x.values, others[key].values) for key, x in rdms.items()):
                counterparts.append(scored[-1])  # Centring leaves Euclidean distances as they are.
            else:
                n_draws = self.grid.bootstrap if self.has_pairs else 0
                counterparts.append(self._score(others, seeds, target, n_draws))
                is_comparable = n_draws == self.grid.bootstrap
        return Outcome(scored, history["networks"], counterparts, is_comparable)

    def _score(
        self, rdms: dict[str, RDMs], seeds: dict[str, list[str]], target: Target, bootstrap: int
    ) -> Scored:
        return score_models(
            {name: x.values for name, x in rdms.items()},
            target.brain.values,
            layer_names={name: distinct(x.names) for name, x in rdms.items()},
            seeds=seeds,
            metric=self.metric,
            bootstrap=bootstrap,
            seed=self.grid.seed,
            always_split=True,
            cross_validated_distances=is_cross_validated(target.brain.distance),
        )

    def leaderboards(self, outcomes: list[Outcome]) -> Iterator[Leaderboard]:
        for k, target in enumerate(self.targets):
            ranked = sorted(outcomes, key=lambda x: -x.scored[k].scores.mean())
            parts = [x.scored[k] for x in ranked]
            found, (a, b) = tested(joined(parts)), np.triu_indices(len(parts), 1)
            counterpart = replace(found, models=[], comparisons=[])
            if others := [other for x in ranked if (other := x.counterparts[k])]:
                counterpart = tested(joined(others))
            both = SideBySide(found, counterpart, self.settings.center)
            columns = {"a": a, "b": b} | {
                name: np.array([getattr(x, name) for x in found.comparisons])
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
            self.notes += [f"{target.dataset}: {note}" for note in found.notes]
            self.notes += [f"{target.dataset} {target.roi}: {x}" for x in both.notes(columns)]
            yield Leaderboard(
                dataset=target.dataset,
                roi=target.roi,
                n_subjects=found.n_subjects,
                n_images=found.n_images,
                n_draws=found.n_draws,
                noise_ceiling=found.model_ceiling,
                center=self.settings.center,
                models=[
                    Entry(**vars(model), q_against_best=q, n_better=n)
                    for model, q, n in zip(both.models(), against_best, n_better, strict=True)
                ],
                comparisons=columns,
            )

    def _from_catalogue(self, progress: Progress) -> Iterator[Target]:
        names = as_list(self.grid.dataset) or [None] * (not self.grid.brain)
        entries = dict(map(inputs.dataset_entry, names))
        if self.grid.roi and not entries:
            raise InputError(
                "`roi` goes with `dataset`. Your own regions are those of [rsa.brain]."
            )
        known = dict.fromkeys(roi for entry in entries.values() for roi in entry.rois)
        rois = dict.fromkeys(
            choose("ROI of these data sets", x, known) for x in as_list(self.grid.roi)
        )
        for name, entry in entries.items():
            images = inputs.stimuli(None, name, progress)
            for roi in rois or [next(iter(entry.rois))]:
                if roi in entry.rois:
                    yield Target(name, roi, images, load_brain(entry, roi, progress))
                else:
                    self.notes.append(f"{name} has no {roi}.")

    def _own(self, progress: Progress) -> Iterator[Target]:
        if bool(self.grid.images) != bool(self.grid.brain):
            raise InputError("Your own data needs both `images` and [rsa.brain].")
        images = inputs.stimuli(self.grid.images, None, progress) if self.grid.images else None
        for roi, files in self.grid.brain.items():
            assert images
            if len(images.sizes) < MIN_IMAGES:
                raise InputError(f"A sweep is cross-validated, which needs {MIN_IMAGES} images.")
            if not files:
                raise InputError(f"[rsa.brain] lists no file for {roi}.")
            with about(roi):
                rdms, origins = rdm_files(files, None, images)
                brain, _, notes = matched(rdms, {}, images, origins, self.grid.brain_axis)
            self.notes += notes
            yield Target(OWN, roi, images, brain)
