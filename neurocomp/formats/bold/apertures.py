"""What a mapping run showed: for each volume, a picture that is 0 wherever nothing was."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.errors import InputError, about, choose
from neurocomp.formats.arrays.reading import (
    pick_array,
    read_flat,
    split_name,
)
from neurocomp.labelled.images import load_images

AXES = ("tyx", "txy", "yxt", "xyt")
LONG_SIDE = 128  # pixels; larger frames are averaged down to this


def load_apertures(source: Any, axes: str = "tyx") -> tuple[np.ndarray, float]:
    """Read the apertures of a run, and return them with their height divided by their width.

    `source` is a folder of frames, `FILE[:NAME]` or an array, whose axes run in the order `axes`.
    The apertures are float32 (volumes, height, width) in [0, 1], with row 0 at the top. Frames with
    a side over `LONG_SIDE` pixels are averaged down to that.
    """
    axes = choose("order of axes", axes, AXES)
    is_file = isinstance(source, str | os.PathLike)
    with about(source if is_file else "apertures"):
        if is_file and Path(source).expanduser().is_dir():
            images = load_images(source)
            if len(sizes := set(images.sizes)) > 1:
                raise InputError(f"Its frames differ in size: {sorted(sizes)[:4]}.")
            width, height = images.sizes[0]
            frames: Any = (np.asarray(images.picture(k).convert("L")) for k in range(len(images)))
        else:
            path, name = split_name(source) if is_file else (None, None)
            variables = read_flat(path) if path else {"": np.asarray(source)}
            frames = pick_array(variables, name, n_axes=3).transpose([*map(axes.index, "tyx")])
            _, height, width = frames.shape
        scale = min(1, LONG_SIDE / max(height, width))
        size = max(1, round(scale * width)), max(1, round(scale * height))
        pictures = (Image.fromarray(np.ascontiguousarray(x, np.float32)) for x in frames)
        stack = np.array([picture.resize(size, Image.Resampling.BOX) for picture in pictures])
        if not np.isfinite(stack).all() or stack.min() < 0:
            raise InputError("Apertures must be finite and not negative.")
        if not np.ptp(stack, axis=0).any():
            raise InputError("Its frames are all the same, so they map nothing.")
        if np.mean(stack == 0) < 0.25:
            raise InputError(
                "Apertures must be 0, or black, where nothing was shown, and under a quarter of "
                "these pixels are. Are they screenshots on grey, or inverted?"
            )
    return stack / stack.max(), height / width
