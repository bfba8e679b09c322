"""The catalogue's real responses to images, each read from the layout that its owners gave it."""

import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import fetch_file
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.formats.arrays.matlab import read_mat
from neurocomp.formats.arrays.reading import read_variables
from neurocomp.labelled.images import Images
from neurocomp.labelled.studies import Study, Subject
from neurocomp.progress import Progress, silent

_Contents = tuple[Images, Subject, int]  # the int is how many of the first images are for training

_PIXELS_A_CELL = 10
_KAY_SHAPES = {
    "stimuli": (1750, 128, 128),
    "stimuli_test": (120, 128, 128),
    "responses": (1750, 8428),
    "responses_test": (120, 8428),
    "roi": (8428,),
    "roi_names": (8,),
}
_ONKEN_IMAGE = (256, 256)
_ONKEN_SCREEN_CENTRE = (400, 300)


def load_recording(name: str, subject: str | None = None, progress: Progress = silent) -> Study:
    """Load one subject of a catalogue entry, by default the first, with the images that it saw.

    Where the owners give single trials, each is a row of the subject's responses.
    """
    entry = catalogue.recordings()[name]
    subject = choose(f"subject of {name}", subject or next(iter(entry.subjects)), entry.subjects)
    paths = [fetch_file(file, progress) for file in entry.subjects[subject]]
    with about(paths[0]):
        images, recorded, n_training = _READERS[name](subject, *paths)
    return Study(images, entry.radius, [replace(recorded, units=entry.units)], n_training)


def _miyawaki(name: str, path: Path) -> _Contents:
    """Read V1's responses to patterns of 10 × 10 cells, each of which was shown several times."""
    content = read_variables(path)
    patterns = content["I2"].T.reshape(-1, 10, 10).swapaxes(1, 2)  # stored column by column
    _, first, inverse = np.unique(patterns, return_index=True, return_inverse=True, axis=0)
    shown = first.argsort().argsort()[inverse.ravel()]
    shapes = np.kron(patterns[np.sort(first)], np.full([_PIXELS_A_CELL] * 2, 255)).astype(np.uint8)
    labels = tuple(f"shape{k + 1}" for k in range(len(shapes)))
    responses = content["R2"].T.astype(float)
    subject = Subject(name, responses, shown, ("V1",) * responses.shape[1])
    return Images(labels, tuple(shapes)), subject, 0


def _kay2008(name: str, path: Path) -> _Contents:
    """Read the responses to 1,750 training images and 120 test images, checking every shape."""
    content = read_variables(path)
    for key, shape in _KAY_SHAPES.items():
        if (actual := np.shape(content.get(key, 0))) != shape:
            problem = f"is {actual}, not {shape}" if key in content else "is missing"
            raise InputError(f"It is not kay_images.npz: {key} {problem}.")
    names, roi = as_text(content["roi_names"]), content["roi"]
    if "V1" not in names or not np.isin(roi, range(len(names))).all():
        raise InputError(f"Its roi is not an index into areas such as V1: {listing(names)}.")
    pixels = np.concatenate([content["stimuli"], content["stimuli_test"]], dtype=np.float32)
    if not 0 < np.ptp(pixels) < np.inf:
        raise InputError("Its stimuli are blank, or not finite.")
    # Their range is not documented, so the set's darkest pixel is black and its lightest white.
    pixels = ((pixels - pixels.min()) * (255 / np.ptp(pixels))).round().astype(np.uint8)
    n_training, n_test = len(content["stimuli"]), len(content["stimuli_test"])
    labels = [f"train{k + 1}" for k in range(n_training)] + [f"test{k + 1}" for k in range(n_test)]
    responses = np.concatenate([content["responses"], content["responses_test"]], dtype=float)
    subject = Subject(name, responses, np.arange(len(pixels)), tuple(names[int(k)] for k in roi))
    return Images(tuple(labels), tuple(pixels)), subject, n_training


def _onken_retina(name: str, spikes: Path, fields: Path, *photographs: Path) -> _Contents:
    """Read spike counts in the 300 ms of each trial, and receptive fields in pixels.

    A field is an outline on a screen of 800 × 600 with y up, at whose centre the image lay. Its
    centre is the outline's mean, and σ is the outline's mean distance from that.
    """
    pictures = [np.fromfile(x, np.uint8).reshape(_ONKEN_IMAGE, order="F") for x in photographs]
    outlines = np.array(read_mat(fields)["ReceptiveFields"])  # (cells, 2, points)
    centres = outlines.mean(axis=2)
    sigma = np.linalg.norm(outlines - centres[:, :, None], axis=1).mean(axis=1)
    x, y = (centres - _ONKEN_SCREEN_CENTRE).T
    prfs = np.array([x, y, sigma, np.ones_like(sigma)])  # no R² is given, so each counts as 1

    # Each image has a cell array (cells, trials) of spike times, which is read column by column.
    counts = [[np.size(times) for times in image] for image in read_mat(spikes)["Spikes"]]
    responses = np.array(counts, dtype=float).reshape(-1, len(outlines))
    shown = np.arange(len(pictures)).repeat(len(responses) // len(pictures))
    subject = Subject(name, responses, shown, ("retina",) * len(outlines), prfs)
    return Images(tuple(x.stem for x in photographs), tuple(pictures)), subject, 0


def _cowley_v4(name: str, activity: Path, photographs: Path) -> _Contents:
    """Read V4's responses to the JPEGs of a zip file, which follow the order of their names.

    They are stored as (neurons, images), or as (neurons, images, repeats) with NaN for absent
    repeats.
    """
    with zipfile.ZipFile(photographs) as archive:
        members = sorted(x for x in archive.namelist() if x.endswith(".jpg"))
        pictures = tuple(np.asarray(Image.open(archive.open(x))) for x in members)
    labels = tuple(PurePosixPath(x).stem for x in members)

    trials = np.atleast_3d(np.load(activity)).transpose(1, 2, 0)  # (images, repeats, neurons)
    shown, repeat = np.nonzero(np.isfinite(trials).any(axis=2))
    subject = Subject(name, trials[shown, repeat], shown, ("V4",) * trials.shape[2])
    return Images(labels, pictures), subject, 0


# Each reader takes the subject's name, and then its files in the order of the catalogue's entry.
_READERS: dict[str, Callable[..., _Contents]] = {
    "miyawaki": _miyawaki,
    "kay2008": _kay2008,
    "onken_retina": _onken_retina,
    "cowley_v4": _cowley_v4,
}
