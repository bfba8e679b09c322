"""Write a result's files: its tables, figures, record and report."""

from pathlib import Path

from neurocomp.data.result_folder import JSON_FILE, RECORD_FILE, REPORT_FILE
from neurocomp.report import html, views  # noqa: F401
from neurocomp.report.output import to_json, write_csv
from neurocomp.workflows.result import Result


def write_files(result: Result, stage: Path) -> None:
    """Write them to the stage of a `ResultFolder`, beside those that the workflow streamed."""
    view = result.view
    for name, columns, rows in view.tables(result):
        write_csv(stage / f"{name}.csv", columns, rows)
    view.extras(result, stage)
    pictures = {}
    for name, figure in view.figures(result).items():
        figure.save(stage / name)
        pictures[name] = (stage / f"{name}.png").read_bytes()
    if view.methods:
        result.save(stage / RECORD_FILE)
        (stage / REPORT_FILE).write_text(html.page(result, pictures), encoding="utf-8")
    (stage / JSON_FILE).write_text(to_json(result) + "\n", encoding="utf-8")


Result.write_files = write_files  # A sweep writes its runs with it.
