"""A model's layer RDMs and activations. RDMs in the cache are returned without importing torch."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neurocomp.data.cache import cached, code_digest, digest
from neurocomp.data.files import require_space
from neurocomp.data.hdf5 import activations_file
from neurocomp.data.images import Images
from neurocomp.data.rdms import RDMs
from neurocomp.errors import InputError, about
from neurocomp.networks.geometry import Geometry
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import Model
from neurocomp.progress import Progress

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner


@dataclass(frozen=True)
class Extraction:
    """How features were computed, for the provenance."""

    shapes: dict[str, tuple[int, ...]]  # of each layer's output for one image
    weights_sha256: str | None  # of a catalogue checkpoint's file
    fingerprint: str  # of the weights and the preprocessing
    input_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    precision: str
    device: str


@dataclass(frozen=True)
class _Pass:
    """What the cache keeps beside the raw RDMs."""

    extraction: Extraction
    lengths: list[list[float]]  # (layers, images)


def layer_rdms(
    model: Model, images: Images, settings: Settings, progress: Progress
) -> tuple[RDMs, Extraction]:
    """One RDM a layer, in the order in which the network computes them."""
    geometry, extraction = layer_geometry(model, images, settings, progress)
    return geometry.rdms(settings.center), extraction


def layer_geometry(
    model: Model, images: Images, settings: Settings, progress: Progress
) -> tuple[Geometry, Extraction]:
    """One pass of the network, and one entry of the cache, serve both raw and centred RDMs."""
    if len(images) < 3:
        raise InputError(f"An RDM needs at least 3 images, not {len(images)}.")

    @cache
    def runner() -> "Runner":
        _ = images.sizes  # names a broken image now, not after the long work
        return start(model, settings, progress)

    def compute() -> tuple[_Pass, np.ndarray]:
        from neurocomp.networks.extraction import compute_rdms

        values, lengths = compute_rdms(runner(), images, settings, partial(progress, _task(model)))
        return _Pass(describe(model, runner(), settings, identity), lengths.tolist()), values

    with about(model.name):
        identity = model.identity or runner().fingerprint()
        code = code_digest(
            ("networks", "data", "stats"), ("torch", "torchvision", "timm", "pillow")
        )
        options = settings.layers, settings.distance, settings.input_size, settings.precision
        key = digest(code, identity, images.digest, options, settings.device)
        record, values = cached(key, _Pass, compute, settings.cache)
        layers, lengths = tuple(record.extraction.shapes), np.array(record.lengths)
        geometry = Geometry(values, lengths, layers, images.labels, settings.distance)
        if settings.center == "none":
            geometry.require_raw_distances()  # A centred run may have cached constant patterns.
    return geometry, record.extraction


def activations(
    model: Model, images: Images, settings: Settings, progress: Progress, file: Path | None
) -> tuple[dict[str, np.ndarray], Extraction]:
    """Each layer's output (images, ...), streamed to `file` or, without one, returned."""
    from neurocomp.networks.budget import GB, Budget
    from neurocomp.networks.extraction import copy_activations

    with about(model.name):
        _ = images.sizes
        runner = start(model, settings, progress)
        extraction = describe(model, runner, settings)
        budget = Budget.plan(runner, settings, len(images), rdms=False)
        size = 4 * len(images) * sum(map(math.prod, extraction.shapes.values()))
        arrays = {}
        if file is not None:
            require_space(file.parent, size, "Choose fewer --layers, or another --out.")
        elif size > budget.storage:
            raise InputError(
                f"Its activations take {size / GB:.1f} GB, more than the memory budget leaves. "
                "Give `out` to write them to a file, choose fewer `layers`, or raise `memory`."
            )
        else:
            arrays = {k: np.empty((len(images), *v), "f4") for k, v in extraction.shapes.items()}
        with (
            activations_file(file, extraction.shapes, images.labels)
            if file
            else nullcontext(arrays)
        ) as targets:
            copy_activations(runner, images, budget, targets, partial(progress, _task(model)))
    return arrays, extraction


def start(model: Model, settings: Settings, progress: Progress) -> "Runner":
    progress(task := f"Loading {model.name}", 0, 1)
    from neurocomp.networks.runner import Runner

    runner = Runner(model.build(), settings if model.has_layers else replace(settings, layers=()))
    progress(task, 1, 1)
    return runner


def describe(model: Model, runner: "Runner", settings: Settings, identity: str = "") -> Extraction:
    network = runner.network
    return Extraction(
        {layer.name: layer.shape for layer in runner.layers},
        model.weights_sha256,
        identity or model.identity or runner.fingerprint(),
        network.input_size,
        tuple(map(float, network.mean)),
        tuple(map(float, network.std)),
        settings.precision,
        str(runner.device),
    )


def _task(model: Model) -> str:
    return f"Features of {model.name}"
