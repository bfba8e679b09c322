"""The catalogue's real responses to images, each read from the layout that its owners gave it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from neurocomp.data import catalogue
from neurocomp.data.arrays import read_variables
from neurocomp.data.downloads import fetch_file
from neurocomp.data.hdf5 import as_text
from neurocomp.data.images import Images
from neurocomp.data.studies import Study, Subject
from neurocomp.errors import InputError, about, listing
from neurocomp.progress import Progress

_PIXELS_A_CELL = 10
_KAY_SHAPES = {
    "stimuli": (1750, 128, 128),
    "stimuli_test": (120, 128, 128),
    "responses": (1750, 8428),
    "responses_test": (120, 8428),
    "roi": (8428,),
    "roi_names": (8,),
}


def load_recording(name: str, entry: catalogue.Recording, progress: Progress) -> Study:
    with about(path := fetch_file(entry.file, progress)):
        images, subject, n_training = _READERS[name](path)
    return Study(images, entry.radius, [subject], n_training)


def _miyawaki(path: Path) -> tuple[Images, Subject, int]:
    content = read_variables(path)
    patterns = content["I2"].T.reshape(-1, 10, 10).swapaxes(1, 2)  # stored column by column
    _, first, inverse = np.unique(patterns, return_index=True, return_inverse=True, axis=0)
    shown = first.argsort().argsort()[inverse.ravel()]
    shapes = np.kron(patterns[np.sort(first)], np.full([_PIXELS_A_CELL] * 2, 255)).astype(np.uint8)
    labels = tuple(f"shape{k + 1}" for k in range(len(shapes)))
    responses = content["R2"].T.astype(float)
    subject = Subject("S1", responses, shown, ("V1",) * responses.shape[1])
    return Images(labels, tuple(shapes)), subject, 0


def _kay2008(path: Path) -> tuple[Images, Subject, int]:
    content = read_variables(path)
    for name, shape in _KAY_SHAPES.items():
        if (found := np.shape(content.get(name, 0))) != shape:
            problem = f"is {found}, not {shape}" if name in content else "is missing"
            raise InputError(f"It is not kay_images.npz: {name} {problem}.")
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
    subject = Subject("S1", responses, np.arange(len(pixels)), tuple(names[int(k)] for k in roi))
    return Images(tuple(labels), tuple(pixels)), subject, n_training


_READERS: dict[str, Callable[[Path], tuple[Images, Subject, int]]] = {
    "miyawaki": _miyawaki,
    "kay2008": _kay2008,
}
