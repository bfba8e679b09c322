"""The data set that --dataset names, or the default one."""

from neurocomp.datasets import catalogue
from neurocomp.datasets.rdms import DEFAULT_DATASET, load_stimuli
from neurocomp.errors import choose
from neurocomp.labelled.images import Images, load_images
from neurocomp.options.types import ImageSource
from neurocomp.progress import Progress


def dataset_entry(name: str | None) -> tuple[str, catalogue.Dataset]:
    """The data set's name as the catalogue spells it, and its entry."""
    entries = catalogue.datasets()
    name = choose("dataset", name or DEFAULT_DATASET, entries)
    return name, entries[name]


def dataset_radius(name: str | None) -> float:
    """Half the width of its images, in degrees."""
    return catalogue.stimuli()[dataset_entry(name)[1].stimuli].radius


def stimuli_of(
    images: ImageSource | None, dataset: str | None, progress: Progress, cache: bool = False
) -> Images:
    """The user's images, or else the data set's."""
    _, entry = dataset_entry(dataset)
    return load_stimuli(entry, progress, cache) if images is None else load_images(images)
