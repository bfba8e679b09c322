"""How an option is declared: as a field of a dataclass, with its type, a sentence and a default.

    bootstrap: Annotated[int, Option(STATISTICS, "N", "The number of draws.")] = 1000

The flag, the Python keyword, their help, the sweep file's key, the provenance and the cache key
all follow from that line.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, Field, dataclass, fields
from functools import cache
from numbers import Real
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAliasType, Union, get_args, get_origin

from neurocomp.errors import InputError, choose, require_positive

_SCALARS = (str, float, int, bool)  # Of several, a flag is parsed as the first.


class Panel(NamedTuple):
    """A box of options in `--help`. Boxes are shown in the order of their ranks."""

    rank: int
    title: str


MODELS, MAPS, DATA = Panel(0, "Models"), Panel(1, "Maps"), Panel(2, "Data")
STATISTICS, RUNNING, OUTPUT = Panel(5, "Statistics"), Panel(6, "Running"), Panel(7, "Output")


@dataclass(frozen=True)
class Option:
    """What an option means and which values it takes, beyond its type and default."""

    panel: Panel | None  # None for an option that only Python has
    metavar: str  # stands for its value in `--help`, as FILE does
    help: str
    _: KW_ONLY
    is_argument: bool = False  # whether the shell gives it without a flag
    is_positive: bool = False
    within: tuple[float, float] | None = None  # its least and its greatest value
    parse: Callable[[Any], Any] | None = None  # checks a value, and returns its usual spelling
    changes_results: bool = True  # If not, it is no part of a cache key.


@dataclass(frozen=True)
class Declared:
    """One field of an `Options` class."""

    name: str
    type: Any
    option: Option
    default: Any  # MISSING if the option must be given
    members: tuple[Any, ...]  # the alternatives of its type, less None
    kinds: frozenset[Any]  # what one value may be: a Sequence counts as its items, a Literal as str
    choices: tuple[str, ...]  # those of a Literal

    @property
    def scalar(self) -> Any:
        """What one value is on the command line: str, float, int or bool."""
        return next((kind for kind in _SCALARS if kind in self.kinds), str)

    @property
    def takes_several(self) -> bool:
        """Whether it takes a list, so that a shell's glob can give its values."""
        return any(get_origin(member) is Sequence for member in self.members)

    @property
    def takes_paths(self) -> bool:
        """Whether its values may be files or folders."""
        return any(get_origin(kind) is os.PathLike for kind in self.kinds)

    @property
    def is_plain(self) -> bool:
        """Whether it holds names or numbers, and never a path or an object."""
        return self.kinds <= {*_SCALARS, tuple[int, int]}

    def checked(self, value: Any) -> Any:
        """The value in its usual spelling. One that the option does not take is an InputError.

        None stands for the default.
        """
        if value is None:
            if self.default is MISSING:
                raise InputError(f"{self.name} must be given.")
            return self.default
        if isinstance(value, Iterator):  # such as `Path.glob` returns; options are read repeatedly
            value = [*value]
        if self.is_plain and hasattr(value, "tolist"):  # NumPy's numbers and arrays
            value = value.tolist()
        if self.kinds <= {*_SCALARS}:
            value = self._names_or_numbers(value)
        return self.option.parse(value) if self.option.parse else value

    def _names_or_numbers(self, value: Any) -> Any:
        is_several = isinstance(value, Collection) and not isinstance(value, str)
        if isinstance(value, Mapping) or (is_several and not self.takes_several):
            how_many = "a list" if self.takes_several else "one value"
            advice = "" if isinstance(value, Mapping) else " Run the command for each."
            raise InputError(f"{self.name} takes {how_many}, not {value}.{advice}")
        if is_several:
            return tuple(map(self._one, value))
        # An option that is declared as a Sequence alone stays one, even with a single value.
        is_always_several = self.takes_several and len(self.members) == 1
        return (self._one(value),) if is_always_several else self._one(value)

    def _one(self, value: Any) -> Any:
        name, option = self.name, self.option
        if not _is_a(self.scalar, value):
            raise InputError(f"Expected `{self.scalar.__name__}` for {name}, not {value!r}.")
        if option.is_positive:
            require_positive(**{name: value})
        if option.within and not option.within[0] <= value <= option.within[1]:
            raise InputError("{} must be {:,} to {:,}, not {}.".format(name, *option.within, value))
        return choose(name.replace("_", " "), value, self.choices) if self.choices else value


@dataclass(frozen=True)
class Options:
    """Options that travel together. Building them checks each value against its declaration."""

    def __post_init__(self) -> None:
        for name, declared in declarations(type(self)).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def part[T: Options](self, kind: type[T], **changes: Any) -> T:
        """The options that `kind` shares with these. Any other, or a None, takes its default."""
        values = {name: getattr(self, name, None) for name in declarations(kind)} | changes
        return kind(**{name: value for name, value in values.items() if value is not None})

    def recorded(self) -> dict[str, Any]:
        """The values for a result's provenance. Results are shared, so paths are left out."""
        return {
            x.name: getattr(self, x.name) for x in declarations(type(self)).values() if x.is_plain
        }

    def for_cache(self) -> dict[str, Any]:
        """The recorded values that can change a result. A cache key adds the inputs' contents."""
        declared = declarations(type(self))
        return {k: x for k, x in self.recorded().items() if declared[k].option.changes_results}


def declarations(kind: type[Options]) -> dict[str, Declared]:
    """The options of a class, by name."""
    return {field.name: _declared(field) for field in fields(kind)}


@cache
def _declared(field: Field[Any]) -> Declared:
    annotation, option = get_args(field.type)
    members = [*_alternatives(annotation)]
    inner = (get_args(x)[0] if get_origin(x) is Sequence else x for x in members)
    items = [item for x in inner for item in _alternatives(x)]
    kinds = frozenset(str if get_origin(x) is Literal else x for x in items)
    choices = {word: None for x in items if get_origin(x) is Literal for word in get_args(x)}
    return Declared(field.name, annotation, option, field.default, (*members,), kinds, (*choices,))


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The members of a union other than None, looking through aliases such as `Several[File]`."""
    origin = get_origin(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from _alternatives(annotation.__value__)
    elif isinstance(origin, TypeAliasType):
        yield from _alternatives(origin.__value__[get_args(annotation)])
    elif origin is Union:
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not NoneType:
        yield annotation


def _is_a(kind: type, value: Any) -> bool:
    """Whether `value` will do as a `kind`. Any object but True and False does as a name."""
    if kind is bool or isinstance(value, bool):
        return kind is bool and value in (True, False)
    return kind is str or (hasattr(value, "__index__") if kind is int else isinstance(value, Real))
