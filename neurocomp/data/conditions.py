"""The image, and the run, of each row or volume of a set of responses."""

import os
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


def load_conditions(source: Any) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """From a table with the columns `image` and, if known, `run`; or from a list of images."""
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not hasattr(source, "to_csv"):
        return as_text(source), None
    with about(source if is_file else "conditions"):
        text = read_text(split_name(source)[0]) if is_file else frame_as_text(source)
        heading, *lines = [line.strip(' \t",;') for line in text.strip().splitlines() or [""]]
        if heading_key(heading) in ("image", *SPELLINGS["image"]):  # one column, so no separator
            return tuple(filter(None, lines)), None
        table = columns_of_text(text, SPELLINGS, ["image"])
    return table.text("image"), table.text("run") if "run" in table else None
