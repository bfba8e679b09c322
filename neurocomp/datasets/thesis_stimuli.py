"""Stimuli as in the thesis (8.1.1): grey, 538 px, fading into a grey background."""

import numpy as np
from PIL import Image

from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import fetch_file
from neurocomp.datasets.rdms import sample_path
from neurocomp.labelled.images import Images
from neurocomp.progress import Progress
from neurocomp.stats.threads import thread_map
from neurocomp.storage.cache import cache_key, cached_array
from neurocomp.storage.image_files import GREY

SIZE = 538  # pixels
RADIUS = 5.5  # degrees
_CLEAR_RADIUS = 4.5  # degrees at which the fade begins; estimated from the thesis's figure 8.1

Box = tuple[int, int, int, int]


def from_catalogue(entry: catalogue.Crops, progress: Progress, cache: bool = False) -> Images:
    """Make a stimulus of each crop of a catalogue entry.

    A stimulus is labelled by its photograph, and numbered too if that has several crops.
    """
    labels, paths, boxes = [], [], []
    for photograph in entry.photographs:
        source = photograph.source
        path = sample_path(source) if isinstance(source, str) else fetch_file(source, progress)
        several = len(photograph.boxes) > 1
        for k, box in enumerate(photograph.boxes, 1):
            labels.append(f"{path.stem}_{k}" if several else path.stem)
            paths.append(path)
            boxes.append(box)
    photographs = Images(tuple(labels), tuple(paths))
    key = cache_key(photographs.digest, boxes)
    stimuli = cached_array(key, lambda: np.array(in_aperture(photographs, boxes).sources), cache)
    return Images(photographs.labels, tuple(stimuli))


def in_aperture(photographs: Images, boxes: list[Box] | None = None) -> Images:
    """Make a grey stimulus of each photograph, which fades out in a circle by a raised cosine.

    Each photograph is cropped to its box, (left, top, width, height) in pixels, or by default to
    its central square. The stimuli are uint8 (SIZE, SIZE).
    """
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
