"""The RDMs of a model's layers. Those in the cache are returned without importing torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from neurocomp.errors import InputError, about
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.networks.budget import Budget
from neurocomp.networks.extraction import Extraction, describe, start
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress
from neurocomp.stats.centering import centered_distances
from neurocomp.stats.distances import bytes_per_thread, distances_and_lengths, require_defined
from neurocomp.storage.cache import cache_key, cached

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner

_ROUNDING = 1e-10  # Patterns closer than this differ by float32 rounding alone.


@dataclass(frozen=True, eq=False)
class Geometry:
    """The distances between each layer's raw patterns, and the lengths of those patterns.

    Together they give both the raw and the centred RDMs.
    """

    distances: np.ndarray  # (layers, pairs)
    lengths: np.ndarray  # (layers, images); 0 for a constant pattern, which has no raw distance
    layers: tuple[str, ...]
    images: tuple[str, ...]
    distance: str

    @property
    def has_raw_distances(self) -> bool:
        """Whether every pattern varies over its units, as a raw distance needs."""
        return bool(self.lengths.all())

    def require_raw_distances(self) -> None:
        """Raise an error that names the layer and the image if any pattern is constant."""
        labels = [f"image {label}" for label in self.images]
        for layer, lengths in zip(self.layers, self.lengths, strict=True):
            with about(f"layer {layer}"):
                require_defined(lengths > 0, labels, self.distance)

    def rdms(self, center: str) -> RDMs:
        """Return one RDM a layer. `center="units"` first removes each unit's mean over images."""
        values = self.distances
        if center == "units" and self.distance != "euclidean":
            values = np.empty_like(self.distances)
            for k, lengths in enumerate(self.lengths):
                values[k] = centered_distances(self.distances[k], lengths)
        return RDMs(values, self.layers, self.images, self.distance)


@dataclass(frozen=True)
class _Pass:
    """What the cache keeps beside the raw RDMs."""

    extraction: Extraction
    lengths: list[list[float]]  # (layers, images)


def layer_rdms(
    model: Model, images: Images, settings: Settings, progress: Progress
) -> tuple[RDMs, Extraction]:
    """Compute one RDM for each layer, in the order in which the network computes the layers."""
    geometry, extraction = layer_geometry(model, images, settings, progress)
    return geometry.rdms(settings.center), extraction


def layer_geometry(
    model: Model, images: Images, settings: Settings, progress: Progress
) -> tuple[Geometry, Extraction]:
    """Compute the `Geometry` of the model's layers for `images`, or read it from the cache.

    One pass of the network, and one entry of the cache, serve both raw and centred RDMs.
    """
    if len(images) < 3:
        raise InputError(f"An RDM needs at least 3 images, not {len(images)}.")

    @cache
    def runner() -> Runner:
        _ = images.sizes  # This names a broken image now, and not after the long work.
        return start(model, settings, progress)

    def compute() -> tuple[_Pass, np.ndarray]:
        tick = partial(progress, f"Features of {model.name}")
        values, lengths = _raw_rdms(runner(), images, settings, tick)
        return _Pass(describe(model, runner(), settings, identity), lengths.tolist()), values

    with about(model.name):
        identity = model.identity or runner().fingerprint()
        key = cache_key(identity, images.digest, replace(settings, center="none").for_cache())
        record, values = cached(key, _Pass, compute, settings.cache)
        layers, lengths = tuple(record.extraction.shapes), np.array(record.lengths)
        geometry = Geometry(values, lengths, layers, images.labels, settings.distance)
        if settings.center == "none":
            geometry.require_raw_distances()  # A centred run may have cached constant patterns.
    return geometry, record.extraction


def _raw_rdms(
    runner: Runner, images: Images, settings: Settings, tick: Callable[[int, int], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the raw RDMs (layers, pairs), and the patterns' lengths (layers, images)."""
    from neurocomp.networks.features import Features

    n, n_layers = len(images), len(runner.layers)
    budget = Budget.plan(runner, settings, n, 4 * n**2 * n_layers, bytes_per_thread(n))
    threads = max(1, int(budget.working / bytes_per_thread(n)))
    rdms, lengths = np.empty((n_layers, n * (n - 1) // 2)), np.empty((n_layers, n))
    labels = [f"image {label}" for label in images.labels]
    allow_constant = settings.center == "units"
    for k, (layer, store) in enumerate(Features(runner, images, budget).layers(tick)):
        with about(f"layer {layer}"):
            rdms[k], lengths[k] = distances_and_lengths(
                store.floats, labels, store.width, settings.distance, threads, allow_constant
            )
        if settings.distance != "euclidean" and rdms[k].max() < _ROUNDING:
            rdms[k] = 0  # Ranks would make a pattern of this rounding error.
            if np.ptp(lengths[k]) ** 2 < _ROUNDING * lengths[k].max() ** 2:
                lengths[k] = lengths[k].max()  # Centring would magnify it, too.
    return rdms, lengths
