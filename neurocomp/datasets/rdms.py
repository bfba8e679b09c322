"""Load the catalogue's data sets for RSA: their images and their brain RDMs."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import fetch_file
from neurocomp.formats.arrays.matlab import read_mat
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.labelled.images import Images, counting_labels, load_images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.subjects import one_per_subject
from neurocomp.progress import Progress, silent
from neurocomp.storage.cache import cache_key, cached

DEFAULT_DATASET = "kriegeskorte92"
PHOTOGRAPHS = "scikit-image's photographs"
_PHOTOGRAPHS = "astronaut.png camera.png chelsea.png coffee.png grass.png gravel.png rocket.jpg"


def sample_photographs() -> Images:
    """Seven freely licensed natural images that come with scikit-image, so need no download."""
    return load_images([sample_path(name) for name in _PHOTOGRAPHS.split()])


def sample_path(name: str) -> Path:
    """The path of one of the sample images that are installed with scikit-image."""
    return Path(str(files("skimage") / "data" / name))


def load_stimuli(
    dataset: catalogue.Dataset, progress: Progress = silent, cache: bool = False
) -> Images:
    """The images of a data set, labelled 1, 2, ... in the order of its RDMs.

    With `cache`, they are kept as an array, which spares a later command the reader of MAT files.
    """
    entry = catalogue.stimuli()[dataset.stimuli]
    path = fetch_file(entry.file, progress)

    def read() -> tuple[tuple[str, ...], np.ndarray]:
        struct = read_mat(path)[entry.variable]
        return tuple(struct["category"]), np.array(struct["image"])

    categories, pictures = cached(cache_key(entry), tuple[str, ...], read, cache)
    return Images(counting_labels(len(pictures)), tuple(pictures), categories)


def load_brain(
    dataset: catalogue.Dataset, roi: str, progress: Progress = silent, cache: bool = False
) -> RDMs:
    """Load a region's RDMs, one a subject, with images labelled as `load_stimuli` labels them."""
    path = fetch_file(dataset.rois[roi], progress)

    def read() -> tuple[tuple[str, ...], np.ndarray]:
        rdms = one_per_subject({roi: load_rdms(path)})
        return rdms.names, rdms.values

    subjects, values = cached(cache_key(dataset, roi), tuple[str, ...], read, cache)
    rdms = RDMs(values, subjects)
    return replace(rdms, labels=counting_labels(rdms.n_images))
