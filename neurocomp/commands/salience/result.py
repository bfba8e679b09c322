"""What `neurocomp salience` returns, and how that is shown and written."""

from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from neurocomp.labelled.images import Images
from neurocomp.report.blocks import Block, Heading, Notes, Table, number
from neurocomp.report.methods import counted, on_maps, paragraph
from neurocomp.report.result import Result, Tables
from neurocomp.salience.densities import resized
from neurocomp.salience.metrics import Scores
from neurocomp.stats.threads import thread_map
from neurocomp.storage.files import atomic_buffer

_OVERLAY_SIDE = 1024  # pixels, at most


@dataclass(frozen=True, kw_only=True)
class SalienceResult(Result):
    map: str
    center_bias: bool
    images: tuple[str, ...]
    files: list[str]  # within `out`, for each image
    scores: Scores | None  # against `fixations`
    image_scores: list[Scores]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    stimuli: Images = field(repr=False)
    densities: dict[str, np.ndarray] = field(repr=False)  # unless they were written or scored

    HEADING = "Salience maps"
    FILES = ("scores.csv",)

    def show(self) -> list[Block]:
        n, bias = len(self.images), "with" if self.center_bias else "without"
        title = f"{self.map}: {counted(n, 'maps')}, {bias} the centre bias"
        parts: list[Block] = [Heading(title)]
        if self.scores:
            n_fixations, *values = astuple(self.scores)
            columns = ["Fixations", "Gain (bits)", "AUC", "Shuffled AUC", "NSS", "CC", "KL"]
            parts += ["", Table(columns, [[str(n_fixations), *map(number, values)]])]
        saved = (
            "Each .npy is a density of its image's size, which sums to 1. "
            "See overlays/ for pictures."
        )
        lines = [saved if self.files else "Add --out DIR to save the maps."]
        return [*parts, Notes([*lines, *self.notes, *self.caveats])]

    def write_extras(self, out: Path) -> None:
        """Draw the overlays. The maps are too large to return, so they lie in `out` already."""

        def save(k: int) -> None:
            picture = overlay(self.stimuli.picture(k), np.load(out / self.files[k]))
            with atomic_buffer(out / overlay_file(self.images[k])) as buffer:
                picture.save(buffer, "JPEG", quality=90)

        list(thread_map(save, range(len(self.images))))

    def tables(self) -> Tables:
        if self.scores:
            pairs = zip(self.images, self.image_scores, strict=True)
            rows = ([self.map, image, *astuple(scores)] for image, scores in pairs)
            yield "scores", ["map", "image", *vars(self.scores)], rows

    def methods(self) -> str:
        return paragraph(
            on_maps([self.map], self.provenance["settings"]),
            self.scores
            and f"They were scored against {self.scores.n_fixations:,} fixations on "
            f"{len(self.images)} images (Bylinskii et al., 2019).",
        )


def overlay_file(image: str) -> str:
    """Where within `out` the picture of an image's map lies."""
    return f"overlays/{image}.jpg"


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
