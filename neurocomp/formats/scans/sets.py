"""Brain images that come in sets, such as one person's masks or their maps of pRF parameters."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from neurocomp.errors import InputError, listing
from neurocomp.formats.finding import find_sources
from neurocomp.formats.scans.reading import is_scan
from neurocomp.grouping import grouped
from neurocomp.labelled.identity import Identity, without_places
from neurocomp.labelled.joining import apparent_identity, name_marks
from neurocomp.labelled.people import words_of
from neurocomp.labelled.sources import Source, bundled


def map_sources(option: Any, data: Sequence[Source], noun: str, complete: bool) -> list[Source]:
    """List the inputs of an option whose brain images come in sets, with one source for each set.

    A set is one person's masks of several areas, or their maps of each pRF parameter. `data` holds
    the sources that the sets will be joined to. `complete` says whether one file can be a whole
    set, as a mask can. `noun` is as in `find_sources`.
    """
    files = _with_folders_subjects(find_sources(option, noun, open_folders=True))
    owners = _mentioned([x for x in files if x.path and not apparent_identity(x).subject], data)
    regions = grouped((x.path.parent, x.identity.key("region")) for x in files if x.path)
    arguments = [file.argument for file in files]

    def key(file: Source) -> Hashable:
        if not file.path or not is_scan(file.path):
            return file
        session = file.identity.key("session") if len(data) > 1 else ""
        if subject := apparent_identity(file).key("subject") or owners.get(file):
            return subject, session
        if len(data) == 1:
            return None
        is_single = arguments.count(file.argument) == 1
        if is_single and (not complete or len(set(regions[file.path.parent])) > 1):
            return file.path.parent, session  # the shell has spelled out a pattern
        return file.argument, session

    return bundled(files, key)


def _with_folders_subjects(files: Sequence[Source]) -> list[Source]:
    """In a folder whose files name just one subject, those that name none are that subject's."""
    subjects = grouped(
        (x.path.parent, x.identity.subject) for x in files if x.path and x.identity.subject
    )
    stated = {folder: Identity(x[0]) for folder, x in subjects.items() if len(set(x)) == 1}
    return [
        replace(x, identity=x.identity.filled(stated[x.path.parent]))
        if x.path and x.path.parent in stated and not x.is_keyed
        else x
        for x in files
    ]


def _mentioned(files: Sequence[Source], data: Sequence[Source]) -> dict[Source, str]:
    """For each file, the key of the person in `data` whom its name mentions.

    The result is empty unless each file mentions exactly one person, and everyone is mentioned.
    """
    people = {source.owner()[0]: source for source in data}
    marks = dict(zip(people, name_marks([*people.values()]), strict=True))
    mentions = {}
    for file in files:
        words = {*words_of(without_places(file.name))}
        mentions[file] = [key for key, mark in marks.items() if mark and words.issuperset(mark)]
    if {tuple(keys) for keys in mentions.values()} != {(key,) for key in people}:
        return {}
    are_numbers = all(word.isdigit() for mark in marks.values() for word in mark)
    if are_numbers and len({file.argument for file in files}) < len(people):
        raise InputError(
            f"{listing((x.name for x in files), 4)} could be numbered by area or by subject. Give "
            "each subject's apart, or name the files for what they are, as in sub-01 or V1."
        )
    return {file: key for file, [key] in mentions.items()}
