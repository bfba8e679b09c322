"""Maps seen through pRFs: predicted responses, and their RDMs as a model for `neurocomp rsa`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import InputError
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.prf.identification import correlation_rdm, z_scores
from neurocomp.prf.prediction import predict
from neurocomp.prf.template import template_prfs
from neurocomp.progress import Progress
from neurocomp.salience.maps import Map, resolve_map
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.cache import cache_key, cached_array

PREFIX = "prf:"
TEMPLATE_AREAS = ("V1", "V2", "V3")
TEMPLATE_VOXELS = 1000
_PIXELS_AT_ONCE = 32_000_000


@dataclass(frozen=True)
class PRFModel:
    """A map seen through template pRFs that cover the image. Its layers are V1, V2 and V3."""

    name: str
    map: Map
    normalize: bool

    @classmethod
    def resolve(cls, name: str, settings: MapSettings, normalize: str) -> PRFModel:
        """The model that a name such as `prf:icf` stands for."""
        if settings.radius is None:
            raise InputError(f"{name} needs --radius: half your images' width in degrees.")
        seen_map = resolve_map(name.removeprefix(PREFIX), settings)
        return cls(PREFIX + seen_map.name, seen_map, normalize == "voxel")

    @property
    def radius(self) -> float:
        """Half the images' width, in degrees."""
        assert self.map.settings.radius
        return self.map.settings.radius

    @property
    def caveats(self) -> list[str]:
        """What a result must say about this model."""
        template = f"prf: models use template pRFs, and take the images' radius as {self.radius}°."
        return [template, self.map.caveat]

    def responses(self, images: Images, progress: Progress) -> dict[str, np.ndarray]:
        """(images, voxels) for each area."""
        check_shapes(images)
        prfs = np.hstack([template_prfs(x, TEMPLATE_VOXELS, self.radius) for x in TEMPLATE_AREAS])
        responses = predictions(self.map, images, prfs, progress)
        responses = z_scores(responses, responses) if self.normalize else responses
        return dict(zip(TEMPLATE_AREAS, np.hsplit(responses, len(TEMPLATE_AREAS)), strict=True))

    def rdms(self, images: Images, centers: Sequence[str], progress: Progress) -> dict[str, RDMs]:
        """The areas' RDMs under each of `centers`. Voxels that are z-scored are centred already."""
        responses, rdms = self.responses(images, progress).values(), {}
        for center in centers:
            centering = center == "units" and not self.normalize
            values = [correlation_rdm(x - x.mean(axis=0) if centering else x) for x in responses]
            rdms[center] = RDMs(np.array(values), TEMPLATE_AREAS, images.labels, "correlation")
        return rdms


def check_shapes(images: Images) -> None:
    """One radius describes images of one shape only."""
    ratios = np.divide(*np.transpose(images.sizes))
    if ratios.max() > 1.01 * ratios.min():
        extremes = ratios.argmin(), ratios.argmax()
        a, b = ("{} is {} × {}".format(images.labels[k], *images.sizes[k]) for k in extremes)
        raise InputError(f"The images differ in shape: {a}, and {b}. Pad them as they were shown.")


def predictions(
    map: Map, images: Images, prfs: np.ndarray, progress: Progress, scale: str = "sum"
) -> np.ndarray:
    """(images, voxels), for pRFs (3, voxels): x, y and σ. Each map's sum, or peak, is 1."""
    (x, y, sigma), settings = prfs, map.settings
    radius = settings.radius
    assert radius

    def through_prfs(maps: np.ndarray) -> np.ndarray:
        unit = maps.max(axis=(1, 2))[:, None] if scale == "peak" else 1
        return predict(maps, x, y, sigma, radius) / unit

    def compute() -> np.ndarray:
        return np.vstack([through_prfs(maps) for maps in _stacks(map.densities(images, progress))])

    key = cache_key(map.fingerprint(images), settings, images.digest, prfs, scale)
    return cached_array(key, compute, settings.cache)


def _stacks(maps: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Runs of maps of one size, few enough to hold."""
    run: list[np.ndarray] = []
    for values in maps:
        if run and (values.shape != run[0].shape or len(run) * values.size > _PIXELS_AT_ONCE):
            yield np.array(run)
            run = []
        run.append(values)
    yield np.array(run)
