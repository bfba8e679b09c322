"""A tree of dataclasses and arrays as one `.npz` file, which holds no pickle."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, get_args, get_type_hints

import msgspec
import numpy as np

from neurocomp.errors import InputError
from neurocomp.storage.files import atomic

FORMAT_VERSION = 2  # Since 2, a class may have fields that 0.2.0 does not know.
_DAMAGE = (KeyError, ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile)


def write_record(path: Path, record: Any) -> None:
    """Save a tree of dataclasses, containers and arrays as an `.npz` file.

    The tree is stored as JSON in the array `record`, and refers to the other arrays by name. Of a
    path, only the file's name is kept.
    """
    arrays: dict[str, Any] = {}
    numbers: dict[int, int] = {}  # by id, so that an array in two fields is stored once

    def plain(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            arrays[name := f"array_{numbers.setdefault(id(x), len(arrays))}"] = x
            return {"array": name}
        if _is_record_class(kind := type(x)):
            absent = getattr(x, "_absent_fields", ())
            names = [name for name in field_names(kind) if name not in absent]
            return {kind.__name__: {name: plain(getattr(x, name)) for name in names}}
        if isinstance(x, dict):
            return {"dict": {key: plain(value) for key, value in x.items()}}
        if isinstance(x, list | tuple):
            return [*map(plain, x)] if isinstance(x, list) else {"tuple": [*map(plain, x)]}
        return {"path": x.name} if isinstance(x, Path) else x

    text = json.dumps(
        {"format_version": FORMAT_VERSION, "tree": plain(record)}, default=np.generic.item
    )
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, record=np.frombuffer(text.encode(), "u1"), allow_pickle=False, **arrays)


def read_record(path: Path, kinds: Iterable[type]) -> Any:
    """Load what `write_record` saved, which must be an instance of one of `kinds`.

    Only the classes that its fields are declared to hold are ever built.
    """

    def built(x: Any) -> Any:
        if not isinstance(x, dict):
            return [*map(built, x)] if isinstance(x, list) else x
        [(kind, content)] = x.items()
        if kind in leaves:
            return leaves[kind](content)
        return build(classes[kind], {key: built(value) for key, value in content.items()})

    try:
        with path.open("rb") as handle, np.lib.npyio.NpzFile(handle) as file:
            stored = json.loads(file["record"].tobytes())
            if stored["format_version"] <= FORMAT_VERSION:
                [root] = (kind for kind in kinds if kind.__name__ in stored["tree"])
                classes: dict[str, Any] = {x.__name__: x for x in [dict, *classes_within(root)]}
                leaves: dict[str, Any] = {
                    "array": cache(file.__getitem__),
                    "path": Path,
                    "tuple": lambda x: tuple(built(x)),
                }
                return built(stored["tree"])
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or not a result that neurocomp saved.") from error
    raise InputError(f"{path} was written by a later neurocomp. Upgrade to read it.")


def is_record(path: Path) -> bool:
    """Whether `write_record` wrote this file, and the file is whole."""
    try:
        with path.open("rb") as handle, np.lib.npyio.NpzFile(handle) as file:
            return {"format_version", "tree"} <= set(json.loads(file["record"].tobytes()))
    except (OSError, *_DAMAGE):
        return False


def build(kind: Any, values: dict[str, Any]) -> Any:
    """Build a `kind` from its stored fields, of which bulky ones (`repr=False`) may be missing.

    Such a field takes its default. Without a default, using it raises an InputError.
    """
    absent = [
        field.name
        for field in (fields(kind) if is_dataclass(kind) else ())
        if field.name not in values
        and not field.repr
        and field.default is field.default_factory is MISSING
    ]
    if not absent:
        return kind(**values)

    def refusal(name: str) -> property:
        def refuse(_: object) -> NoReturn:
            raise InputError(
                f"This result was stored without its `{name}`, as neurocomp 0.1.0 did. "
                "Run the command again to get it."
            )

        return property(refuse, lambda *_: None)  # The setter lets the constructor run.

    members = {name: refusal(name) for name in absent} | {"_absent_fields": absent}
    return type(kind.__name__, (kind,), members)(**values, **dict.fromkeys(absent))


def classes_within(kind: Any) -> set[type]:
    """The dataclasses and msgspec structs that a type is or holds, at any depth."""
    classes, waiting = set[type](), [kind]
    while waiting:
        kind = waiting.pop()
        if not _is_record_class(kind):
            waiting += get_args(kind)
        elif kind not in classes:  # A class may hold one of its own kind.
            classes.add(kind)
            hints = get_type_hints(kind)
            waiting += [hints[name] for name in field_names(kind)]
    return classes


def field_names(kind: Any) -> tuple[str, ...]:
    """The names of the fields of a dataclass or a msgspec struct."""
    return tuple(x.name for x in fields(kind)) if is_dataclass(kind) else kind.__struct_fields__


def _is_record_class(kind: Any) -> bool:
    return is_dataclass(kind) or type(kind) is type(msgspec.Struct)
