"""The analysis of one region. `rsa` runs it once, and a sweep for each of its models."""

from collections.abc import Callable
from typing import Any

from neurocomp.brains.files import matched, rdm_files
from neurocomp.brains.rdms import brain_rdms, notes_on
from neurocomp.commands.rsa import RSAOptions
from neurocomp.datasets import catalogue
from neurocomp.datasets.choosing import dataset_entry, dataset_radius, stimuli_of
from neurocomp.datasets.rdms import load_brain
from neurocomp.errors import InputError, choose, listing
from neurocomp.labelled.identity import Identity
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import Source, as_list
from neurocomp.labelled.subjects import distinct
from neurocomp.models.collection import Models
from neurocomp.progress import Progress
from neurocomp.rsa.centering import COUNTERPART
from neurocomp.rsa.comparators import default_metric, is_cross_validated, metric_name
from neurocomp.rsa.evaluation import check_settings, score_models
from neurocomp.rsa.scored import Scored
from neurocomp.storage.cache import digest


class Analysis:
    """A region's brain RDMs, with the images and the ready-made models in the same order.

    Building it checks the options and reads the data. No model is computed yet.
    """

    def __init__(self, options: RSAOptions, models: Models) -> None:
        check_settings(options.bootstrap, options.seed)
        metric = options.metric and metric_name(options.metric)
        self.seed, self.center, self.roi = options.seed, options.center, options.roi
        self.notes, self.caveats, self.brain_methods = list[str](), list[str](), list[str]()
        self.images: Images | None = None
        if _has_own_data(options):
            files, origins = self._read_own_data(options, models)
        else:
            files, origins = self._read_dataset(options), []
        self.dataset = listing(files, 3)
        # `names` are those of the computed models, made distinct from those of the ready-made ones.
        self.names, others = models.read(next(iter(files.values())).n_images, self.images)
        self.brain, aligned, assumptions = matched(
            files, others, self.images, origins, options.brain_axis
        )
        self.ready_made = {name: x for name, x in aligned.items() if name not in self.names}
        self.notes += assumptions
        self.metric = metric or default_metric(self.brain.distance)

    @property
    def digest(self) -> str:
        """A hash of the data on which a model's score depends."""
        return digest(self.images and self.images.digest, self.brain.values, self.brain.distance)

    def compute(
        self, models: Models, names: list[str], progress: Progress
    ) -> tuple[list[dict[str, RDMs]], dict[str, Any]]:
        """The models' RDMs under --center and under its counterpart, and their provenance."""
        centers = [self.center, COUNTERPART[self.center]]
        by_center, history = models.compute_each(
            centers, names, self.images, self.brain.labels or (), progress
        )
        return [*by_center.values()], history

    def score(
        self,
        rdms: dict[str, RDMs],
        seeds: dict[str, list[str]],
        bootstrap: int,
        always_split: bool,
        progress: Progress,
    ) -> Scored:
        """Each model against each subject. `seeds` groups the `rdms` that are one model."""
        return score_models(
            {name: layers.values for name, layers in rdms.items()},
            self.brain.values,
            {name: distinct(layers.names) for name, layers in rdms.items()},
            seeds,
            self.metric,
            bootstrap,
            self.seed,
            progress,
            always_split,
            is_cross_validated(self.brain.distance),
        )

    def _read_own_data(
        self, options: RSAOptions, models: Models
    ) -> tuple[dict[str, RDMs], list[Source]]:
        if options.images is not None or options.dataset is not None:
            self.images = stimuli_of(options.images, options.dataset, options.progress)
        models.require_images(self.images)
        if as_list(options.brain):
            return rdm_files(options.brain, self.roi, self.images)
        subjects = brain_rdms(options, self.roi, self.images, options.progress)
        self.notes += notes_on(subjects)
        self.brain_methods += sorted({method for x in subjects.values() for method in x.methods})
        origins = [Source(None, name, Identity(subject=name)) for name in subjects]
        return {name: subject.rdm for name, subject in subjects.items()}, origins

    def _read_dataset(self, options: RSAOptions) -> dict[str, RDMs]:
        name, entry = dataset_entry(options.dataset)
        roi = self.roi or next(iter(entry.rois))
        others = [key for key, x in catalogue.datasets().items() if str(roi).upper() in x.rois]
        hint = f"It is in --dataset {listing(others)}." if others else ""
        self.roi = choose(f"{name} ROI", roi, entry.rois, hint)
        self.images = stimuli_of(options.images, name, options.progress, options.cache)
        if entry.note:
            self.notes.append(entry.note)
        if options.images is not None:
            self.caveats.append(f"Your images stand in for those of {name}.")
        return {name: load_brain(entry, self.roi, options.progress, options.cache)}


def models_of(options: RSAOptions) -> Models:
    """The models that the options name. A data set's own images have a known radius."""
    radius = options.radius
    if radius is None and options.images is None:
        radius = dataset_radius(options.dataset)
    return Models.of(options, radius, options.normalize)


def hashes_of(models: dict[str, RDMs]) -> dict[str, str]:
    """A hash of each model's RDMs."""
    return {name: digest(layers.values) for name, layers in models.items()}


def under_both_centerings[T](
    score: Callable[[dict[str, RDMs], bool], T], rdms: dict[str, RDMs], others: dict[str, RDMs]
) -> tuple[T, T | None]:
    """`score(rdms, is_counterpart)` of the models, and of their counterparts if there are any."""
    main = score(rdms, False)
    if not others:
        return main, None
    # Centring changes neither ready-made RDMs nor Euclidean distances.
    return main, main if hashes_of(others) == hashes_of(rdms) else score(others, True)


def _has_own_data(options: RSAOptions) -> bool:
    """Whether the user gave brain data, having checked that the options go with it."""
    has_rdms, has_responses = bool(as_list(options.brain)), bool(as_list(options.responses))
    if has_rdms and has_responses:
        raise InputError("Give either --brain, which is RDMs, or --responses.")
    has_distance = options.brain_distance not in (None, "correlation")
    if not has_responses and (as_list(options.mask) or as_list(options.conditions) or has_distance):
        raise InputError("--mask, --conditions and --brain-distance go with --responses.")
    if options.brain_axis and not has_rdms:
        raise InputError("--brain-axis goes with --brain.")
    return has_rdms or has_responses
