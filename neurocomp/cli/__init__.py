"""The command line: one module a command, which parses, calls one workflow, and prints."""

from typing import Annotated

import typer

from neurocomp.cli import (
    catalogue,
    cka,
    features,
    global_salience,
    invariance,
    prf_identify,
    rsa,
    salience,
    scans,
    train,
)
from neurocomp.cli.running import ManyValues
from neurocomp.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("rsa")(rsa.command)
app.command("prf-identify")(prf_identify.command)
app.command("glm", cls=ManyValues)(scans.glm_command)
app.command("prf-fit", cls=ManyValues)(scans.prf_fit_command)
app.command("searchlight")(scans.searchlight_command)
app.command("salience")(salience.command)
app.command("salience-train")(salience.train_command)
app.command("global-salience")(global_salience.command)
app.command("invariance")(invariance.command)
app.command("adversarial")(invariance.adversarial_command)
app.command("train")(train.command)
app.command("regularization")(train.regularization_command)
app.command("features")(features.command)
app.command("cka")(cka.command)
app.command("list")(catalogue.list_command)
app.command("fetch")(catalogue.fetch_command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"neurocomp {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Compare vision models with brain data. Start with: neurocomp rsa --model wrn_heavier"""


def main() -> None:
    app(prog_name="neurocomp")
