"""Compute some models' features, and fit and score them on every subject."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import structs

from neurocomp.brains.voxelwise import Prepared
from neurocomp.commands.encode import EncodeOptions
from neurocomp.commands.encode.candidates import Candidate
from neurocomp.commands.encode.experiment import Experiment
from neurocomp.encoding.engines import Engine, engine_on
from neurocomp.encoding.fields import nearest
from neurocomp.encoding.fitting import FIELDS_KEPT
from neurocomp.encoding.layers import Layer
from neurocomp.encoding.repeats import Keep
from neurocomp.encoding.validation import Resources, Validation
from neurocomp.errors import about, listing
from neurocomp.formats.fitted_models import Card, new_fitted_model
from neurocomp.models.pooling import Pooling, pooled_features
from neurocomp.models.readouts import Writer
from neurocomp.models.recipes import recipe_of
from neurocomp.models.streams import Stream, fingerprint, open_stream
from neurocomp.networks.budget import GB, SHARE_OF_FREE
from neurocomp.networks.extraction import Extraction
from neurocomp.options.models import Settings
from neurocomp.prf.identification import MIN_VOXELS, correlate
from neurocomp.progress import Progress
from neurocomp.stats.threads import Spread
from neurocomp.storage.cache import cache_dir
from neurocomp.storage.files import require_space
from neurocomp.storage.memory import free_memory
from neurocomp.storage.scratch import Scratch

_FEATURES_IN_MEMORY = 0.5 * GB  # They are read once a fold, so the rest may wait on disk.
_BESIDE_DESIGNS = 2.7 * GB  # the libraries, the features, the responses, and a block's arrays
_WORTH_A_GPU = 1e7  # responses, below which importing torch costs more than a GPU saves
_FEWER_LAYERS = "Choose fewer --layers."


@dataclass(frozen=True, eq=False)
class Opened:
    """A model whose layers and poolings are known."""

    name: str
    candidate: Candidate
    stream: Stream
    poolings: dict[str, Pooling]
    notes: list[str]

    @property
    def extraction(self) -> Extraction | None:
        """How its features are computed, if it is a network or a file of features."""
        return self.stream.extraction

    @property
    def pool(self) -> str:
        """How it is pooled, as the methods text should say."""
        if any(x.fields is not None for x in self.poolings.values()):
            return "prf"
        return self.extraction.pool if self.extraction else "none"

    def saved_bytes(self, n_images: int, n_voxels: int) -> int:
        """The most that one subject's fitted model can take on disk."""
        return sum(
            4 * x.width * n_voxels * FIELDS_KEPT
            if x.weights is not None
            else 4 * x.width * x.n_groups * min(n_voxels, 2 * n_images)
            for x in self.poolings.values()
        )


def opened(name: str, experiment: Experiment, options: EncodeOptions) -> Opened:
    """Load a model, and choose how each of its layers is pooled."""
    candidate, scene = experiment.candidates[name], experiment.scene
    with about(name):
        settings = options.part(Settings, pool="none")
        stream = open_stream(candidate.source, scene, settings, options.progress)
    measured = [x.voxelwise.prfs for x in experiment.subjects if x.voxelwise.prfs is not None]
    prfs = np.hstack([x[:, np.isfinite(x[0])] for x in measured]) if measured else None
    poolings, whole, overlaps = {}, [], []
    for layer, output in stream.layers.items():
        if candidate.pool == "prf" and output.cells:
            pooling = poolings[layer] = Pooling.under_fields(output, scene.aspect, prfs)
            if prfs is not None and prfs.size and pooling.fields is not None:
                overlaps.append(nearest(prfs, pooling.fields, output.cells)[1].mean())
        else:
            poolings[layer] = Pooling.of_units(output, len(experiment.rows))
            if candidate.pool == "prf" and len(output.shape) > 1:
                whole.append(layer)
    notes = []
    if whole:
        notes.append(f"{name}: layers without known positions give all units: {listing(whole, 4)}.")
    if min(overlaps, default=1) < 0.995:
        notes.append(
            f"{name}: similar pRFs share one field, with which they overlap by "
            f"{min(overlaps):.0%} or more on average."
        )
    return Opened(name, candidate, stream, poolings, notes)


def validations(
    models: Sequence[Opened],
    experiment: Experiment,
    options: EncodeOptions,
    spread: Spread,
    files: dict[tuple[str, str], Path],
) -> Iterator[tuple[Prepared, Validation]]:
    """Fit the models together to each subject, and save them to `files`, by model and subject."""
    budget = options.memory * GB if options.memory else SHARE_OF_FREE * free_memory()
    for_features, for_designs = min(_FEATURES_IN_MEMORY, budget / 8), budget - _BESIDE_DESIGNS
    _require_space(models, experiment, files, for_features, for_designs)
    engine, keep = _engine(options, experiment), Scratch(for_features).keep

    features = [_layers(model, experiment, engine, keep, options.progress) for model in models]
    saved = {name for name, _ in files}
    cards = {x.name: _card(x, experiment, options) for x in models if x.name in saved}

    for subject in experiment.subjects:
        task = f"Fitting {listing(x.name for x in models)} to {subject.name}"
        tick = partial(_report_share, options.progress, task)
        stores = (lambda: Scratch(for_designs).keep), Scratch(0).keep
        resources, data = Resources(engine, *stores, spread, tick), subject.voxelwise
        with ExitStack() as stack:
            writers: list[Writer | None] = [None] * len(models)
            for k, model in enumerate(models):
                if path := files.get((model.name, subject.name)):
                    grid = str(subject.place.grid) if subject.place else None
                    card = structs.replace(cards[model.name], subject=subject.name, grid=grid)
                    file = stack.enter_context(new_fitted_model(path, card, subject.voxels))
                    writers[k] = Writer(file, features[k], [*model.poolings.values()], data)
            validation = Validation(
                features, data, len(experiment.rows), _match, resources, writers
            )
            validation.run()
        yield subject, validation


def _layers(
    model: Opened, experiment: Experiment, engine: Engine, keep: Keep, progress: Progress
) -> list[Layer]:
    """Compute a model's features for all the images that any subject saw."""
    scene, rows = experiment.scene, experiment.rows
    with about(model.name):
        pieces = pooled_features(model.stream, model.poolings, scene, rows, keep, progress)
    return [
        Layer(pieces[name], engine, x.fields, x.output.cells).with_kernel(keep)
        for name, x in model.poolings.items()
    ]


def _card(model: Opened, experiment: Experiment, options: EncodeOptions) -> Card:
    """What the files of a fitted model say of it, but for their subject."""
    return Card(
        **recipe_of(model.candidate.source, model.candidate.spec, model.extraction, options),
        model=model.name,
        subject="",
        grid=None,
        shapes={name: x.shape for name, x in model.stream.layers.items()},
        fingerprint=fingerprint(model.stream, experiment.scene),
        aspect=experiment.scene.aspect,
        caveats=experiment.caveats,
    )


def _report_share(progress: Progress, task: str, share: float) -> None:
    progress(task, math.floor(1000 * share), 1000)


def _match(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
    """Eq. 8.3 for a fold's z-scored patterns, unless the area is too small to have a pattern."""
    if measured.shape[1] < MIN_VOXELS:
        return None
    return correlate(measured, predicted).astype(np.float32)


def _engine(options: EncodeOptions, experiment: Experiment) -> Engine:
    """Where the fits run. On a cluster, `auto` means the CPUs, as not every worker has a GPU."""
    size = sum(len(x.voxels) * len(x.voxelwise.images) for x in experiment.subjects)
    is_small = size < _WORTH_A_GPU and "torch" not in sys.modules
    stays_on_cpu = options.device == "auto" and (is_small or options.cluster is not None)
    return engine_on("cpu" if stays_on_cpu else options.device)


def _require_space(
    models: Sequence[Opened],
    experiment: Experiment,
    files: dict[tuple[str, str], Path],
    for_features: float,
    for_designs: float,
) -> None:
    """Refuse work whose features, decompositions or fitted models would not fit on disk."""
    n_images = len(experiment.rows)
    size = 4 * n_images * sum(x.n_groups * x.width for m in models for x in m.poolings.values())
    if on_disk := max(size - for_features, 0) + max(size - max(for_designs, 0), 0):
        require_space(cache_dir(), int(on_disk), f"{_FEWER_LAYERS} Or move NEUROCOMP_CACHE.")
    saved = {
        path: model.saved_bytes(n_images, len(subject.voxels))
        for model in models
        for subject in experiment.subjects
        if (path := files.get((model.name, subject.name)))
    }
    if saved:
        require_space(
            next(iter(saved)).parent, sum(saved.values()), f"{_FEWER_LAYERS} Or give --no-save."
        )
