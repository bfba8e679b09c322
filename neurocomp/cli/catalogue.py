from pathlib import Path
from typing import Annotated

import typer

from neurocomp.cli import options as o
from neurocomp.cli.running import run

Names = Annotated[
    list[str] | None,
    typer.Argument(help="Data sets and models. Default: kriegeskorte92 and wrn_heavier."),
]
Also = Annotated[list[str] | None, typer.Option(metavar="NAME", help="The same as naming it.")]
Clear = Annotated[bool, typer.Option("--clear", help="Delete computed results. Downloads stay.")]
Copy = Annotated[
    Path | None, o.option(o.OUTPUT, "DIR", "Copy the files here too, for use as NEUROCOMP_DATA.")
]


def list_command(out: o.Out = None, json: o.Json = False) -> None:
    """Show the data sets and models, with their terms and citations."""
    run("run_list", locals())


def fetch_command(
    names: Names = None,
    dataset: Also = None,
    model: Also = None,
    out: Copy = None,
    json: o.Json = False,
) -> None:
    """Download data sets and models now, for use without a network."""
    run("run_fetch", locals())


def cache_command(clear: Clear = False, out: o.Out = None, json: o.Json = False) -> None:
    """Show where the cache is, and what it holds."""
    run("run_cache", locals())
