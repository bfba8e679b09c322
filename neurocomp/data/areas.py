"""The thesis's six visual areas, and the names that their parts go by."""

import re
from collections.abc import Sequence

import numpy as np

from neurocomp.errors import choose

_PARTS = {
    "V1": "v1[dv]?",
    "V2": "v2[dv]?",
    "V3": "v3[dv]?",
    "hV4": "h?v4",
    "LO12": "lo(1|2|12)|latocc",
    "V3AB": "v3(a|b|ab)",
}
AREAS = tuple(_PARTS)
_HEMISPHERE = r"^([lr]h|[lr](?=[\W_])|left|right)|([lr]h|(?<=[\W_])[lr]|left|right)$"
_NO_AREA = {"", "0", "0.0", "na", "n/a", "nan", "none", "other", "unknown"}


def area_of(label: str) -> str:
    """The thesis's area that `label` is part of, such as V1 for `lh.V1d`; else the label."""
    key = re.sub(r"[\W_]", "", _part_of(label).casefold())
    return next((area for area, parts in _PARTS.items() if re.fullmatch(parts, key)), label)


def _part_of(label: str) -> str:
    """A label less its hemisphere."""
    return re.sub(_HEMISPHERE, "", label, flags=re.IGNORECASE).strip(" ._-")


def areas_in(labels: Sequence[str]) -> list[str]:
    """The areas that voxels with these labels lie in, the thesis's first."""
    found: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if label.casefold() not in _NO_AREA:
            found.setdefault(area_of(label).casefold(), area_of(label))
    return sorted(found.values(), key=lambda area: (*AREAS, area).index(area))


def choose_area(name: str, labels: Sequence[str], what: str, hint: str = "") -> str:
    """The area, or the part of one, that a user means by `name`."""
    named = [label for label in dict.fromkeys(labels) if label.casefold() not in _NO_AREA]
    known = [*areas_in(labels), *(_part_of(x) for x in named if area_of(x) in AREAS), *named]
    same = {"v4": "hV4", "v3a/b": "V3AB", "lo1/2": "LO12"}.get(name.casefold(), name)
    return choose(what, same if same in known else name, dict.fromkeys(known), hint)


def voxels_in(area: str, labels: Sequence[str]) -> np.ndarray:
    """A mask (voxels,)."""
    names = {x: map(str.casefold, (x, _part_of(x), area_of(x))) for x in set(labels)}
    inside = {label: area.casefold() in own for label, own in names.items()}
    return np.array([inside[label] for label in labels], dtype=bool)
