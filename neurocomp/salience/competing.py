"""What salience maps say of competing images (thesis 7.4): KL divergence, and salience mass."""

from itertools import batched
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from neurocomp.datasets.published_trials import LocalSalience
from neurocomp.errors import InputError
from neurocomp.formats.fixations import load_fixations
from neurocomp.formats.trials import Trials
from neurocomp.labelled.alignment import label_key, label_keys, positions
from neurocomp.labelled.images import load_images
from neurocomp.labelled.sources import as_list
from neurocomp.options.types import ImageSource
from neurocomp.progress import Progress
from neurocomp.salience.maps import Map, resolve_map
from neurocomp.salience.metrics import binned_kl
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.image_files import GREY

# The thesis's screen of 3840 × 2160 px, with images of 1800 × 1440 at its edges, made smaller.
_SCREEN, _IMAGE = (800, 450), (375, 300)
_PAIRS_AT_ONCE = 64
MAX_PAIRS = 100_000


class Stimuli:
    """A lab's images, fixations and maps. Building it checks them all."""

    def __init__(
        self, trials: Trials, images: ImageSource, fixations: Any, maps: Any, settings: MapSettings
    ) -> None:
        given = load_images(images)
        keys, wanted = label_keys(given.labels, "--images"), [*map(label_key, trials.images)]
        self.images = given.subset(positions(keys, "--images", wanted, "the trials"))
        self.maps = [resolve_map(source, settings) for source in as_list(maps) or ["gbvs"]]
        self.hashes = {x.name: x.fingerprint(self.images) for x in self.maps}
        self.fixations, self.notes = (
            ([], []) if fixations is None else load_fixations(fixations, self.images)
        )
        if self.fixations and not settings.pixels_per_degree:
            raise InputError(
                "Eq. 7.6 has bins of one degree, so --fixations needs --pixels-per-degree."
            )
        if self.fixations and np.min(self.images.sizes) < 2 * (settings.pixels_per_degree or 0):
            raise InputError("At this --pixels-per-degree, an image is under two bins of 1° wide.")
        if not self.fixations and any(x.folder for x in self.maps):
            raise InputError(
                "A folder of maps has none of a pair, so it serves only with --fixations."
            )
        shown = np.c_[trials.left, trials.right]
        self.pairs, self.pair_of = np.unique(shown, axis=0, return_inverse=True)
        if len(self.pairs) > MAX_PAIRS and not all(x.folder for x in self.maps):
            raise InputError(f"Salience mass takes at most {MAX_PAIRS:,} different pairs.")

    def measure(self, progress: Progress) -> dict[str, LocalSalience]:
        """For each map, its divergence from each image's fixations, and its mass in each trial."""
        return {
            x.name: LocalSalience(
                self._divergences(x, progress) if self.fixations else None,
                None if x.folder else self._masses(x, progress)[self.pair_of.ravel()],
            )
            for x in self.maps
        }

    def _divergences(self, model: Map, progress: Progress) -> np.ndarray:
        degree = model.settings.pixels_per_degree
        assert degree
        pairs = zip(model.densities(self.images, progress), self.fixations, strict=True)
        return np.array([binned_kl(density, points, degree) for density, points in pairs])

    def _masses(self, model: Map, progress: Progress) -> np.ndarray:
        """(left - right) / (left + right) in the map of each pair, side by side on grey."""
        model = model.with_settings(cache=False, pixels_per_degree=None)
        pictures = map(self.images.picture, range(len(self.images)))
        small = [ImageOps.pad(picture, _IMAGE, color=GREY) for picture in pictures]
        (width, height), top = _IMAGE, (_SCREEN[1] - _IMAGE[1]) // 2

        def screen(pair: np.ndarray) -> Image.Image:
            canvas = Image.new("RGB", _SCREEN, GREY)
            canvas.paste(small[pair[0]], (0, top))
            canvas.paste(small[pair[1]], (_SCREEN[0] - width, top))
            return canvas

        masses = []
        for pairs in batched(self.pairs, _PAIRS_AT_ONCE, strict=False):
            for density in model.densities(load_images([*map(screen, pairs)])):
                band = density[top : top + height]
                left, right = band[:, :width].sum(), band[:, -width:].sum()
                masses.append((left - right) / (left + right))
            progress(f"Maps of pairs: {model.name}", len(masses), len(self.pairs))
        return np.array(masses, float)
