"""Stimuli as in the thesis (8.1.1): grey, 538 px, fading into a grey background."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from neurocomp.data import catalogue
from neurocomp.data.downloads import fetch_file
from neurocomp.data.images import GREY, Images
from neurocomp.progress import Progress
from neurocomp.stats.threads import thread_map

SIZE = 538  # pixels
RADIUS = 5.5  # degrees
_CLEAR_RADIUS = 4.5  # where the raised cosine begins; estimated from the thesis's figure 8.1

Box = tuple[int, int, int, int]


def from_catalogue(entry: catalogue.Crops, progress: Progress) -> Images:
    """The entry's crops as stimuli, labelled by photograph, and by number where it has several."""
    labels, paths, boxes = [], [], []
    for photograph in entry.photographs:
        if isinstance(source := photograph.source, str):
            path = Path(str(files("skimage") / "data" / source))
        else:
            path = fetch_file(source, progress)
        several = len(photograph.boxes) > 1
        for k, box in enumerate(photograph.boxes, 1):
            labels.append(f"{path.stem}_{k}" if several else path.stem)
            paths.append(path)
            boxes.append(box)
    return in_aperture(Images(tuple(labels), tuple(paths)), boxes)


def in_aperture(photographs: Images, boxes: list[Box] | None = None) -> Images:
    """Each box (left, top, width, height), by default the central square, as a stimulus."""
    degrees = ((np.arange(SIZE) + 0.5) * 2 / SIZE - 1) * RADIUS
    fade = (np.hypot(degrees, degrees[:, None]) - _CLEAR_RADIUS) / (RADIUS - _CLEAR_RADIUS)
    opacity = (0.5 + 0.5 * np.cos(np.pi * fade.clip(0, 1))).astype(np.float32)

    def stimulus(k: int) -> np.ndarray:
        picture = photographs.picture(k).convert("L")
        side = min(picture.size)
        central = (picture.width - side) // 2, (picture.height - side) // 2, side, side
        left, top, width, height = boxes[k] if boxes else central
        crop = picture.crop((left, top, left + width, top + height))
        grey = np.asarray(crop.resize((SIZE, SIZE), Image.Resampling.BICUBIC), np.float32)
        return (GREY[0] + opacity * (grey - GREY[0])).round().astype(np.uint8)

    return Images(photographs.labels, tuple(thread_map(stimulus, range(len(photographs)))))
