"""From a map's name to each image's density. Maps in the cache come without importing torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurocomp.datasets import catalogue
from neurocomp.errors import InputError, choose
from neurocomp.formats.maps import find_maps, read_map
from neurocomp.labelled.images import Images
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.subjects import distinct
from neurocomp.options.types import File, Several
from neurocomp.progress import Progress, silent
from neurocomp.salience.densities import normalised, resized
from neurocomp.salience.settings import MapSettings
from neurocomp.salience.weights import read_weights
from neurocomp.stats.threads import thread_map
from neurocomp.storage.cache import cache_key, cached_array, digest
from neurocomp.storage.files import sha256

if TYPE_CHECKING:
    from neurocomp.salience.computing import Mapper


PLAIN_MAPS = {
    "contrast": "Local RMS contrast: the SD of luminance in a Gaussian window",
    "gbvs": "Graph-based visual salience (Harel et al. 2007), with its author's settings",
    "luminance": "The grey values themselves, as a baseline",
    "darkness": "255 less the grey values, for cells that respond to dark",
}
_IMAGES_AT_ONCE = 16
_PIXELS_AT_ONCE = 16_000_000


@dataclass(frozen=True, eq=False)
class Map:
    """A way to give each image a map of where it stands out. `resolve_map` builds one.

    It is one of `PLAIN_MAPS`, a learnt model, or a user's folder of maps.
    """

    name: str
    kind: str  # one of PLAIN_MAPS, "learnt" or "folder"
    settings: MapSettings
    weights: Path | None = None
    folder: Path | None = None
    caveat: str = ""
    source: str | None = None  # its name as --map takes it, if it is one of ours

    def with_settings(self, **changes: Any) -> Map:
        """The same map with some of its settings changed."""
        return replace(self, settings=replace(self.settings, **changes))

    def fingerprint(self, images: Images) -> str:
        """A hash of everything but the images that the maps depend on, for use in cache keys.

        It also checks, before any long work, that every image can be given its map.
        """
        if self.weights:
            for size in set(images.sizes):
                self.settings.input_size(size)
        if not self.folder:
            return self._identity
        files = find_maps(self.folder, images.labels)
        for _ in thread_map(lambda k: read_map(files[k], images.sizes[k]).size, range(len(files))):
            pass
        return digest(self._identity, *map(sha256, files))

    def densities(self, images: Images, progress: Progress = silent) -> Iterator[np.ndarray]:
        """Yield each image's map at its size, as float32 (height, width) that sums to 1."""
        bias = self.center_bias() if self.settings.center_bias else None
        progress(task := f"Maps: {self.name}", 0, len(images))
        for k, (values, size) in enumerate(zip(self._maps(images), images.sizes, strict=True)):
            density = resized(values, size)
            progress(task, k + 1, len(images))
            yield density if bias is None else normalised(density * resized(bias, size))

    def center_bias(self) -> np.ndarray:
        """The density of fixations whatever the image: the model's own, or else that of OSIE."""
        return read_weights(self.weights or catalogue.salience_weights("icf")).center_bias

    def _maps(self, images: Images) -> Iterator[np.ndarray]:
        """Yield each image's raw map, at its own resolution and without the centre bias."""
        if self.folder:
            files = find_maps(self.folder, images.labels)
            yield from map(read_map, files, images.sizes, strict=True)
        elif self.kind in ("luminance", "darkness"):
            for k in range(len(images)):
                grey = np.asarray(images.picture(k).convert("F"))
                yield 255 - grey if self.kind == "darkness" else grey
        else:
            largest = max(width * height for width, height in images.sizes)
            step = min(_IMAGES_AT_ONCE, -(-_PIXELS_AT_ONCE // largest))
            for batch in batched(range(len(images)), step, strict=False):
                yield from self._computed(images, batch)

    def _computed(self, images: Images, batch: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield a batch's maps from the cache. If one is missing, the whole batch is computed."""
        maps = cache(lambda: self._mapper([*thread_map(images.picture, batch)]))
        if not self.settings.cache:  # spares hashing the images
            yield from maps()
            return

        def compute(place: int) -> np.ndarray:
            return maps()[place]

        for place, k in enumerate(batch):
            yield cached_array(digest(self._identity, images.digests[k]), partial(compute, place))

    @cached_property
    def _identity(self) -> str:
        """A hash of the kind of map and of the settings that affect it."""
        if self.weights:  # the same map whatever the radius, so a sweep over it shares the cache
            used = self.settings.pixels_per_degree, self.settings.precision, self.settings.device
            return cache_key(sha256(self.weights), used)
        return cache_key(self.kind, replace(self.settings, center_bias=False, cache=True))

    @cached_property
    def _mapper(self) -> Mapper:
        if self.kind == "gbvs":
            from neurocomp.salience.gbvs import gbvs

            return lambda pictures: [*thread_map(gbvs, pictures)]
        from neurocomp.salience.computing import contrast_mapper, learnt_mapper

        if self.weights:
            return learnt_mapper(read_weights(self.weights), self.settings)
        return contrast_mapper(self.settings)


def is_ours(source: object) -> bool:
    """Whether this is the name of one of our maps."""
    return isinstance(source, str) and source.casefold() in PLAIN_MAPS | catalogue.salience_models()


def resolve_map(source: File, settings: MapSettings) -> Map:
    """Find the map that a user means: a name, a file from `neurocomp salience-train`, or a folder.

    If a folder is named like one of our maps, the name wins.
    """
    models = catalogue.salience_models()
    names, path = [*PLAIN_MAPS, *models], Path(source).expanduser()
    if not is_ours(source) and source and path.exists():
        name = path.resolve().name
        title = f"{name} (own)" if name.casefold() in names else name  # not to be taken for ours
        if path.is_dir():
            return Map(title, "folder", settings, folder=path)
        if (scale := read_weights(path).pixels_per_degree) and not settings.pixels_per_degree:
            raise InputError(f"{path} was trained with --pixels-per-degree {scale:g}. Give yours.")
        return Map(title, "learnt", settings, weights=path)
    name = choose("map", str(source), names, "Or give a folder of maps, or trained weights.")
    if name in PLAIN_MAPS:
        return Map(name, name, settings, source=name)
    weights = catalogue.salience_weights(name)
    return Map(name, "learnt", settings, weights, caveat=models[name].caveat, source=name)


def resolve_maps(sources: Several[File] | None, settings: MapSettings) -> list[Map]:
    """The maps of --map under distinct names. The keys of a dict are their names."""
    values = sources.values() if isinstance(sources, Mapping) else as_list(sources)
    maps = [resolve_map(source, settings) for source in values]
    names = [*map(str, sources)] if isinstance(sources, Mapping) else [x.name for x in maps]
    return [replace(x, name=name) for name, x in zip(distinct(names), maps, strict=True)]
