"""The values of an option that takes several inputs, each with the identity that its name gives."""

import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurocomp.data.arrays import matches, name_splits
from neurocomp.data.identity import Identity, identity_of_name, identity_of_path, without_entities
from neurocomp.data.scans import find_scans, is_scan, stem_of
from neurocomp.errors import InputError, about


@dataclass(frozen=True, eq=False)
class Source:
    """One input: a file, several files that are read as one, or an object in memory."""

    value: Any  # for its reader
    name: str  # for messages: the path as it was given, a dict's key, or its place in a list
    identity: Identity = Identity()  # noqa: RUF009
    path: Path | None = None  # of its first file
    part: str | None = None  # the NAME of FILE:NAME
    argument: int = 0  # its place among the option's values; a pattern's matches share one
    is_keyed: bool = False  # whether a dict gave it its name

    @property
    def title(self) -> str:
        """A short name, without folders and suffixes."""
        if self.is_keyed or not self.path:
            return self.name
        stem = re.sub(r"(\.[a-z][a-z0-9]*)?(\.gz)?$", "", stem_of(self.path), flags=re.IGNORECASE)
        return f"{stem}:{self.part}" if self.part else stem

    def stating(self, identity: Identity, value: Any) -> "Source":
        """This source once it has been read as `value`, which states `identity` within."""
        if self.is_keyed:  # whoever names the inputs in a dict has the last word
            return replace(self, value=value, identity=self.identity.filled(identity))
        with about(self.name):
            return replace(self, value=value, identity=self.identity.confirmed(identity))

    def owner(self) -> tuple[str, str]:
        """A key and a name for the person whose data this is.

        Where no subject is stated, the rest of the name stands for one. So `ann_run-1.npy` and
        `ann_run-2.npy` are of one person, `ann`, and `bob_run-1.npy` is of another.
        """
        if self.identity.subject:
            return self.identity.key("subject"), self.identity.subject
        if not self.path and not self.is_keyed:
            return self.name, self.name
        name = without_entities(self.title)
        if self.is_keyed or not self.path:
            return Identity(subject=name).key("subject"), name or "subject"
        return f"{folder_key(self.path)}/{name}", name or "subject"


def folder_key(path: Path) -> str:
    """A file's folder, less the parts of it that name a session or a run."""
    return "/".join(map(without_entities, path.parent.parts))


def as_list(option: Any) -> list[Any]:
    """An option that takes nothing, one thing or a list."""
    if isinstance(option, list | tuple):
        return list(option)
    return [] if option is None else [option]


def find_sources(option: Any, noun: str, open_folders: bool = False) -> list[Source]:
    """The inputs that a value, a list of values or a dict of named values gives, in order.

    A pattern gives each file that it matches. With `open_folders`, so does a folder of brain
    images. An object in a list is called `noun`, with its place if there are several.
    """
    if isinstance(option, Mapping):
        return [
            replace(source, name=str(key), identity=_keyed(str(key), source), is_keyed=True)
            for argument, (key, values) in enumerate(option.items())
            for value in as_list(values)
            for source in _sources_of(value, noun, argument, open_folders)
        ]
    values = as_list(option)
    return [
        source
        for k, value in enumerate(values)
        for source in _sources_of(
            value, f"{noun} ({k + 1})" if values[1:] else noun, k, open_folders
        )
    ]


def bundled(sources: Sequence[Source], key: Callable[[Source], Hashable]) -> list[Source]:
    """Make one source of those that have the same `key`. Its value is the tuple of theirs."""
    groups: dict[Hashable, list[Source]] = {}
    for source in sources:
        groups.setdefault(key(source), []).append(source)
    bundles = []
    for first, *others in groups.values():
        value = tuple(x.value for x in (first, *others)) if others else first.value
        bundles.append(replace(first, value=value, identity=shared_identity([first, *others])))
    return bundles


def shared_identity(sources: Sequence[Source]) -> Identity:
    """The fields in which all sources agree."""
    first, *others = (source.identity for source in sources)
    shared = [x for x in vars(first) if all(other.key(x) == first.key(x) for other in others)]
    return Identity(**{field: getattr(first, field) for field in shared})


def require_distinct_files(sources: Sequence[Source], option: str) -> None:
    """Refuse a file that is given twice, also under two names, as through a link."""
    seen: dict[Hashable, Source] = {}
    for source in sources:
        if source.path and source.path.is_file():
            status = source.path.stat()
            first = seen.setdefault((status.st_dev, status.st_ino, source.part), source)
            if first is not source:
                alias = "" if first.name == source.name else f", also as {source.name}"
                raise InputError(f"{option} has {first.name} more than once{alias}.")


def _keyed(key: str, source: Source) -> Identity:
    """A dict's key names the subject, in place of whatever the file's name says."""
    return identity_of_name(key).filled(replace(source.identity, subject=""))


def _sources_of(value: Any, name: str, argument: int, open_folders: bool) -> list[Source]:
    if hasattr(value, "to_filename"):
        raise InputError(f"{name} is one of nibabel's images. Save it, and give its path.")
    if not isinstance(value, str | os.PathLike):
        return [Source(value, name, argument=argument)]
    splits = ((paths, part) for pattern, part in name_splits(value) if (paths := matches(pattern)))
    paths, part = next(splits, ([], None))
    if not paths:
        raise InputError(f"No such file: {os.fspath(value)}")
    if open_folders:
        paths = [file for path in paths for file in _scans_in(path) or [path]]
        paths = [*filter(is_scan, paths)] or paths  # a pattern may match sidecars too
    sources = []
    for path in paths:
        text = f"{path}:{part}" if part else str(path)
        identity = identity_of_name(part or "").filled(identity_of_path(path))
        sources.append(Source(text if part else path, text, identity, path, part, argument))
    return sources


def _scans_in(path: Path) -> list[Path]:
    return find_scans(path)[0] if path.is_dir() else []
