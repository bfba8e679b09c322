"""The works that a methods paragraph cites."""

import re
import tomllib
from importlib.resources import files

from neurocomp.datasets import catalogue


def references(text: str) -> list[str]:
    """Of each citation in the text, and of each entry of the catalogue that it names."""
    works = tomllib.loads((files(__package__) / "references.toml").read_text("utf-8"))
    cited = {full for short, full in works.items() if short in text}
    words = set(re.findall(r"\w+", text))
    for kind in (
        *(catalogue.datasets, catalogue.recordings, catalogue.choices, catalogue.crops),
        *(catalogue.checkpoints, catalogue.trained, catalogue.salience_models),
    ):
        cited |= {entry.citation for name, entry in kind().items() if name in words}
    return sorted(cited)
