"""The one join: which mask, pRFs, conditions, events or apertures go with which brain data.

Inputs are paired by the subject, session, task and run that both state. Where they state none,
they are paired by the part in which their names differ, as `ann_betas.nii` is with `ann_mask.nii`.
Only inputs whose names say nothing at all are paired in the order given.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurocomp.data.identity import Identity, without_places
from neurocomp.data.people import code_in, words_of
from neurocomp.data.scans import is_scan
from neurocomp.data.sources import Source, bundled, find_sources
from neurocomp.errors import InputError, listing

FIELDS = ("subject", "session", "task", "run")


def join(
    data: Sequence[Source],
    partners: Sequence[Source],
    option: str,
    *,
    binding: Sequence[str] = FIELDS,
    shared: bool = True,
    what: str = "subject",
) -> list[Source | None]:
    """The partner of each source of `data`, from the values of `option`. None if it has none.

    A partner never goes with data that differs from it in a `binding` field. The other fields
    only choose among several partners: a mask that is named for one run serves the others too.
    With `shared`, a lone partner that names no subject serves all subjects. `what` is the kind
    of thing, subject or run, that needs a partner each.
    """
    if not partners:
        return [None] * len(data)
    # A field can tell the partners apart only if the data state it too.
    fields = [x for x in FIELDS if _is_stated(x, data) and _is_stated(x, partners)]
    chosen: dict[Source, Source] = {}
    groups: dict[tuple[Source, ...], list[Source]] = {}
    for source in data:
        groups.setdefault(_candidates(source, partners, fields, binding, option), []).append(source)
    for candidates, sources in groups.items():
        chosen |= _paired(sources, candidates, option, shared, what)
    if unused := [x.name for x in partners if x not in chosen.values()]:
        raise InputError(
            f"Nothing goes with {listing(unused, 4)} of {option}, as the data is that of "
            f"{listing(dict.fromkeys(x.name for x in data), 4)}. Give the data, or leave these out."
        )
    for source, partner in chosen.items():
        _require_same_number(source, partner, option)
    return [chosen[source] for source in data]


def map_sources(option: Any, data: Sequence[Source], noun: str, complete: bool) -> list[Source]:
    """The values of an option whose brain images come in sets, with one source for each set.

    A set is one person's masks of several areas, or their maps of each pRF parameter. `complete`
    says whether one file can be a whole set, as a mask can.
    """
    files = _with_folders_subjects(find_sources(option, noun, open_folders=True))
    owners = _mentioned([x for x in files if x.path and not _identity(x).subject], data)
    regions: dict[Path, set[str]] = {}
    for file in files:
        if file.path:
            regions.setdefault(file.path.parent, set()).add(file.identity.key("region"))
    arguments = [file.argument for file in files]

    def key(file: Source) -> Hashable:
        if not file.path or not is_scan(file.path):
            return file
        session = file.identity.key("session") if len(data) > 1 else ""
        if subject := _identity(file).key("subject") or owners.get(file):
            return subject, session
        if len(data) == 1:
            return None
        is_single = arguments.count(file.argument) == 1
        if is_single and (not complete or len(regions[file.path.parent]) > 1):
            return file.path.parent, session  # the shell has spelled out a pattern
        return file.argument, session

    return bundled(files, key)


def _with_folders_subjects(files: Sequence[Source]) -> list[Source]:
    """In a folder whose files name just one subject, those that name none are that subject's."""
    subjects: dict[Path | None, set[str]] = {}
    for file in files:
        if file.path and file.identity.subject:
            subjects.setdefault(file.path.parent, set()).add(file.identity.subject)
    stated = {folder: Identity(*names) for folder, names in subjects.items() if len(names) == 1}
    return [
        replace(x, identity=x.identity.filled(stated[x.path.parent]))
        if x.path and x.path.parent in stated and not x.is_keyed
        else x
        for x in files
    ]


def _mentioned(files: Sequence[Source], data: Sequence[Source]) -> dict[Source, str]:
    """For each file the person whom its name mentions, if all mention one and all are mentioned."""
    people = {source.owner()[0]: source for source in data}
    marks = dict(zip(people, _marks([*people.values()]), strict=True))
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


def _is_stated(field: str, sources: Sequence[Source]) -> bool:
    return any(_identity(source).key(field) for source in sources)


def _identity(source: Source) -> Identity:
    """A dict's key names a subject, whatever it looks like."""
    if source.is_keyed:
        return source.identity.filled(Identity(subject=source.owner()[1]))
    return source.identity


def _candidates(
    source: Source,
    partners: Sequence[Source],
    fields: Sequence[str],
    binding: Sequence[str],
    option: str,
) -> tuple[Source, ...]:
    """The partners that agree best with `source`. They are several if nothing tells them apart."""
    identity, bound = _identity(source), [field for field in fields if field in binding]
    candidates = [x for x in partners if identity.agrees(_identity(x), bound)]
    if not candidates:
        raise InputError(
            f"{listing((x.name for x in partners), 4)} of {option} does not go with {source.name}: "
            f"they differ in {' or '.join(bound)}. Give one that does."
        )
    for field in fields:
        if key := identity.key(field):
            keys = [_identity(x).key(field) for x in candidates]
            if key not in keys and "" not in keys and len(set(keys)) > 1:
                raise InputError(
                    f"Each of {listing((x.name for x in candidates), 4)} of {option} is for "
                    f"another {field} than {source.name}. Give one for it, or one for all."
                )
            best = key if key in keys else "" if "" in keys else keys[0]
            candidates = [x for x, other in zip(candidates, keys, strict=True) if other == best]
    return tuple(candidates)


def _paired(
    sources: Sequence[Source], partners: Sequence[Source], option: str, shared: bool, what: str
) -> dict[Source, Source]:
    """Pair inputs that no stated identity tells apart."""
    by_owner: dict[str, list[Source]] = {}
    for source in sources:
        by_owner.setdefault(source.owner()[0], []).append(source)
    units = [[source] for source in sources]
    if what == "subject" and len(partners) != len(sources):
        units = [*by_owner.values()]
    if len(partners) == 1 and len(units) > 1 and shared:
        if what == "subject" and len(by_owner) > 1 and _is_of_one(partners[0], units):
            raise InputError(
                f"{partners[0].name} is of one subject, and there are {len(by_owner)}. "
                f"Give {option} once for each subject."
            )
        return dict.fromkeys(sources, partners[0])
    if len(partners) != len(units):
        raise InputError(
            f"Give {option} once for each {what}, not {len(partners)} for {len(units)}: "
            f"{listing((x.name for x in partners), 4)}."
        )
    ordered = _by_names([unit[0] for unit in units], partners, option)
    return {source: x for unit, x in zip(units, ordered, strict=True) for source in unit}


def _is_of_one(partner: Source, units: Sequence[Sequence[Source]]) -> bool:
    """Whether a partner is named for one person, as `ann_mask` is among ann and bob."""
    words = {*words_of(partner.name)} if partner.path else set()
    own = _own_words([unit[0] for unit in units])
    return bool(partner.identity.subject) or sum(bool(x & words) for x in own) == 1


def _require_same_number(source: Source, partner: Source, option: str) -> None:
    """Refuse `S2_mask` for `S1_betas` or for `sub-01_betas`."""
    numbers = []
    for x, other in [(source, partner), (partner, source)]:
        if subject := _identity(x).key("subject"):
            numbers.append(subject)
        elif x.path and (code := code_in(x.name)) and code[0] not in other.name:
            numbers.append(str(int(code[1])))
    if len(set(numbers)) == 2 and all(map(str.isdigit, numbers)):
        raise InputError(
            f"{partner.name} of {option} seems to be of another subject than {source.name}. "
            "Give the right one, or name both for their subject, as in sub-01."
        )


def _by_names(sources: Sequence[Source], partners: Sequence[Source], option: str) -> list[Source]:
    """The partners in the order of `sources`, as far as the parts in which names differ give it."""
    ours, theirs = _marks(sources), _marks(partners)
    if len(set(ours)) == len(ours) and set(ours) == set(theirs):
        return [partners[theirs.index(mark)] for mark in ours]
    # Names may differ in more than their person, as `ann_2020_betas` and `bob_2021_betas` do.
    words = _own_words(partners)
    hits = [[k for k, x in enumerate(words) if x & own] for own in _own_words(sources)]
    if sorted(hits) == [[k] for k in range(len(partners))]:
        return [partners[k] for [k] in hits]
    for place, (source, mark) in enumerate(zip(sources, ours, strict=True)):
        named = [k for k, other in enumerate(theirs) if mark and mark == other] or hits[place]
        if named and place not in named:
            raise InputError(
                f"By their names {source.name} goes with {partners[named[0]].name}, and by their "
                f"order with {partners[place].name}. Name each file of {option}, and of the "
                "data, for its subject or run, as in sub-01 and run-1."
            )
    return [*partners]


def _own_words(sources: Sequence[Source]) -> list[set[str]]:
    """The words of two letters or more that each name has, and none of the others."""
    names = [{x for x in mark if x.isalpha() and len(x) > 1} for mark in _marks(sources)]
    counts = Counter(word for words in names for word in words)
    return [{word for word in words if counts[word] == 1} for words in names]


def _marks(sources: Sequence[Source]) -> list[tuple[str, ...]]:
    """The words and numbers of each name, less those that begin and end all of the names."""
    if not all(x.path or x.is_keyed for x in sources):
        return [()] * len(sources)
    names = [words_of(source.name) for source in sources]
    for end in (0, -1):
        while all(names) and len({words[end] for words in names}) == 1:
            for words in names:
                words.pop(end)
    return [tuple(dict.fromkeys(words)) for words in names]
