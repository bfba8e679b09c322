"""A result as HTML: tables for Jupyter, and a report that opens offline. All text is escaped."""

import base64
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from neurocomp.report.blocks import Block
from neurocomp.report.references import references
from neurocomp.version import __version__


def fragment(blocks: list[Block]) -> str:
    """The blocks as HTML, without a page around them."""
    return _templates().get_template("blocks.html").render(blocks=blocks)


def page(result: Any, pictures: Mapping[str, bytes]) -> str:
    """The result's report, with these PNG figures."""
    version = result.provenance["versions"]["neurocomp"]
    methods = " ".join([result.methods(), *getattr(result, "caveats", ())])
    is_simulated = getattr(result, "simulated", False)
    template = _templates().get_template("page.html")
    return template.render(
        title=f"{result.HEADING} (SIMULATED data)" if is_simulated else result.HEADING,
        version=__version__,
        blocks=result.show(),
        explorer=result.explorer(),
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        methods=f"{methods} The analysis used neurocomp {version}.",
        references=references(methods),
        provenance=json.dumps(result.provenance, indent=1, ensure_ascii=False),
    )


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    templates.filters["text"] = _text
    return templates


def _text(text: str) -> Markup:
    """Escaped, with its line breaks. Jupyter would set the text between two bare $ as TeX."""
    return escape(text.strip()).replace("$", Markup("<span>$</span>")).replace("\n", Markup("<br>"))
