from pathlib import Path
from typing import Annotated

import typer

from neurocomp.cli import options as o
from neurocomp.cli.running import run

_TABLE = "A table of image, x and y in pixels from the top left; or OSIE's MAT file."

Images = Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_DIR...", help="Files or folders.")]
Map = Annotated[str, o.option(o.MAPS, "NAME", o.MAP_NAMES)]
Learnt = Annotated[str, o.option(o.MAPS, "NAME", "icf or deepgaze.")]
Scored = Annotated[Path | None, o.option(o.DATA, "FILE", f"Score the maps. {_TABLE}")]
Fixations = Annotated[Path, o.option(o.DATA, "FILE", _TABLE)]
Epochs = Annotated[int | None, o.option(o.RUNNING, "N", "Default: that of the shipped model.")]
WeightsOut = Annotated[Path, o.option(o.OUTPUT, "DIR", "Write the weights and the log here.")]


def command(
    images: Images,
    map: Map = "icf",
    center_bias: o.CenterBias = False,
    pixels_per_degree: o.PixelsPerDegree = None,
    contrast_window: o.ContrastWindow = None,
    fixations: Scored = None,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    cache: o.Cache = True,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Write each image's map as a density and an overlay, or score it against fixations."""
    run("run_salience", locals())


def train_command(
    images: Images,
    fixations: Fixations,
    out: WeightsOut,
    map: Learnt = "icf",
    pixels_per_degree: o.PixelsPerDegree = None,
    epochs: Epochs = None,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """Train an ICF or DeepGaze readout on your own fixations."""
    run("run_salience_train", locals())
