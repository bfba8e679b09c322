"""The thesis's six visual areas, and the names that their parts go by."""

import re
from collections.abc import Sequence

import numpy as np

from neurocomp.errors import choose

# For each area, a pattern that matches its name and the names of its parts, in lower case.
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
    """The thesis's area that a label lies in, such as V1 for `lh.V1d`. Other labels are kept."""
    key = re.sub(r"[\W_]", "", _without_hemisphere(label).casefold())
    return next((area for area, parts in _PARTS.items() if re.fullmatch(parts, key)), label)


def _without_hemisphere(label: str) -> str:
    """The label without its hemisphere: `lh.V1d` gives `V1d`."""
    return re.sub(_HEMISPHERE, "", label, flags=re.IGNORECASE).strip(" ._-")


def areas_in(labels: Sequence[str]) -> list[str]:
    """The distinct areas among the voxels' labels, with the thesis's areas first."""
    areas: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if label.casefold() not in _NO_AREA:
            areas.setdefault(area_of(label).casefold(), area_of(label))
    return sorted(areas.values(), key=lambda area: (*AREAS, area).index(area))


def choose_area(name: str, labels: Sequence[str], what: str, hint: str = "") -> str:
    """The area, or part of one, that a user means by `name`, spelled as `voxels_in` takes it.

    `labels` holds each voxel's label. An unknown name is refused, in a message that calls it a
    `what` and ends with `hint`.
    """
    named = [label for label in dict.fromkeys(labels) if label.casefold() not in _NO_AREA]
    known = [
        *areas_in(labels),
        *(_without_hemisphere(x) for x in named if area_of(x) in AREAS),
        *named,
    ]
    canonical = {"v4": "hV4", "v3a/b": "V3AB", "lo1/2": "LO12"}.get(name.casefold(), name)
    return choose(what, canonical if canonical in known else name, dict.fromkeys(known), hint)


def voxels_in(area: str, labels: Sequence[str]) -> np.ndarray:
    """A boolean mask (voxels,) of the voxels whose label is `area` or a part of it."""
    names = {x: map(str.casefold, (x, _without_hemisphere(x), area_of(x))) for x in set(labels)}
    inside = {label: area.casefold() in aliases for label, aliases in names.items()}
    return np.array([inside[label] for label in labels], dtype=bool)
