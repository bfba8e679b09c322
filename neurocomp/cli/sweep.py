from pathlib import Path
from typing import Annotated

import typer

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Study = Annotated[
    Path, typer.Argument(metavar="STUDY.toml", help="Tables of options for `rsa`, `train` or both.")
]


def command(
    study: Study,
    cluster: o.Cluster = None,
    device: o.Device = "auto",
    cache: o.Cache = True,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Score a grid of models, or train a grid of recipes. A stopped sweep goes on."""
    run("run_sweep", locals())
