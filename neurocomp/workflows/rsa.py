"""`neurocomp rsa`: models against brain data (thesis chapter 5)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurocomp.data import catalogue
from neurocomp.data.alignment import align
from neurocomp.data.cache import cached, code_digest, digest
from neurocomp.data.datasets import load_brain
from neurocomp.data.identity import Identity
from neurocomp.data.images import Images, ImageSource
from neurocomp.data.rdm_files import RDMSource, load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.sources import Source, as_list, find_sources, require_distinct_files
from neurocomp.data.subjects import distinct, one_per_subject
from neurocomp.errors import InputError, choose, listing
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import ModelSource
from neurocomp.progress import Progress, silent
from neurocomp.rsa.comparators import default_metric, is_cross_validated, metric_name
from neurocomp.rsa.evaluation import check_settings, score_models
from neurocomp.rsa.results import Evaluation
from neurocomp.rsa.scored import tested
from neurocomp.workflows import inputs
from neurocomp.workflows.brain_rdms import brain_rdms, notes_on
from neurocomp.workflows.centering import ADJECTIVE, COUNTERPART, SideBySide
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.models import Models
from neurocomp.workflows.prf_models import normalization
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result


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

    @property
    def title(self) -> str:
        data = f"{self.dataset} {self.roi or ''}".strip()
        return f"{data}, {self.n_subjects} subject{'s' * (self.n_subjects > 1)}"

    def combined_rdms(self) -> RDMs:
        """Each model's layers, weighted by the fit to all the data. To look at, never to score."""
        values = [
            np.array([layer.weight for layer in model.layers]) @ self.model_rdms[model.name].values
            for model in self.models
        ]
        return RDMs(np.array(values), tuple(self.model_rdms), self.images)


def run_rsa(
    model: "Several[ModelSource]" = None,
    *,
    dataset: str | None = None,
    roi: str | None = None,
    images: ImageSource | None = None,
    brain: Several[RDMSource] = None,
    brain_axis: str | None = None,
    responses: Any = None,
    conditions: Any = None,
    mask: Any = None,
    brain_distance: str | None = None,
    model_rdms: Several[RDMSource] = None,
    separate: bool = False,
    radius: float | None = None,
    normalize: str = "none",
    metric: str | None = None,
    bootstrap: int = 1000,
    seed: int = 0,
    layers: str | Sequence[str] | None = None,
    distance: str = "correlation",
    center: str = "none",
    input_size: int | None = None,
    precision: str = "fp32",
    device: str = "auto",
    memory: float | None = None,
    batch_size: int | None = None,
    cache: bool = True,
    progress: Progress = silent,
) -> RSAResult:
    """Score networks and ready-made RDMs against brain RDMs.

    The options are those of `neurocomp rsa --help`. `model` also takes a `torch.nn.Module` or a
    `Network`; `brain` and `model_rdms` also take arrays. Each takes a list, or a dict of names.
    """
    metric = metric and metric_name(metric)
    check_settings(bootstrap, seed)
    settings = Settings.checked(
        layers, distance, input_size, precision, device, memory, batch_size, cache, center
    )
    if radius is None and images is None:
        radius = inputs.dataset_radius(dataset)
    sources = Models.resolve(
        model, model_rdms, separate, settings, seed, radius, normalization(normalize)
    )
    notes, caveats = list[str](), inputs.caveats(sources.computed)

    has_rdms, has_responses = bool(as_list(brain)), bool(as_list(responses))
    if has_rdms and has_responses:
        raise InputError("Give either --brain, which is RDMs, or --responses.")
    if not has_responses and (
        as_list(mask) or conditions is not None or brain_distance not in (None, "correlation")
    ):
        raise InputError("--mask, --conditions and --brain-distance go with --responses.")
    if brain_axis and not has_rdms:
        raise InputError("--brain-axis goes with --brain.")
    origins, methods = list[Source](), list[str]()
    if has_rdms or has_responses:
        pictures = None
        if images is not None or dataset is not None:
            pictures = inputs.stimuli(images, dataset, progress)
        sources.require_images(pictures)
        if has_responses:
            made = brain_rdms(responses, conditions, mask, roi, brain_distance, pictures, progress)
            files, notes = {name: x.rdm for name, x in made.items()}, notes_on(made)
            methods = sorted({method for x in made.values() for method in x.methods})
            origins = [Source(None, name, Identity(subject=name)) for name in files]
        else:
            files, origins = rdm_files(brain, roi, pictures)
        name = listing(files, 3)
    else:
        name, entry = inputs.dataset_entry(dataset)
        roi = choose(f"{name} ROI", roi or next(iter(entry.rois)), entry.rois, _elsewhere(roi))
        pictures = inputs.stimuli(images, name, progress)
        files = {name: load_brain(entry, roi, progress)}
        notes += [entry.note] if entry.note else []
        caveats += [f"Your images stand in for those of {name}."] if images is not None else []

    names, given = sources.read(next(iter(files.values())).n_images)
    subjects, given, assumptions = matched(files, given, pictures, origins, brain_axis)
    notes += assumptions
    metric = metric or default_metric(subjects.distance)
    center, other = settings.center, COUNTERPART[settings.center]
    computed, history = sources.compute_each([center, other], names, pictures, progress)
    models, counterparts = computed[center] | given, computed[other] | given
    seeds, brain_hash = sources.seeds(names), digest(subjects.values)
    always_split = any(len(rdms) > 1 for rdms in models.values())

    def evaluated(models: dict[str, RDMs], bootstrap: int, progress: Progress) -> Evaluation:
        options: dict[str, Any] = {
            "layer_names": {model: distinct(rdms.names) for model, rdms in models.items()},
            "seeds": seeds,
            "metric": metric,
            "bootstrap": bootstrap,
            "seed": seed,
            "always_split": always_split,
            "cross_validated_distances": is_cross_validated(subjects.distance),
        }

        def compute() -> tuple[Evaluation, np.ndarray]:
            values = {model: rdms.values for model, rdms in models.items()}
            return tested(
                score_models(values, subjects.values, progress=progress, **options)
            ), np.empty(0)

        code = code_digest(("rsa", "stats"), ("numpy", "scipy"))
        key = digest(code, _hashes(models), brain_hash, options)
        return cached(key, Evaluation, compute, cache)[0]

    hashes = _hashes(models)
    evaluation = counterpart = evaluated(models, bootstrap, progress)
    if not counterparts:
        counterpart = replace(evaluation, models=[], comparisons=[])
    elif _hashes(counterparts) != hashes:  # Centring leaves Euclidean distances as they are.
        counterpart = evaluated(
            counterparts,
            bootstrap if evaluation.comparisons else 0,
            lambda task, done, total: progress(f"{task}, {ADJECTIVE[other]}", done, total),
        )
    evaluation = SideBySide(evaluation, counterpart, center, given).evaluation()
    for group, members in seeds.items():
        own = [models.pop(member) for member in members]
        models[group] = replace(own[0], values=np.mean([x.values for x in own], axis=0))
    return RSAResult(
        **vars(replace(evaluation, notes=evaluation.notes + notes)),
        dataset=name,
        roi=roi,
        subjects=subjects.names,
        images=subjects.labels or (),
        categories=pictures.categories if pictures else None,
        center=center,
        caveats=caveats,
        provenance=provenance(
            seed=seed,
            bootstrap=bootstrap,
            brain_distance=subjects.distance if has_responses else None,
            brain_methods=methods,
            hashes={"images": pictures and pictures.digest, "brain": brain_hash, "rdms": hashes},
            **history,
        ),
        brain=subjects,
        model_rdms={model.name: models[model.name] for model in evaluation.models},
    )


def rdm_files(
    brain: Several[RDMSource], roi: str | None, images: Images | None
) -> tuple[dict[str, RDMs], list[Source]]:
    """The RDMs of each value of --brain under a short name, and where each came from."""
    if roi is not None:
        raise InputError(f"--roi goes with --dataset. For your own data: --brain FILE:{roi}")
    require_distinct_files(sources := find_sources(brain, "RDMs"), "--brain")
    names = distinct([source.title for source in sources])
    rdms = [load_rdms(source.value, len(images) if images else None) for source in sources]
    return dict(zip(names, rdms, strict=True)), sources


def matched(
    brain: dict[str, RDMs],
    models: dict[str, RDMs],
    images: Images | None,
    origins: Sequence[Source],
    axis: str | None,
) -> tuple[RDMs, dict[str, RDMs], list[str]]:
    """One RDM a subject and the models, in one order of images, and notes on what was assumed."""
    titles = {file: "the brain data" + f" {file}" * (len(brain) > 1) for file in brain}
    aligned, by_position = align({titles[k]: rdms for k, rdms in brain.items()} | models, images)
    subjects = one_per_subject({file: aligned.pop(x) for file, x in titles.items()}, origins, axis)
    notes = []
    if (n_rdms := sum(map(len, brain.values()))) > len(subjects):
        notes.append(f"Sessions were averaged: {n_rdms} RDMs gave {len(subjects)} subjects.")
    if by_position:
        notes.append(
            f"Taken to be in the order {listing(subjects.labels or (), 4)}, "
            f"for lack of matching labels: {listing(by_position, 4)}."
        )
    return subjects, aligned, notes


def _hashes(models: dict[str, RDMs]) -> dict[str, str]:
    return {name: digest(rdms.values) for name, rdms in models.items()}


def _elsewhere(roi: str | None) -> str:
    """A hint, if another data set has this region."""
    others = [k for k, entry in catalogue.datasets().items() if str(roi).upper() in entry.rois]
    return f"It is in --dataset {listing(others)}." if others else ""
