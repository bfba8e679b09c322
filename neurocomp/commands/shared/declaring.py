"""Declare a command. Its Python function and its command line both follow from its options."""

import inspect
from annotationlib import Format, get_annotations
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurocomp.options.declaring import declarations
from neurocomp.options.running import CommandOptions

if TYPE_CHECKING:
    from neurocomp.report.result import Result


class Topic(Enum):
    """The boxes of `neurocomp --help`, in their order."""

    BRAIN = "Models against the brain"
    SCANS = "Your scans"
    SALIENCE = "Salience"
    NETWORKS = "Networks"
    DATA = "Data"


@dataclass(frozen=True)
class Command:
    """A command, as far as it is known without importing its steps or its result."""

    name: str  # as in the shell, such as "prf-fit"
    summary: str
    topic: Topic
    options: Any  # a subclass of CommandOptions
    package: str  # has the modules `steps` and `result`
    result_name: str
    needs_out: bool  # whether the shell must give --out, as the files are the point

    def run(self, options: CommandOptions) -> Any:
        """Run the steps, write to `options.out` if that is given, and return the result."""
        from neurocomp.commands.shared.running import run_command

        return run_command(self, options)

    def steps(self) -> Any:
        """Import the module whose `run` does the work."""
        return import_module(f"{self.package}.steps")

    def result_class(self) -> type[Result]:
        """Import the class of the command's result."""
        return getattr(import_module(f"{self.package}.result"), self.result_name)


def command[**P, R: Result](
    options: Callable[P, CommandOptions], topic: Topic, needs_out: bool = False
) -> Callable[[Callable[[], R]], Callable[P, R]]:
    """Turn a declaration, `def run_NAME() -> ItsResult` with a docstring, into that function.

    Its keywords are the fields of `options`. It checks them, and calls `run` in the module `steps`.
    """

    def declare(declaration: Callable[[], R]) -> Callable[P, R]:
        name, description = declaration.__name__, inspect.getdoc(declaration) or ""
        declared = Command(
            name=name.removeprefix("run_").replace("_", "-"),
            summary=description.partition("\n\n")[0],
            topic=topic,
            options=options,
            package=declaration.__module__,
            result_name=get_annotations(declaration, format=Format.STRING)["return"],
            needs_out=needs_out,
        )

        def function(*args: P.args, **keywords: P.kwargs) -> R:
            return declared.run(options(*args, **keywords))

        signature = signature_of(declared)
        function.__name__ = function.__qualname__ = name
        function.__module__ = declared.package
        function.__doc__ = f"{description}\n\nOptions:\n{_explained(options, signature)}"
        vars(function).update(command=declared, __signature__=signature)
        return function

    return declare


def all_commands() -> list[Command]:
    """The commands that `neurocomp/__init__.py` registers, by topic."""
    functions = vars(import_module("neurocomp")).items()
    commands = [function.command for name, function in functions if name.startswith("run_")]
    return sorted(commands, key=lambda command: [*Topic].index(command.topic))


def signature_of(command: Command) -> inspect.Signature:
    """The options with their bare types: first those that need no keyword, and then by panel.

    Within a panel, the command's own options come first, and then those of each base in turn.
    """
    declared = declarations(command.options)
    names = [name for kind in command.options.__mro__ for name in get_annotations(kind)]

    def place(parameter: inspect.Parameter) -> tuple[float, int]:
        if parameter.kind != parameter.KEYWORD_ONLY:
            return -1, 0
        panel = declared[parameter.name].option.panel
        return panel.rank if panel else float("inf"), names.index(parameter.name)

    parameters = sorted(inspect.signature(command.options).parameters.values(), key=place)
    typed = [x.replace(annotation=declared[x.name].type) for x in parameters]
    return inspect.Signature(typed, return_annotation=command.result_name)


def _explained(options: Any, signature: inspect.Signature) -> str:
    declared = declarations(options)
    return "\n".join(f"    {name}: {declared[name].option.help}" for name in signature.parameters)
