"""Run a workflow for a command: progress and errors to stderr, the result to stdout."""

import errno
import inspect
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

import typer
from rich import progress as bars
from rich.console import Console
from typer.core import TyperCommand

from neurocomp.errors import InputError
from neurocomp.progress import Progress, is_first_process


class ManyValues(TyperCommand):
    """A command whose repeatable options also take several values, as in `--bold run*.nii`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        spelled, option = list[str](), None
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in repeatable and spelled[-1] != option:
                spelled.append(option)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def run(function: str, options: dict[str, Any]) -> None:
    """Call that function of `neurocomp` with a command's options, which have the same names."""
    from neurocomp import api
    from neurocomp.report.output import to_json

    workflow = getattr(api, function)
    as_json = options.pop("json")
    try:
        with _progress() as progress, redirect_stdout(sys.stderr):  # some libraries print
            takes_progress = "progress" in inspect.signature(workflow).parameters
            result = workflow(**options, **({"progress": progress} if takes_progress else {}))
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(2) from error
    if not is_first_process():
        return
    if as_json:
        typer.echo(to_json(result).encode())
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows log file has no τ
    if sys.stdout.isatty():
        Console().print(result.view.show(result))
    else:
        typer.echo(str(result))
    if options["out"]:
        typer.echo(
            f"Wrote {options['out']}{'; open its report.html' * bool(result.view.methods)}",
            err=True,
        )


def _message(error: Exception) -> str | None:
    """What to tell the user about an error that they can mend. None for a fault of ours."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"A file could not be written: {error.strerror}. "
            "Free some space, or put --out or NEUROCOMP_CACHE on another disk."
        )
    if isinstance(error, InputError | OSError):
        return str(error)
    if _is_out_of_memory(error):
        detail = str(error).partition("\n")[0] or "an allocation failed"
        return f"There is not enough memory ({detail}). Use less data, or a larger machine."
    return None


def _is_out_of_memory(error: Exception) -> bool:
    if "torch" not in sys.modules:
        return isinstance(error, MemoryError)
    from neurocomp.networks.devices import is_out_of_memory

    return is_out_of_memory(error)


@contextmanager
def _progress() -> Iterator[Progress]:
    """Bars that vanish in a terminal; in a log, a line for each task."""
    console = Console(stderr=True)
    columns = [bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False)]
    columns += [bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()]
    display = bars.Progress(*columns, console=console, transient=True, refresh_per_second=4)
    tasks: dict[str, bars.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = display.add_task(task)
            if not console.is_terminal:
                typer.echo(f"{task} ...", err=True)
        display.update(tasks[task], completed=done, total=total)

    with display if console.is_terminal else nullcontext():
        yield report
