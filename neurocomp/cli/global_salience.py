from pathlib import Path
from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Trials = Annotated[
    Path | None,
    o.option(
        o.DATA, "FILE", "Your table of subject, left, right and choice. Default: the thesis's."
    ),
]
Images = Annotated[
    Path | None, o.option(o.DATA, "DIR", "Your images, to compare scores with salience maps.")
]
Fixations = Annotated[
    Path | None, o.option(o.DATA, "FILE", "First fixations on them: a table of image, x and y.")
]
Maps = Annotated[list[str] | None, o.option(o.MAPS, "NAME", f"{o.MAP_NAMES} Default: gbvs.")]
PixelsPerDegree = Annotated[float | None, o.option(o.MAPS, "N", "Of the images, for --fixations.")]
C = Annotated[
    float | None,
    o.option(o.STATISTICS, "C", "The inverse of the penalty. Default: by cross-validation.", "--c"),
]


def command(
    trials: Trials = None,
    images: Images = None,
    fixations: Fixations = None,
    map: Maps = None,
    pixels_per_degree: PixelsPerDegree = None,
    c: C = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Score images by how often they draw the first fixation from another."""
    run("run_global_salience", locals())
