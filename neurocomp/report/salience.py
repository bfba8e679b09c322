"""Salience maps as terminal tables and as files."""

from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
from PIL import Image
from rich.console import Group, RenderableType
from rich.text import Text

from neurocomp.data.files import atomic_buffer
from neurocomp.report.terminal import heading, notes, number, table
from neurocomp.salience.densities import resized
from neurocomp.salience.metrics import Scores
from neurocomp.stats.threads import thread_map
from neurocomp.workflows.result import Tables
from neurocomp.workflows.salience import SalienceResult, overlay_file

FILES = ("scores.csv",)
_OVERLAY_SIDE = 1024  # pixels, at most


def show(result: SalienceResult) -> Group:
    n, bias = len(result.images), "with" if result.center_bias else "without"
    title = f"{result.map}: {n} map{'s' * (n > 1)}, {bias} the centre bias"
    parts: list[RenderableType] = [heading(title)]
    if result.scores:
        n_fixations, *values = astuple(result.scores)
        columns = ["Fixations", "Gain (bits)", "AUC", "Shuffled AUC", "NSS", "CC", "KL"]
        parts += [Text(), table(columns, [[str(n_fixations), *map(number, values)]])]
    saved = (
        "Each .npy is a density of its image's size, which sums to 1. See overlays/ for pictures."
    )
    lines = [saved if result.files else "Add --out DIR to save the maps."]
    return Group(*parts, *notes([*lines, *result.notes, *result.caveats]))


def extras(result: SalienceResult, out: Path) -> None:
    """Draw the overlays. The maps are too large to return, so they lie in `out` already."""

    def save(k: int) -> None:
        picture = overlay(result.stimuli.picture(k), np.load(out / result.files[k]))
        with atomic_buffer(out / overlay_file(result.images[k])) as buffer:
            picture.save(buffer, "JPEG", quality=90)

    list(thread_map(save, range(len(result.images))))


def tables(result: SalienceResult) -> Tables:
    if result.scores:
        yield (
            "scores",
            ["map", "image", *(field.name for field in fields(Scores))],
            (
                [result.map, label, *astuple(scores)]
                for label, scores in zip(result.images, result.image_scores, strict=True)
            ),
        )


def overlay(picture: Image.Image, density: np.ndarray) -> Image.Image:
    """The density as heat over the picture in grey, from 0 (dimmed) to its maximum (yellow)."""
    from matplotlib import colormaps

    grey = picture.convert("L")
    grey.thumbnail((_OVERLAY_SIDE, _OVERLAY_SIDE))
    values = resized(density, grey.size)
    heat = Image.fromarray((values * (255 / values.max())).round().astype(np.uint8))
    opacity = heat.point([round(200 * (0.15 + 0.85 * level / 255) ** 0.5) for level in range(256)])
    heat.putpalette(colormaps["inferno"](np.arange(256), bytes=True)[:, :3].tobytes())
    return Image.composite(heat.convert("RGB"), grey.convert("RGB"), opacity)
