"""Find the files that an option names, each with the identity that its name gives."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurocomp.errors import InputError
from neurocomp.formats.arrays.reading import matches, name_splits
from neurocomp.formats.scans.reading import find_scans, is_scan
from neurocomp.labelled.identity import Identity, identity_of_name, identity_of_path
from neurocomp.labelled.sources import Source, as_list


def find_sources(option: Any, noun: str, open_folders: bool = False) -> list[Source]:
    """List the inputs of an option, which is a value, a list of values or a dict of them.

    A pattern gives each file that it matches. With `open_folders`, a folder gives each brain image
    in it. Messages call an object in memory `noun`, with its number if there are several.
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
    """The identity of an input in a dict. Its key replaces the subject in the file's name."""
    return identity_of_name(key).filled(replace(source.identity, subject=""))


def _sources_of(value: Any, name: str, argument: int, open_folders: bool) -> list[Source]:
    """The sources that one value gives: an object in memory, or each file that it names."""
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
