"""Run a workflow for a command: progress and errors to stderr, the result to stdout."""

import errno
import inspect
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from itertools import islice
from typing import Any, NoReturn

import typer
from rich import progress as bars
from rich.console import Console
from typer.core import TyperCommand

from neurocomp.errors import InputError, is_out_of_memory
from neurocomp.progress import Progress, is_first_process


class Command(TyperCommand):
    """A command that drops no value.

    An option that can be repeated also takes several values at once, as in `--bold run*.nii`. Any
    other option is refused if it is given twice with different values.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {
            name: option
            for option in self.params
            for name in (*option.opts, *option.secondary_opts)
            if name.startswith("-")
        }
        spelled, given, words, repeated = list[str](), dict[Any, str](), iter(args), None
        for word in words:
            name, has_value, value = word.partition("=")
            if (option := options.get(name)) is None:
                repeated = None if word.startswith("-") else repeated
                spelled += [repeated, word] if repeated else [word]
                continue
            spelled.append(word)
            if not has_value and not getattr(option, "is_flag", False):
                spelled += (values := [*islice(words, 1)])
                value = "".join(values)
            repeated, setting = name if option.multiple else None, f"{name} {value}".strip()
            if not option.multiple and given.setdefault(option, setting) != setting:
                _fail(f"{given[option]} and {setting} contradict each other. Give one of them.")
        return super().parse_args(ctx, spelled)


def _fail(message: object) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(2)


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
