"""The command line, built from the commands' own declarations."""

import sys
from typing import Annotated

import typer

from neurocomp.cli.flags import EveryValueKept, callback_of
from neurocomp.commands.shared.declaring import Command, all_commands
from neurocomp.version import __version__


def app_of(commands: list[Command], words: list[str] | None = None) -> typer.Typer:
    """The program `neurocomp`, with these commands.

    Building flags takes time, so given the `words` of a call, only a command among them gets any.
    """
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        panel = command.topic.value
        add = app.command(
            command.name, cls=EveryValueKept, help=command.summary, rich_help_panel=panel
        )
        add(callback_of(command) if words is None or command.name in words else lambda: None)
    return app


def main() -> None:
    """Run the program."""
    app_of(all_commands(), sys.argv[1:])(prog_name="neurocomp")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"neurocomp {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Compare vision models with brain data. Start with: neurocomp rsa --model wrn_heavier"""
