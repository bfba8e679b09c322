"""The catalogue's images and brain data, loaded."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from neurocomp.data import catalogue
from neurocomp.data.downloads import fetch_file
from neurocomp.data.images import Images, counting_labels, load_images
from neurocomp.data.matlab import read_mat
from neurocomp.data.rdm_files import load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.subjects import one_per_subject
from neurocomp.progress import Progress, silent

DEFAULT_DATASET = "kriegeskorte92"
PHOTOGRAPHS = "scikit-image's photographs"
_PHOTOGRAPHS = "astronaut.png camera.png chelsea.png coffee.png grass.png gravel.png rocket.jpg"


def sample_photographs() -> Images:
    """Freely licensed natural images that need no download."""
    return load_images([Path(str(files("skimage") / "data" / x)) for x in _PHOTOGRAPHS.split()])


def load_stimuli(dataset: catalogue.Dataset, progress: Progress = silent) -> Images:
    """The images of a data set, labelled 1, 2, ... in the order of its RDMs."""
    entry = catalogue.stimuli()[dataset.stimuli]
    struct = read_mat(fetch_file(entry.file, progress))[entry.variable]
    pictures = tuple(struct["image"])
    return Images(counting_labels(len(pictures)), pictures, tuple(struct["category"]))


def load_brain(dataset: catalogue.Dataset, roi: str, progress: Progress = silent) -> RDMs:
    """One RDM a subject, labelled as `load_stimuli` labels the images."""
    rdms = one_per_subject({roi: load_rdms(fetch_file(dataset.rois[roi], progress))})
    return replace(rdms, labels=counting_labels(rdms.n_images))
