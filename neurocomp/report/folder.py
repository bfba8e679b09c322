"""Write a result to a folder: its tables, figures, record and report."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from neurocomp.errors import InputError
from neurocomp.report import html
from neurocomp.report.output import to_json, write_csv
from neurocomp.workflows.result import RECORD_FILE, load_result

JSON_FILE, REPORT_FILE = "result.json", "report.html"
FILES = (JSON_FILE, REPORT_FILE, RECORD_FILE)


def write_folder(result: Any, folder: Path) -> None:
    """All files are made aside and then moved in, so a failure leaves an earlier result whole.

    result.json goes first and comes last, and so marks a finished result.
    """
    shutil.rmtree(stage := folder / ".partial-neurocomp", ignore_errors=True)  # left by a kill
    stage.mkdir(parents=True)
    try:
        _write(result, stage)
        made = [x.relative_to(stage) for x in stage.rglob("*") if x.is_file()]
        for old in _outdated(folder, result):
            (folder / old).unlink(missing_ok=True)
        for name in sorted(made, key=Path(JSON_FILE).__eq__):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _outdated(folder: Path, result: Any) -> list[str]:
    """The files that would pass for the new result's, should it lack them."""
    names = [JSON_FILE, *(name for name in result.view.files if "/" in name)]
    with suppress(InputError):  # what is no result of ours is left alone
        if type(load_result(folder)) is type(result):
            names += [name for name in result.view.files if name.endswith((".png", ".pdf", ".csv"))]
        names += FILES
    return names


def _write(result: Any, out: Path) -> None:
    view = result.view
    for name, columns, rows in view.tables(result):
        write_csv(out / f"{name}.csv", columns, rows)
    view.extras(result, out)
    pictures = {}
    for name, figure in view.figures(result).items():
        figure.save(out / name)
        pictures[name] = (out / f"{name}.png").read_bytes()
    if view.methods:
        result.save(out / RECORD_FILE)
        (out / REPORT_FILE).write_text(html.page(result, pictures), encoding="utf-8")
    (out / JSON_FILE).write_text(to_json(result) + "\n", encoding="utf-8")
