"""The one join: which mask, pRFs, conditions, events or apertures go with which brain data.

Inputs are paired by the subject, session, task and run that both state. Where they state none,
they are paired by the part in which their names differ, as `ann_betas.nii` is with `ann_mask.nii`.
Names that differ on both sides but do not match are refused, as their order would be a guess at
whose each file is. The order given counts only where one side's names say nothing, and for what was
shown in the runs of one person, such as the apertures `wedge.npy` and `ring.npy`.
"""

from collections import Counter
from collections.abc import Sequence

from neurocomp.errors import InputError, listing
from neurocomp.grouping import grouped
from neurocomp.labelled.identity import Identity
from neurocomp.labelled.people import code_in, words_of
from neurocomp.labelled.sources import Source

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
    """For each source of `data`, find its partner, such as the mask that goes with a scan.

    `partners` are the values of the flag `option`. If there are none, each source gets None.
    Otherwise every source must get a partner, and every partner must be used.

    A partner never goes with data that differs from it in a `binding` field. The other fields only
    choose among several partners: a mask that is named for one run serves the others too. With
    `shared`, a lone partner that names no subject serves all subjects. `what` is the kind of thing,
    subject or run, that needs a partner each.
    """
    if not partners:
        return [None] * len(data)
    # A field can tell the partners apart only if the data state it too.
    fields = [x for x in FIELDS if _is_stated(x, data) and _is_stated(x, partners)]
    chosen: dict[Source, Source] = {}
    groups = grouped((_candidates(x, partners, fields, binding, option), x) for x in data)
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


def _is_stated(field: str, sources: Sequence[Source]) -> bool:
    """Whether any of the sources states this field of its identity."""
    return any(apparent_identity(source).key(field) for source in sources)


def apparent_identity(source: Source) -> Identity:
    """A source's identity, where a dict's key counts as the subject, whatever it looks like."""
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
    identity, bound = apparent_identity(source), [field for field in fields if field in binding]
    candidates = [x for x in partners if identity.agrees(apparent_identity(x), bound)]
    if not candidates:
        raise InputError(
            f"{listing((x.name for x in partners), 4)} of {option} does not go with {source.name}: "
            f"they differ in {' or '.join(bound)}. Give one that does."
        )
    for field in fields:
        if key := identity.key(field):
            keys = [apparent_identity(x).key(field) for x in candidates]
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
    """Give each source a partner when no stated identity tells the partners apart.

    A lone partner may be shared. Otherwise there must be one for each source, or for each person.
    """
    by_owner = grouped((source.owner()[0], source) for source in sources)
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
    # What several runs of one person could share, as events can, is named for what was shown. It
    # belongs to no run in particular, whereas confounds are measured in one.
    is_of_stimuli = shared and (what == "run" or len(by_owner) == 1)
    ordered = _by_names([unit[0] for unit in units], partners, option, is_of_stimuli)
    return {source: x for unit, x in zip(units, ordered, strict=True) for source in unit}


def _is_of_one(partner: Source, units: Sequence[Sequence[Source]]) -> bool:
    """Whether a partner is named for one person, as `ann_mask` is among ann and bob."""
    words = {*words_of(partner.name)} if partner.path else set()
    unique_words = _unique_words([unit[0] for unit in units])
    return bool(partner.identity.subject) or sum(bool(x & words) for x in unique_words) == 1


def _require_same_number(source: Source, partner: Source, option: str) -> None:
    """Refuse a pair whose subjects' numbers differ, such as `S2_mask` and `sub-01_betas`."""
    numbers = []
    for x, other in [(source, partner), (partner, source)]:
        if subject := apparent_identity(x).key("subject"):
            numbers.append(subject)
        elif x.path and (code := code_in(x.name)) and code[0] not in other.name:
            numbers.append(str(int(code[1])))
    if len(set(numbers)) == 2 and all(map(str.isdigit, numbers)):
        raise InputError(
            f"{partner.name} of {option} seems to be of another subject than {source.name}. "
            "Give the right one, or name both for their subject, as in sub-01."
        )


def _by_names(
    sources: Sequence[Source], partners: Sequence[Source], option: str, is_of_stimuli: bool
) -> list[Source]:
    """Put the partners into the order of `sources`, by the parts in which their names differ.

    Where the names do not settle it, the given order is kept if one side's names are all alike or
    absent, or if the partners only describe stimuli. Even then no name may contradict the order.
    """
    source_marks, partner_marks = name_marks(sources), name_marks(partners)
    if len(set(source_marks)) == len(source_marks) and set(source_marks) == set(partner_marks):
        return [partners[partner_marks.index(mark)] for mark in source_marks]
    # Names may differ in more than their person, as `ann_2020_betas` and `bob_2021_betas` do.
    words = _unique_words(partners)
    hits = [[k for k, x in enumerate(words) if x & unique] for unique in _unique_words(sources)]
    if sorted(hits) == [[k] for k in range(len(partners))]:
        return [partners[k] for [k] in hits]
    # A number counts only where the names begin to differ, as in `S1_2020_betas` and `S1_mask`.
    starts = [[k for k, x in enumerate(partner_marks) if _begins_alike(x, y)] for y in source_marks]
    if not is_of_stimuli and sorted(starts) == [[k] for k in range(len(partners))]:
        return [partners[k] for [k] in starts]
    for place, (source, mark) in enumerate(zip(sources, source_marks, strict=True)):
        namesakes = [k for k, other in enumerate(partner_marks) if mark and mark == other]
        named = namesakes or hits[place]
        if named and place not in named:
            raise InputError(
                f"By their names {source.name} goes with {partners[named[0]].name}, and by their "
                f"order with {partners[place].name}. Name each file of {option}, and of the "
                "data, for its subject or run, as in sub-01 and run-1."
            )
    if any(source_marks) and any(partner_marks) and not is_of_stimuli:
        raise InputError(
            f"The names do not say which of {listing((x.name for x in partners), 4)} of {option} "
            f"goes with which of {listing((x.name for x in sources), 4)}, and their order is no "
            "proof. Name both for their subject or run, as in sub-01 and run-1, or in Python give "
            "both as dicts with the same keys."
        )
    return [*partners]


def _begins_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether one of two marks is the beginning of the other, and neither is empty."""
    return bool(first and second) and first[: len(second)] == second[: len(first)]


def _unique_words(sources: Sequence[Source]) -> list[set[str]]:
    """For each source, the words of two letters or more that only its name has."""
    names = [{x for x in mark if x.isalpha() and len(x) > 1} for mark in name_marks(sources)]
    counts = Counter(word for words in names for word in words)
    return [{word for word in words if counts[word] == 1} for words in names]


def name_marks(sources: Sequence[Source]) -> list[tuple[str, ...]]:
    """For each source, the words and numbers that set its name apart from the other names.

    What all names begin or end with is dropped: `ann_mask.nii` and `bob_mask.nii` give (ann,) and
    (bob,). All marks are empty if any source is an unnamed object in memory.
    """
    if not all(x.path or x.is_keyed for x in sources):
        return [()] * len(sources)
    names = [words_of(source.name) for source in sources]
    for end in (0, -1):
        while all(names) and len({words[end] for words in names}) == 1:
            for words in names:
                words.pop(end)
    return [tuple(dict.fromkeys(words)) for words in names]
