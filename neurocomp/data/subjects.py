"""One RDM a subject, from RDMs named as the MATLAB toolbox names them: `hIT | BE | Session: 1`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neurocomp.data.rdms import RDMs
from neurocomp.errors import InputError, listing

_SESSION = re.compile(r"(^|\|)\s*(session|run)\b[^|]*", re.IGNORECASE)


def one_per_subject(files: Mapping[str, RDMs]) -> RDMs:
    """Stack aligned files and average each subject's sessions. Refuse what would count twice."""
    names = _names(files)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Several brain RDMs are named {listing(twice)}. Give each subject one, "
            "or mark sessions by a descriptor or by a name such as 'IT | BE | Session: 1'."
        )
    owners = [_SESSION.sub("", name).strip(" |") for name in names]
    if len(regions := _regions(owners)) > 1:
        raise InputError(
            f"The brain data mixes {listing(regions)}. Pick one, as in --brain FILE:{regions[0]}"
        )
    stacked = np.concatenate([rdms.values for rdms in files.values()])
    subjects = tuple(dict.fromkeys(owners))
    values = np.array([stacked[np.equal(owners, subject)].mean(axis=0) for subject in subjects])
    if constant := [subjects[k] for k in np.flatnonzero(np.ptp(values, axis=1) == 0)]:
        raise InputError(f"The brain RDM of {listing(constant)} is constant: it holds no data.")
    return replace(next(iter(files.values())), values=values, names=subjects)


def _names(files: Mapping[str, RDMs]) -> list[str]:
    """Each RDM's name. One that names no subject, such as a row number, gets its file's."""
    shared = len({name for rdms in files.values() for name in rdms.names}) == 1
    names = []
    for file, rdms in files.items():
        for k, name in enumerate(rdms.names, 1):
            if shared and "|" not in name and not name.lower().startswith("sub"):
                name = str(k)
            *region, who = _SESSION.sub("", name).strip(" |").split(" | ")
            if not who or (who.isdigit() and len(files) > 1):
                session = match[0].strip(" |") if (match := _SESSION.search(name)) else ""
                who = f"{file} {who}".strip() if len(rdms) > 1 else file
                name = " | ".join(filter(None, [*region, who, session]))
            names.append(name)
    return names


def _regions(owners: list[str]) -> list[str]:
    """The values of the first field that differs, where a later one names the subject."""
    fields = [[field.strip() for field in owner.split("|")] for owner in owners]
    varying = [list(dict.fromkeys(values)) for values in zip(*fields, strict=False)]
    return next((values for values in varying[:-1] if len(values) > 1), [])
