"""The command line: one module a command, which parses, calls one workflow, and prints."""

from collections.abc import Callable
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
    sweep,
    train,
)
from neurocomp.cli.running import Command
from neurocomp.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Models against the brain": {
        "rsa": rsa.command,
        "prf-identify": prf_identify.command,
        "sweep": sweep.command,
    },
    "Your scans": {
        "glm": scans.glm_command,
        "prf-fit": scans.prf_fit_command,
        "searchlight": scans.searchlight_command,
    },
    "Salience": {
        "salience": salience.command,
        "salience-train": salience.train_command,
        "global-salience": global_salience.command,
    },
    "Networks": {
        "features": features.command,
        "cka": cka.command,
        "invariance": invariance.command,
        "adversarial": invariance.adversarial_command,
        "train": train.command,
        "regularization": train.regularization_command,
    },
    "Data": {
        "list": catalogue.list_command,
        "fetch": catalogue.fetch_command,
        "cache": catalogue.cache_command,
    },
}
for panel, commands in _COMMANDS.items():
    for name, command in commands.items():
        app.command(name, cls=Command, rich_help_panel=panel)(command)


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
