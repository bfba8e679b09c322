"""Features that were computed elsewhere, as a model whose layers are read and not run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.features.reading import StoredFeatures, open_features
from neurocomp.formats.features.variables import StoredArray
from neurocomp.labelled.alignment import is_counting, label_key
from neurocomp.labelled.images import Images, counting_labels, natural_key
from neurocomp.labelled.layouts import Layout
from neurocomp.labelled.rdms import RDMs
from neurocomp.networks.extraction import Extraction
from neurocomp.networks.patterns import matching
from neurocomp.options.models import Settings
from neurocomp.storage.cache import digest
from neurocomp.storage.files import sha256

_VALUES_AT_ONCE = 2**24
_ASSUMED = {
    "mean": "The mean was taken over all tokens in its file.",
    "cls": "The first token in its file was taken as the class token.",
}


@dataclass(frozen=True)
class FeatureFile:
    """A file, a folder or arrays of features, named but not yet opened."""

    name: str
    source: Any  # a Path, an array, or a dict of arrays
    variable: str | None = None  # the NAME of FILE:NAME
    own_settings: dict[str, Any] = field(default_factory=dict)  # These replace the command's.
    caveats: tuple[str, ...] = ()

    def open(self, settings: Settings, n_images: int | None) -> OpenFeatures:
        """Choose its layers, and check that each has a row for each of `n_images`."""
        settings = replace(settings, **self.own_settings)
        with about(self.name):
            stored = open_features(self.source, self.variable, n_images)
            names = [*stored.layers]
            if settings.patterns and (names[1:] or "layers" in self.own_settings):
                names = matching(settings.patterns, names)
            layers = {name: stored.layers[name] for name in names}
            n = n_images or len(stored.labels or ()) or layers[names[0]].shape[0]
            if odd := [f"{name} {x.shape}" for name, x in layers.items() if x.shape[0] != n]:
                raise InputError(
                    f"Each layer needs the {n} images on its first axis, unlike {listing(odd, 4)}. "
                    "Save it as (images, ...), or pick one array by FILE:NAME."
                )
            return OpenFeatures(replace(stored, layers=layers), n, settings)


@dataclass(frozen=True)
class Matrix:
    """One layer's features, (images, units), to be read in blocks."""

    values: np.ndarray

    @property
    def width(self) -> int:
        """The number of units."""
        return self.values.shape[1]

    def floats(self, rows: slice, columns: slice) -> np.ndarray:
        """A block of the matrix, in double precision only if its own type needs that."""
        return np.asarray(self.values[rows, columns], np.result_type(self.values, np.float32))


class OpenFeatures:
    """The chosen layers of a `FeatureFile`. Building it checks that they can be pooled."""

    def __init__(self, stored: StoredFeatures, n_images: int, settings: Settings) -> None:
        self.stored, self.n_images, self.settings = stored, n_images, settings
        self.layouts = {name: _layout(array) for name, array in stored.layers.items()}
        # Our own files may hold features that were pooled when they were exported.
        exported = (x.pool for x in self.layouts.values() if x.pool != "none")
        self.pool = next(exported, settings.pool)
        if settings.pool not in ("none", self.pool):
            raise InputError(f"It was exported with --pool {self.pool}, which cannot be undone.")
        self.shapes = {}
        for name, array in stored.layers.items():
            with about(f"layer {name}"):
                self.shapes[name] = self.layouts[name].pooled_shape(array.shape[1:], settings.pool)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of its images, or else their numbers."""
        return self.stored.labels or counting_labels(self.n_images)

    def blank_rdms(self, images: Images | None) -> RDMs:
        """An RDM of zeros with this file's labels, to match them before any work is done.

        Labels unlike those of `images` leave only the order, so they must at least be sorted.
        """
        keys = [*map(label_key, self.stored.labels or ())]
        is_unmatched = images is not None and set(keys).isdisjoint(map(label_key, images.labels))
        if (
            images
            and is_unmatched
            and not is_counting(keys)
            and keys != sorted(keys, key=natural_key)
        ):
            raise InputError(
                f"Its rows are named {listing(keys, 3)}, and the images "
                f"{listing(images.labels, 3)}. Name them alike. If the rows are in the images' "
                "order, you may leave the names out."
            )
        return RDMs(np.zeros((1, math.comb(self.n_images, 2))), ("",), self.stored.labels)

    @cached_property
    def extraction(self) -> Extraction:
        """What was read, for the provenance. Its fingerprint covers all the values."""
        stored, pool = self.stored, self.pool
        contents: list[Any] = [*map(sha256, stored.files)]
        contents = contents or [x.load() for x in stored.layers.values()]
        notes = []
        if pool != "none" and any(
            not x.layout and len(x.shape) == 3 for x in stored.layers.values()
        ):
            notes.append(_ASSUMED[pool])
        if stored.unused:
            notes.append(f"These variables of its file were not used: {listing(stored.unused)}.")
        return Extraction(
            self.shapes, pool, digest(*contents, stored.labels, self.shapes), (*notes,)
        )

    def layers(self) -> Iterator[tuple[str, Matrix]]:
        """Yield each layer's name and its pooled features, in the file's order of images."""
        for name, array in self.stored.layers.items():
            values = array.load()
            if self.shapes[name] != array.shape[1:]:
                parts = np.array_split(values, min(len(values), values.size // _VALUES_AT_ONCE + 1))
                pooled = (
                    self.layouts[name].pooled(x.astype(float), self.settings.pool) for x in parts
                )
                values = np.concatenate([x.copy() for x in pooled])
            yield name, Matrix(values.reshape(self.n_images, -1))


def _layout(array: StoredArray) -> Layout:
    """The layout that a file states, or else the one that the shape shows."""
    layout = Layout.of_shape(array.shape[1:])
    return array.layout or (replace(layout, class_token=0) if layout.axes == "tokens" else layout)
