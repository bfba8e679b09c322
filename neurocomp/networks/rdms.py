"""The RDMs of a model's layers. Those in the cache are returned without importing torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from neurocomp.errors import InputError, about
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.networks.budget import Budget
from neurocomp.networks.extraction import Extraction, describe, start
from neurocomp.networks.feature_files import OpenFeatures
from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress
from neurocomp.stats.centering import centered_distances
from neurocomp.stats.distances import bytes_per_thread, distances_and_lengths, require_defined
from neurocomp.stats.pairs import pairs_among
from neurocomp.storage.cache import cache_key, cached
from neurocomp.storage.memory import free_memory

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner

_ROUNDING = 1e-10  # Patterns closer than this differ by float32 rounding alone.


class Patterns(Protocol):
    """One layer's features for all images, as a matrix (images, width) that is read in blocks."""

    @property
    def width(self) -> int: ...

    def floats(self, rows: slice, columns: slice) -> np.ndarray: ...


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

    def reordered(self, rows: Sequence[int], labels: tuple[str, ...]) -> Geometry:
        """The same geometry with the images at `rows` in turn, under these `labels`."""
        pairs = pairs_among(rows, len(rows))
        distances, lengths = self.distances[:, pairs], self.lengths[:, rows]
        return replace(self, distances=distances, lengths=lengths, images=labels)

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


def layer_geometry(
    model: Model, images: Images, settings: Settings, progress: Progress
) -> tuple[Geometry, Extraction]:
    """Compute the `Geometry` of the model's layers for `images`, or read it from the cache.

    The layers are in the order in which the network computes them. One pass of the network, and
    one entry of the cache, serve both raw and centred RDMs.
    """
    if (n := len(images)) < 3:
        raise InputError(f"An RDM needs at least 3 images, not {n}.")
    settings = model.settings(settings)

    @cache
    def runner() -> Runner:
        _ = images.sizes  # This names a broken image now, and not after the long work.
        return start(model, settings, progress)

    def compute() -> tuple[_Pass, np.ndarray]:
        from neurocomp.networks.features import Features

        n_layers, tick = len(runner().layers), partial(progress, f"Features of {model.name}")
        budget = Budget.plan(runner(), settings, n, 4 * n**2 * n_layers, bytes_per_thread(n))
        layers = Features(runner(), images, budget).layers(tick)
        values, lengths = _raw_rdms(layers, n_layers, images.labels, settings, budget.working)
        return _Pass(describe(model, runner(), settings, identity), lengths.tolist()), values

    with about(model.name):
        identity = model.identity or runner().fingerprint()
        return _cached((identity, images.digest), compute, images.labels, settings)


def stored_geometry(
    name: str, features: OpenFeatures, progress: Progress
) -> tuple[Geometry, Extraction]:
    """As `layer_geometry`, for features from a file, and in that file's order of images."""
    labels, settings, n_layers = features.labels, features.settings, len(features.shapes)

    def layers() -> Iterable[tuple[str, Patterns]]:
        for k, layer in enumerate(features.layers(), 1):
            yield layer
            progress(f"Features of {name}", k, n_layers)

    def compute() -> tuple[_Pass, np.ndarray]:
        values, lengths = _raw_rdms(layers(), n_layers, labels, settings, free_memory() / 4)
        return _Pass(features.extraction, lengths.tolist()), values

    with about(name):
        return _cached((features.extraction.fingerprint,), compute, labels, settings)


def _cached(
    inputs: tuple[str, ...],
    compute: Callable[[], tuple[_Pass, np.ndarray]],
    labels: tuple[str, ...],
    settings: Settings,
) -> tuple[Geometry, Extraction]:
    """Compute a geometry, unless the cache has one for these settings and hashes of `inputs`."""
    key = cache_key(*inputs, replace(settings, center="none").for_cache())
    record, values = cached(key, _Pass, compute, settings.cache)
    layers, lengths = tuple(record.extraction.shapes), np.array(record.lengths)
    geometry = Geometry(values, lengths, layers, labels, settings.distance)
    if settings.center == "none":
        geometry.require_raw_distances()  # A centred run may have cached constant patterns.
    return geometry, record.extraction


def _raw_rdms(
    layers: Iterable[tuple[str, Patterns]],
    n_layers: int,
    images: Sequence[str],
    settings: Settings,
    memory: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the raw RDMs (layers, pairs), and the patterns' lengths (layers, images).

    The work on one layer may take `memory` bytes.
    """
    n, labels = len(images), [f"image {label}" for label in images]
    threads = max(1, int(memory / bytes_per_thread(n)))
    rdms, lengths = np.empty((n_layers, n * (n - 1) // 2)), np.empty((n_layers, n))
    allow_constant = settings.center == "units"
    for k, (layer, patterns) in enumerate(layers):
        with about(f"layer {layer}"):
            rdms[k], lengths[k] = distances_and_lengths(
                patterns.floats, labels, patterns.width, settings.distance, threads, allow_constant
            )
        if settings.distance != "euclidean" and rdms[k].max() < _ROUNDING:
            rdms[k] = 0  # Ranks would make a pattern of this rounding error.
            if np.ptp(lengths[k]) ** 2 < _ROUNDING * lengths[k].max() ** 2:
                lengths[k] = lengths[k].max()  # Centring would magnify it, too.
    return rdms, lengths
