"""Choose layers by patterns of their names, such as `layer4.*`."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from neurocomp.errors import InputError, listing


def matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Select the names that fit any pattern, in which `*` stops at a dot and `**` does not.

    A pattern that fits no name is an error.
    """
    matched: set[str] = set()
    for pattern in patterns:
        wildcards = {r"\*\*": ".*", r"\*": "[^.]*", r"\?": "[^.]"}
        regex = re.escape(pattern)
        for wildcard, meaning in wildcards.items():
            regex = regex.replace(wildcard, meaning)
        if not (matches := {name for name in names if re.fullmatch(regex, name)}):
            near = get_close_matches(pattern, names, n=4)
            shallow = sorted(names, key=lambda name: name.count("."))
            raise InputError(
                f"No layer matches {pattern!r}. "
                + (f"Did you mean {' or '.join(near)}?" if near else f"It has: {listing(shallow)}.")
                + " `neurocomp layers` lists them, and --model 'NAME layers=PATTERN' chooses them "
                "for one model."
            )
        matched |= matches
    return [name for name in names if name in matched]
