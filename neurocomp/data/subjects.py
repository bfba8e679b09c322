"""One brain RDM a subject, from RDMs that may be of several sessions, runs, regions or times."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurocomp.data.alignment import is_counting
from neurocomp.data.cache import digest
from neurocomp.data.identity import (
    Identity,
    field_named,
    identity_of_name,
    require_one_place_and_time,
    without_entities,
    without_places,
)
from neurocomp.data.people import refuse_group_files, refuse_mean, require_people, telling_names
from neurocomp.data.rdms import RDMs
from neurocomp.data.sources import Source
from neurocomp.errors import InputError, choose, listing
from neurocomp.stats.pairs import is_constant, mean_of_present

AXES = {"subjects": "subject", "sessions": "session", "regions": "region", "times": "time"}
# In the name of a stack of RDMs, these words suggest that it is no stack of subjects.
_OTHER_AXES = re.compile(
    r"(?<![a-z])(time(s|points?|courses?)?|meg|eeg|rois|regions|sessions|runs)(?![a-z])", re.I
)


def one_per_subject(
    files: Mapping[str, RDMs], sources: Sequence[Source] = (), axis: str | None = None
) -> RDMs:
    """Stack aligned RDMs and average each subject's sessions. Refuse what would count twice.

    `sources` says where each of `files` came from. `axis`, a key of AXES, says what the RDMs of
    one file are, where the file itself does not.
    """
    field = axis and AXES[choose("brain axis", axis, AXES)]
    sources = sources or [Source(None, name) for name in files]
    names = {name for rdms in files.values() for name in rdms.names}
    rows = [_stated(rdms, names_differ=len(names) > 1) for rdms in files.values()]
    everything = [
        x.filled(s.identity) for s, file in zip(sources, rows, strict=True) for x, _ in file
    ]
    advice = "Give one at a time, as in --brain FILE:{}"
    require_one_place_and_time(everything, advice)

    keys, titles, identities, unstated = [], dict[str, str](), [], list[str]()
    for source, rdms, file in zip(sources, files.values(), rows, strict=True):
        if field is None and _could_be_either(source, rdms, file, sources):
            raise InputError(
                f"{source.name} does not say whether its RDMs are of subjects, sessions, regions "
                f"or times. Say which by --brain-axis, as in --brain-axis subjects."
            )
        for key, title, identity in _owners(source, file, field or "subject", len(sources) == 1):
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
    """Number the names that occur more than once."""
    total, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if total[name] > 1 else name)
    return numbered


def _stated(rdms: RDMs, names_differ: bool) -> list[tuple[Identity, str]]:
    """What each RDM's descriptors and name state, and any other name that it has, such as `BE`."""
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
    """A name in the MATLAB toolbox's form, `hIT | BE | Session: 1`, or any part of that."""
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


def _places(file: Sequence[tuple[Identity, str]]) -> list[int]:
    """Each RDM's place, from 1, on the axis that is left beside session, run, region and time."""
    seen, places = Counter[Identity](), []
    for identity, _ in file:
        seen[identity] += 1
        places.append(seen[identity])
    return places


def _could_be_either(
    source: Source, rdms: RDMs, file: Sequence[tuple[Identity, str]], sources: Sequence[Source]
) -> bool:
    """Whether it would be a guess to take the RDMs of one source for subjects."""
    if all(identity.subject for identity, _ in file):
        return False
    is_named = all(other for _, other in file)
    if max(_places(file)) == 1:  # one variable among those of a file could be any kind of thing
        is_part = sum(x.path == source.path for x in sources) > 1 and source.part is not None
        is_numbered = re.fullmatch(r"[sp]{0,2}_?\d+", source.part or "", re.IGNORECASE)
        return is_part and not (
            is_named or is_numbered or source.is_keyed or source.identity.subject
        )
    if source.identity.subject:
        return True
    has_hint = _OTHER_AXES.search(source.title) or rdms.descriptors.keys() - {*vars(Identity())}
    is_of_visits = all(x.identity.session or x.identity.run for x in sources)
    is_one_group = len({x.owner()[0] for x in sources}) == 1 and is_of_visits
    return not is_named and bool(has_hint or (len(sources) > 1 and not is_one_group))


def _owners(
    source: Source, file: Sequence[tuple[Identity, str]], field: str, is_alone: bool
) -> list[tuple[str, str, Identity]]:
    """For each RDM, a key and a name of its subject, and its whole identity.

    `field` is what the RDMs are that nothing else tells apart.
    """
    places, (file_key, file_name) = _places(file), source.owner()
    owners = []
    for (stated, other), place in zip(file, places, strict=True):
        if source.is_keyed and max(places) == 1 and len({x.subject for x, _ in file}) == 1:
            key, name = file_key, file_name
        elif stated.subject:
            if len({x.key("subject") for x, _ in file}) == 1:
                source.stating(stated, None)  # refuses a file that is named for someone else
            key, name = stated.key("subject"), stated.subject
        elif max(places) > 1 and field != "subject":
            stated = replace(
                stated, **{field: f"{getattr(stated, field)} {other or place}".strip()}
            )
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
    """Real RDMs never agree to the last digit, so two that do are one measurement given twice."""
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
