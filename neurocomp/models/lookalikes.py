"""Find the images that may be copies of each other, where there are only features to go by."""

from collections.abc import Mapping

import numpy as np

from neurocomp.encoding.splits import MIN_IMAGES
from neurocomp.errors import InputError, about
from neurocomp.labelled.alignment import rows_in_order
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.streams import Scene, Source, not_finite
from neurocomp.networks.feature_files import FeatureFile
from neurocomp.options.models import Settings
from neurocomp.stats.pairs import expand

_N_PROJECTIONS = 4
_ROUNDING = 1e-5  # of a projection, relative to its SD over images
_FEWEST_UNITS = 5  # With fewer, different images often have the same values.
_LARGEST_SHARE = 0.2  # of the images; more that are alike are a category, such as the blanks
_VALUES_AT_ONCE = 2**22


def lookalikes(sources: Mapping[str, Source], scene: Scene) -> np.ndarray:
    """For each image, the first whose features are the same in every model, up to rounding.

    Pictures show copies for certain, so with those, each image stands for itself. So it does if the
    features tell only a few kinds of image apart, as a code for categories does. In every case, the
    files are checked for missing values.
    """
    own = np.arange(len(scene.labels))
    projected = [_projected(k, x, scene) for k, x in sources.items() if isinstance(x, FeatureFile)]
    if scene.pictures:
        return own
    projected += [_of_rdms(x) for x in sources.values() if isinstance(x, RDMs)]
    if sum(n_units for _, n_units in projected) < _FEWEST_UNITS:
        return own
    values = np.hstack([x for x, _ in projected])
    order = np.argsort(values.sum(axis=1), kind="stable")
    differs = (abs(np.diff(values[order], axis=0)) > _ROUNDING).any(axis=1)
    kinds = np.concatenate([[0], differs.cumsum()])[order.argsort()]
    _, first, sizes = np.unique(kinds, return_index=True, return_counts=True)
    is_category = (sizes > _LARGEST_SHARE * len(own)) | (len(sizes) < MIN_IMAGES)
    return np.where(is_category[kinds], own, first[kinds])


def _projected(name: str, file: FeatureFile, scene: Scene) -> tuple[np.ndarray, int]:
    """A few random sums (images, projections) of a file's units, and how many units it has.

    The units of a one-hot code are not counted, since it says that its rows are categories.
    """
    n, rng, n_units = len(scene.labels), np.random.default_rng(0), 0
    features, total = file.open(Settings(), n), np.zeros((n, _N_PROJECTIONS))
    rows = rows_in_order(features.stored.labels, scene.labels)
    for layer, matrix in features.layers():
        directions = rng.normal(size=(matrix.width, _N_PROJECTIONS))
        parts = np.array_split(matrix.values, min(n, n * matrix.width // _VALUES_AT_ONCE + 1))
        with np.errstate(invalid="ignore"):
            sums = np.vstack([part.astype(float) @ directions for part in parts])[rows]
        if not (is_finite := np.isfinite(sums).all(axis=1)).all():
            with about(name):
                raise InputError(not_finite(layer, scene.labels[is_finite.argmin()]))
        total += sums / np.where(np.ptp(sums, axis=0), sums.std(axis=0), 1)
        is_one_hot = all(np.count_nonzero(part, axis=1).max() <= 1 for part in parts)
        n_units += 0 if is_one_hot else matrix.width
    return total, n_units


def _of_rdms(rdms: RDMs) -> tuple[np.ndarray, int]:
    """As `_projected`, for each image's dissimilarities. An RDM of two values is a one-hot code."""
    directions = np.random.default_rng(0).normal(size=(rdms.n_images, _N_PROJECTIONS))
    sums = expand(np.nan_to_num(rdms.values).sum(axis=0, keepdims=True))[0] @ directions
    n_units = rdms.n_images if len(np.unique(rdms.values)) > 2 else 0
    return sums / np.where(np.ptp(sums, axis=0), sums.std(axis=0), 1), n_units
