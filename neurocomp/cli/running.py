"""Run a command: progress and errors to stderr, the result to stdout."""

import errno
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any, NoReturn

import typer
from rich.console import Console

from neurocomp.commands.shared.declaring import Command
from neurocomp.errors import InputError, is_out_of_memory
from neurocomp.progress import Progress, is_first_process


def fail(message: object) -> NoReturn:
    """End with a user's mistake: a short message, and the exit status 2."""
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(2)


def run(command: Command, values: dict[str, Any], as_json: bool) -> None:
    """Run a command with the values of its flags, and print its result."""
    try:
        with _progress() as progress, redirect_stdout(sys.stderr):  # Some libraries print.
            result = command.run(command.options(**values, progress=progress))
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        fail(message)
    if not is_first_process():
        return
    if as_json:
        from neurocomp.report.output import to_json

        typer.echo(to_json(result).encode())
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows log file has no τ.
    if sys.stdout.isatty():
        from neurocomp.report.terminal import styled

        Console().print(styled(result.show()))
    else:
        typer.echo(str(result))
    if values["out"]:
        advice = "; open its report.html" if result.HAS_REPORT else ""
        typer.echo(f"Wrote {values['out']}{advice}", err=True)


def _message(error: Exception) -> str | None:
    """What to tell the user about an error that they can mend. None for a fault of ours."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"A file could not be written: {error.strerror}. "
            "Free some space, or put --out or NEUROCOMP_CACHE on another disk."
        )
    if is_out_of_memory(error):
        if re.search("CUDA|CUBLAS|CUDNN|MPS", str(error)):
            return (
                "The GPU has too little free memory. "
                "Stop other programs that use it, or choose another --device, such as cpu."
            )
        detail = str(error).partition("\n")[0] or "an allocation failed"
        return f"There is not enough memory ({detail}). Use less data, or a larger machine."
    return str(error) if isinstance(error, InputError | OSError) else None


@contextmanager
def _progress() -> Iterator[Progress]:
    """Bars that vanish in a terminal; in a log, a line for each task."""
    from rich import progress as bars  # `--help` does without it.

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
