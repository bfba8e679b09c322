"""One brain RDM a subject, from RDMs that may be of several sessions, runs, regions or times."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurocomp.errors import InputError, choose, listing
from neurocomp.labelled.alignment import is_counting
from neurocomp.labelled.identity import (
    Identity,
    field_named,
    identity_of_name,
    require_one_place_and_time,
    without_entities,
    without_places,
)
from neurocomp.labelled.people import refuse_group_files, refuse_mean, require_people, telling_names
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import Source
from neurocomp.stats.pairs import is_constant, mean_of_present
from neurocomp.storage.cache import digest

# The choices of --brain-axis, with the field of `Identity` that each stands for.
AXES = {"subjects": "subject", "sessions": "session", "regions": "region", "times": "time"}
# In the name of a stack of RDMs, these words suggest that it is no stack of subjects.
_OTHER_AXES = re.compile(
    r"(?<![a-z])(time(s|points?|courses?)?|meg|eeg|rois|regions|sessions|runs)(?![a-z])", re.I
)


def one_per_subject(
    files: Mapping[str, RDMs], sources: Sequence[Source] = (), axis: str | None = None
) -> RDMs:
    """Stack the aligned RDMs of all files into one RDM a subject, averaging sessions and runs.

    `sources` says where each of `files` came from. `axis`, a key of AXES, says what the RDMs of one
    file are, where the file itself does not. Anything that would count a person twice is refused,
    and so is a mixture of regions or times.
    """
    field = axis and AXES[choose("brain axis", axis, AXES)]
    sources = sources or [Source(None, name) for name in files]
    names = {name for rdms in files.values() for name in rdms.names}
    stated = [_stated(rdms, names_differ=len(names) > 1) for rdms in files.values()]
    everything = [
        x.filled(source.identity)
        for source, rows in zip(sources, stated, strict=True)
        for x, _ in rows
    ]
    advice = "Give one at a time, as in --brain FILE:{}"
    require_one_place_and_time(everything, advice)

    keys, titles, identities, unstated = [], dict[str, str](), [], list[str]()
    for source, rdms, rows in zip(sources, files.values(), stated, strict=True):
        if field is None and _could_be_either(source, rdms, rows, sources):
            raise InputError(
                f"{source.name} does not say whether its RDMs are of subjects, sessions, regions "
                f"or times. Say which by --brain-axis, as in --brain-axis subjects."
            )
        for key, title, identity in _owners(source, rows, field or "subject", len(sources) == 1):
            keys.append(key)
            titles.setdefault(key, title)
            identities.append(identity)
            if not identity.subject and not source.is_keyed:
                unstated.append(key)
    require_one_place_and_time(identities, advice)
    if field != "subject":
        refuse_group_files(sources)
        require_people(unstated, "If they are all subjects, say so by --brain-axis subjects.")
    visits = Counter(
        (k, x.key("session"), x.key("run")) for k, x in zip(keys, identities, strict=True)
    )
    if twice := dict.fromkeys(titles[key] for (key, *_), count in visits.items() if count > 1):
        raise InputError(
            f"Several brain RDMs are named {listing(twice)}. Give each subject one, or mark "
            "sessions by a descriptor, or by a name such as sub-01_ses-1 or 'IT | BE | Session: 1'."
        )

    stacked = np.concatenate([rdms.values for rdms in files.values()])
    values = np.array([mean_of_present(stacked[np.equal(keys, key)]) for key in titles])
    subjects = tuple(distinct(telling_names(titles)))
    if constant := [subjects[k] for k in np.flatnonzero(is_constant(values))]:
        raise InputError(f"The brain RDM of {listing(constant)} is constant: it holds no data.")
    _refuse_copies(files)
    refuse_mean(values, subjects)
    distances = " or ".join(dict.fromkeys(x.distance for x in files.values() if x.distance))
    first = next(iter(files.values()))
    return replace(first, values=values, names=subjects, distance=distances or None, descriptors={})


def distinct(names: Sequence[str]) -> list[str]:
    """Make names distinct by numbering those that repeat, as in `ann (1)` and `ann (2)`."""
    total, numbered = Counter(names), zip(names, occurrence_numbers(names), strict=True)
    return [f"{name} ({k})" if total[name] > 1 else name for name, k in numbered]


def occurrence_numbers(items: Iterable[Hashable]) -> list[int]:
    """Number the occurrences of each item from 1, so that a, b, a gives 1, 1, 2."""
    seen, numbers = Counter[Hashable](), []
    for item in items:
        seen[item] += 1
        numbers.append(seen[item])
    return numbers


def _stated(rdms: RDMs, names_differ: bool) -> list[tuple[Identity, str]]:
    """For each RDM, the identity that its descriptors and name state, and the rest of its name.

    The rest, such as the initials `BE`, may name a subject. It is empty if it says nothing.
    `names_differ` says whether the RDMs of all files together have more than one name.
    """
    identities, others = map(list, zip(*map(_parse_name, rdms.names), strict=True))
    is_bare = not any("|" in name for name in rdms.names)
    n_places = sum(not without_places(other).strip(" ._-") for other in others)
    if is_bare and all(others) and 2 * n_places > len(others):
        identities = [replace(x, region=y) for x, y in zip(identities, others, strict=True)]
        others = [""] * len(rdms)
    elif all(re.fullmatch(r"-?\d*\.?\d+", x) for x in others) and not all(map(str.isdigit, others)):
        identities = [replace(x, time=y) for x, y in zip(identities, others, strict=True)]
        others = [""] * len(rdms)
    elif is_counting([*dict.fromkeys(others)]) or (is_bare and not names_differ):
        others = [""] * len(rdms)
    known = {field: x for field, x in rdms.descriptors.items() if field_named(field)}
    return [
        (Identity(**{field: x[k] for field, x in known.items()}).filled(identity), other)
        for k, (identity, other) in enumerate(zip(identities, others, strict=True))
    ]


def _parse_name(name: str) -> tuple[Identity, str]:
    """Split a name like the MATLAB toolbox's `hIT | BE | Session: 1` into identity and rest."""
    identity, others = Identity(), []
    for part in filter(None, map(str.strip, name.split("|"))):
        word, _, value = re.sub(r"[:\s]+", " ", part).partition(" ")
        stated = identity_of_name(part)
        if value and (field := field_named(word)):
            identity = identity.filled(Identity(**{field: part}))
        elif stated.subject or stated.time:
            identity = identity.filled(stated)
        elif rest := without_entities(part):
            identity = identity.filled(Identity(session=stated.session, run=stated.run))
            others.append(rest)
        else:
            identity = identity.filled(stated)
    other = others.pop() if others and not identity.subject else ""
    return identity.filled(Identity(region=" | ".join(others))), other


def _places(rows: Sequence[tuple[Identity, str]]) -> list[int]:
    """Number the RDMs that have the same identity 1, 2, 3 and so on. A unique one gets 1."""
    return occurrence_numbers(identity for identity, _ in rows)


def _could_be_either(
    source: Source, rdms: RDMs, rows: Sequence[tuple[Identity, str]], sources: Sequence[Source]
) -> bool:
    """Whether it would be a guess to take the RDMs of one source for subjects.

    `rows` is what `_stated` gives for these RDMs, and `sources` holds all sources.
    """
    if all(identity.subject for identity, _ in rows):
        return False
    is_named = all(other for _, other in rows)
    if max(_places(rows)) == 1:  # one variable among those of a file could be any kind of thing
        is_part = sum(x.path == source.path for x in sources) > 1 and source.part is not None
        is_numbered = re.fullmatch(r"[sp]{0,2}_?\d+", source.part or "", re.IGNORECASE)
        is_person = is_named or is_numbered or source.is_keyed or source.identity.subject
        return is_part and not is_person
    if source.identity.subject:
        return True
    has_hint = _OTHER_AXES.search(source.title) or rdms.descriptors.keys() - {*vars(Identity())}
    is_of_visits = all(x.identity.session or x.identity.run for x in sources)
    is_one_group = len({x.owner()[0] for x in sources}) == 1 and is_of_visits
    return not is_named and bool(has_hint or (len(sources) > 1 and not is_one_group))


def _owners(
    source: Source, rows: Sequence[tuple[Identity, str]], field: str, is_alone: bool
) -> list[tuple[str, str, Identity]]:
    """For each RDM of a source: a key for its subject, the subject's name, and its identity.

    `rows` is what `_stated` gives. RDMs that nothing else tells apart are taken to differ in
    `field`, such as the session. `is_alone` says whether this is the only source.
    """
    places, (file_key, file_name) = _places(rows), source.owner()
    owners = []
    for (stated, other), place in zip(rows, places, strict=True):
        if source.is_keyed and max(places) == 1 and len({x.subject for x, _ in rows}) == 1:
            key, name = file_key, file_name
        elif stated.subject:
            if len({x.key("subject") for x, _ in rows}) == 1:
                source.stating(stated, None)  # refuses a file that is named for someone else
            key, name = stated.key("subject"), stated.subject
        elif max(places) > 1 and field != "subject":
            numbered = f"{getattr(stated, field)} {other or place}".strip()
            stated = replace(stated, **{field: numbered})
            key, name = file_key, file_name
        elif other and (max(places) > 1 or not source.identity.subject):
            key, name = Identity(subject=other).key("subject"), other
        elif max(places) > 1:
            key, name = f"{file_key} {place}", str(place) if is_alone else f"{file_name} {place}"
        else:
            key, name = file_key, "1" if is_alone and not source.identity.subject else file_name
        identity = stated.filled(source.identity)
        if stated.session and source.identity.session:
            identity = replace(identity, session=f"{source.identity.session} {stated.session}")
        owners.append((key, " | ".join(filter(None, [stated.region, name])), identity))
    return owners


def _refuse_copies(files: Mapping[str, RDMs]) -> None:
    """Refuse identical RDMs. Real ones never agree to the last digit, so one was given twice."""
    copies: dict[str, list[str]] = {}
    for file, rdms in files.items():
        for name, values in zip(rdms.names, rdms.values, strict=True):
            title = f"{file} ({name})" if len(rdms) > 1 else file
            copies.setdefault(digest(values.astype(np.float32)), []).append(title)
    if len(files) == 1 and len(copies) == 1:  # a simulation without noise
        return
    if same := next((titles for titles in copies.values() if len(titles) > 1), None):
        raise InputError(
            f"The brain RDMs of {listing(same, 4)} are identical, so one measurement would count "
            "twice. Give it once."
        )
