"""RDMs that come with descriptors: rsatoolbox's, or vectors that lie beside an array in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError
from neurocomp.formats.arrays.hdf5 import as_text
from neurocomp.labelled.alignment import is_counting
from neurocomp.labelled.identity import field_named
from neurocomp.labelled.images import counting_labels, natural_key
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.subjects import occurrence_numbers

_Texts = dict[str, tuple[str, ...]]
_PREFIXES = {"subject": "subject ", "session": "Session: ", "run": "Run: ", "time": "Time: "}


def from_rsatoolbox(fields: Mapping[str, Any]) -> RDMs:
    """Build RDMs from the content of an rsatoolbox file, or from `to_dict` of its RDMs object."""
    values = np.array(fields["dissimilarities"], dtype=np.float64, ndmin=2)
    shared = {
        key.casefold(): as_text([value]) * len(values)
        for key, value in (fields.get("descriptors") or {}).items()
        if np.isscalar(value)
    }
    measure = fields.get("dissimilarity_measure")
    labels, was_sorted = _image_order(_texts(fields["pattern_descriptors"]))
    rdms = RDMs(values, counting_labels(len(values)), labels, was_sorted=was_sorted)
    rdms = replace(rdms, distance=measure if isinstance(measure, str) else None)
    return described(rdms, shared | _texts(fields["rdm_descriptors"]))


def described(rdms: RDMs, descriptors: _Texts) -> RDMs:
    """Attach descriptors, which have a value for each RDM, and rename the RDMs after them.

    The names have the MATLAB toolbox's form, `IT | subject 3 | Session: 1`, so that FILE:NAME can
    pick RDMs by any part.
    """
    known: _Texts = {}
    for key, values in descriptors.items():
        if field := field_named(key):
            prefix = _PREFIXES.get(field, "")
            known.setdefault(
                field, tuple(x if x.lower().startswith("sub") else prefix + x for x in values)
            )
    name = descriptors.get("name") or descriptors.get("layer") or ()
    if not name and not is_counting(rdms.names):
        name = rdms.names

    def joined(*columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(" | ".join(x[k] for x in columns if x) for k in range(len(rdms)))

    region, subject = known.get("region", ()), known.get("subject", ())
    when = [known.get(field, ()) for field in ("session", "task", "run", "time")]
    names = joined(region, subject, *when)
    if not subject:
        names = joined(region, name or [*map(str, occurrence_numbers(names))], *when)
    elif len(set(names)) < len(names):
        names = joined(region, name, subject, *when)
    others = {
        key: values
        for key, values in descriptors.items()
        if not field_named(key) and key not in ("index", "name") and len(set(values)) > 1
    }
    return replace(rdms, names=names, descriptors=known | others)


def _image_order(descriptors: _Texts) -> tuple[tuple[str, ...] | None, bool]:
    """The images' labels, if a descriptor gives each its own, and whether they seem to be sorted.

    rsatoolbox's `sort_by` numbers the images anew, so all that shows of it is a descriptor that
    is in alphabetical order, or one that counts the images and is out of order.
    """
    index = descriptors.pop("index", ())
    distinct = {key: x for key, x in descriptors.items() if len(set(x)) == len(x)}
    if distinct:
        labels = min(
            distinct.values(),
            key=lambda x: (x != distinct.get("image") or is_counting(x), all(map(str.isdigit, x))),
        )
        counters = [
            x for x in [index, *distinct.values()] if is_counting(sorted(x, key=natural_key))
        ]
        is_alphabetical = [*labels] == sorted(labels) != sorted(labels, key=natural_key)
        return labels, is_alphabetical or not all(map(is_counting, counters))
    if list(index) != sorted(index, key=natural_key):
        raise InputError(
            "Its images were reordered (`index` is out of order), and nothing says which order "
            "holds. Add a pattern descriptor `image` with their names."
        )
    varying = [[*x] for x in descriptors.values() if len(set(x)) > 1]
    return None, any(x in (sorted(x), sorted(x, key=natural_key)) for x in varying)


def _texts(group: Mapping[str, Any]) -> _Texts:
    """Turn a group of rsatoolbox's descriptors into tuples of text, under lower-case keys."""

    def entries(value: Any) -> Any:  # rsatoolbox stores a ragged list as a group keyed 0, 1, ...
        return [value[str(k)] for k in range(len(value))] if isinstance(value, dict) else value

    return {key.casefold(): as_text(entries(value)) for key, value in group.items()}
