"""The images of any data set in the catalogue, to be written as ordinary files."""

from collections.abc import Iterator

from neurocomp.datasets import catalogue, thesis_stimuli
from neurocomp.datasets.rdms import load_stimuli
from neurocomp.datasets.recordings import load_recording
from neurocomp.labelled.images import Images
from neurocomp.progress import Progress


def names_with_images() -> list[str]:
    """The entries of the catalogue that have images."""
    return [
        *catalogue.datasets(),
        *catalogue.stimuli(),
        *catalogue.crops(),
        *catalogue.recordings(),
    ]


def image_sets(name: str, progress: Progress) -> Iterator[tuple[str, Images]]:
    """Yield an entry's images as the models see them, with the name of a folder for them.

    Where a data set has several recordings, each has its own images and its own folder.
    """
    if recording := catalogue.recordings().get(name):
        for subject in recording.subjects:
            folder = f"images/{subject}" if len(recording.subjects) > 1 else "images"
            yield folder, load_recording(name, subject, progress).images
    elif crops := catalogue.crops().get(name):
        yield "images", thesis_stimuli.from_catalogue(crops, progress)
    else:
        datasets = catalogue.datasets()
        dataset = datasets.get(name) or next(x for x in datasets.values() if x.stimuli == name)
        yield "images", load_stimuli(dataset, progress)


def file_names(images: Images) -> list[str]:
    """A file name for each image. Numbers are padded, so that every program sorts them alike."""
    width = len(str(len(images)))
    return [f"{label.zfill(width) if label.isdigit() else label}.png" for label in images.labels]
