"""A result as HTML: tables for Jupyter, and a report that opens offline. All text is escaped."""

import base64
import json
from collections.abc import Iterator, Mapping
from html import escape
from importlib.resources import files
from typing import Any

from rich.console import Group
from rich.padding import Padding
from rich.table import Table

from neurocomp.report.references import references
from neurocomp.version import __version__


def fragment(shown: Any) -> str:
    """What a view shows in the terminal."""
    return "\n".join(_elements(shown))


def page(result: Any, pictures: Mapping[str, bytes]) -> str:
    """The report, with these PNG figures."""
    view = result.view
    figures = "".join(
        f'<figure><img alt="Figure: {name}" src="data:image/png;base64,{data}"></figure>'
        for name, png in pictures.items()
        for data in [base64.b64encode(png).decode()]
    )
    methods = " ".join([view.methods(result), *getattr(result, "caveats", ())])
    methods += f" The analysis used neurocomp {result.provenance['versions']['neurocomp']}."
    cited = "".join(f"<li>{escape(text)}</li>" for text in references(methods))
    provenance = escape(json.dumps(result.provenance, indent=1, ensure_ascii=False))
    sections = {
        "Results": fragment(view.show(result)),
        "Explore": view.explorer(result),
        "Figures": figures,
        "Methods": f'<p id="methods">{escape(methods)}</p><ul>{cited}</ul>',
        "Provenance": f"<details><summary>Show</summary><pre>{provenance}</pre></details>",
    }
    style = (files(__package__) / "report.css").read_text("utf-8")
    title = view.title + " (SIMULATED data)" * getattr(result, "simulated", False)
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta name="generator" content="neurocomp {__version__}">\n'
        f"<style>{style}</style>\n<h1>{title}</h1>\n"
        + "".join(f"<h2>{name}</h2>\n{body}\n" for name, body in sections.items() if body)
        + "</html>\n"
    )


def _elements(x: Any) -> Iterator[str]:
    if isinstance(x, Group):
        for part in x.renderables:
            yield from _elements(part)
    elif isinstance(x, Padding):
        yield from _elements(x.renderable)
    elif isinstance(x, Table) and not x.show_header:  # notes
        yield f"<ul>{''.join(f'<li>{_text(line)}</li>' for line in x.columns[-1].cells)}</ul>"
    elif isinstance(x, Table):
        head = _row("th", x, [column.header for column in x.columns])
        rows = zip(*(column.cells for column in x.columns), strict=True)
        body = "".join(_row("td", x, row) for row in rows)
        yield f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    elif text := _text(x):
        yield f"<p><b>{text}</b></p>" if "bold" in getattr(x, "style", "") else f"<p>{text}</p>"


def _row(tag: str, table: Table, cells: Any) -> str:
    pairs = zip(table.columns, cells, strict=True)
    return "<tr>{}</tr>".format(
        "".join(f'<{tag} style="text-align:{c.justify}">{_text(x)}</{tag}>' for c, x in pairs)
    )


def _text(x: Any) -> str:
    """Jupyter would set the text between two bare dollar signs as TeX."""
    return escape(str(x).strip()).replace("$", "<span>$</span>").replace("\n", "<br>")
