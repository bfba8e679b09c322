"""The image, and the run, of each row or volume of a set of responses."""

import os
from dataclasses import dataclass, field
from typing import Any

from neurocomp.data.arrays import split_name
from neurocomp.data.columns import columns_of_text, frame_as_text, heading_key
from neurocomp.data.hdf5 import as_text
from neurocomp.data.tables import read_text
from neurocomp.errors import about

SPELLINGS = {
    "image": (
        *("images", "stimulus", "stimuli", "stimfile", "filename"),
        *("imageid", "imagename", "imagenames", "img", "stim"),
        *("condition", "conditions", "trialtype", "labels"),
    ),
    "run": ("runs", "session", "chunks"),
}


@dataclass(frozen=True)
class Conditions:
    """What is known of each row or volume of a set of responses, in their order."""

    images: tuple[str, ...]
    runs: tuple[str, ...] | None = None
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Responses`


def load_conditions(source: Any) -> Conditions:
    """From a table with the columns `image` and, if known, `run`; or from a list of images."""
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not hasattr(source, "to_csv"):
        return Conditions(as_text(source))
    with about(source if is_file else "conditions"):
        text = read_text(split_name(source)[0]) if is_file else frame_as_text(source)
        heading, *lines = [line.strip(' \t",;') for line in text.strip().splitlines() or [""]]
        if heading_key(heading) in ("image", *SPELLINGS["image"]):  # one column, so no separator
            return Conditions(tuple(filter(None, lines)))
        table = columns_of_text(text, SPELLINGS, ["image"])
    return Conditions(table.text("image"), table.text("run") if "run" in table else None)
