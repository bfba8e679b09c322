"""A command's flags, from the declarations of its options."""

from collections.abc import Callable
from inspect import Parameter, Signature
from itertools import islice
from types import GenericAlias
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from neurocomp.cli.running import fail, run
from neurocomp.commands.shared.declaring import Command, signature_of
from neurocomp.options.declaring import OUTPUT, Declared, declarations

_JSON_HELP = "Print one JSON object, and nothing else."


def callback_of(command: Command) -> Callable[..., None]:
    """A function that runs the command, and whose signature tells Typer its flags."""

    def callback(**values: Any) -> None:
        as_json = values.pop("json")
        # A flag that takes several values gives a list. A single one may be a name, as `cifar10`.
        run(
            command,
            {k: x[0] if isinstance(x, list) and len(x) == 1 else x for k, x in values.items()},
            as_json,
        )

    declared, flags = declarations(command.options), []
    for name, parameter in signature_of(command).parameters.items():
        is_required = command.needs_out and name == "out"
        if panel := declared[name].option.panel:
            flags.append(
                (
                    panel,
                    _flag(declared[name], Parameter.empty if is_required else parameter.default),
                )
            )
    as_json = typer.Option("--json", metavar="", help=_JSON_HELP, rich_help_panel=OUTPUT.title)
    json = Annotated[bool, as_json]
    flags.append(
        (OUTPUT, Parameter("json", Parameter.KEYWORD_ONLY, default=False, annotation=json))
    )
    vars(callback)["__signature__"] = Signature([x for _, x in sorted(flags, key=lambda x: x[0])])
    return callback


def _flag(declared: Declared, default: Any) -> Parameter:
    option, scalar = declared.option, declared.scalar
    kind = GenericAlias(list, scalar) if declared.takes_several else scalar
    if option.is_argument:
        flag = typer.Argument(metavar=option.metavar, help=option.help)
    else:
        # A switch that is off by default needs no --no-NAME.
        names = (
            [f"--{declared.name.replace('_', '-')}"] if default is False or kind is not bool else []
        )
        title = option.panel and option.panel.title
        flag = typer.Option(*names, metavar=option.metavar, help=option.help, rich_help_panel=title)
    return Parameter(
        declared.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
    )


class EveryValueKept(TyperCommand):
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
                fail(f"{given[option]} and {setting} contradict each other. Give one of them.")
        return super().parse_args(ctx, spelled)
