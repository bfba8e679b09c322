"""A tree of dataclasses and arrays as one `.npz` file, which holds no pickle."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from neurocomp.data.files import atomic
from neurocomp.errors import InputError

FORMAT_VERSION = 1


def write_record(path: Path, record: Any) -> None:
    """The tree is JSON in the array `record`. Of a path, only the name is kept."""
    arrays: dict[str, Any] = {}

    def plain(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = x
            return {"array": name}
        if _is_record(type(x)):
            return {
                type(x).__name__: {name: plain(getattr(x, name)) for name in field_names(type(x))}
            }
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
    """One of `kinds`. Only the classes that its fields are declared to hold are ever built."""

    def built(x: Any) -> Any:
        if not isinstance(x, dict):
            return [*map(built, x)] if isinstance(x, list) else x
        [(kind, content)] = x.items()
        if kind in leaves:
            return leaves[kind](content)
        return classes[kind](**{key: built(value) for key, value in content.items()})

    try:
        with path.open("rb") as handle, np.lib.npyio.NpzFile(handle) as file:
            stored = json.loads(file["record"].tobytes())
            if stored["format_version"] <= FORMAT_VERSION:
                [root] = (kind for kind in kinds if kind.__name__ in stored["tree"])
                classes: dict[str, Any] = {x.__name__: x for x in [dict, *classes_within(root)]}
                leaves: dict[str, Any] = {
                    "array": file.__getitem__,
                    "path": Path,
                    "tuple": lambda x: tuple(built(x)),
                }
                return built(stored["tree"])
    except (KeyError, ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or not a result that neurocomp saved.") from error
    raise InputError(f"{path} was written by a later neurocomp. Upgrade to read it.")


def classes_within(kind: Any) -> set[type]:
    """The dataclasses and structs in a type, and in their fields."""
    own = {kind} if _is_record(kind) else set()
    parts = [get_type_hints(kind)[name] for name in field_names(kind)] if own else get_args(kind)
    return own.union(*map(classes_within, parts))


def field_names(kind: Any) -> tuple[str, ...]:
    return tuple(x.name for x in fields(kind)) if is_dataclass(kind) else kind.__struct_fields__


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or type(kind) is type(msgspec.Struct)
