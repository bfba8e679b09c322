"""The catalogue's images and brain data, loaded."""

from dataclasses import replace

from neurocomp.data import catalogue
from neurocomp.data.downloads import fetch_file
from neurocomp.data.images import Images, counting_labels
from neurocomp.data.matlab import read_mat
from neurocomp.data.rdm_files import load_rdms
from neurocomp.data.rdms import RDMs
from neurocomp.data.subjects import one_per_subject
from neurocomp.progress import Progress, silent

DEFAULT_DATASET = "kriegeskorte92"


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
