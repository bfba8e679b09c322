"""Write a result's files: its tables, figures, record and report."""

from pathlib import Path

from neurocomp.report.output import to_json, write_csv
from neurocomp.report.result import Result
from neurocomp.storage.result_folder import JSON_FILE, RECORD_FILE, REPORT_FILE


def write_files(result: Result, stage: Path) -> None:
    """Write them to the stage of a `ResultFolder`, beside those that the steps streamed there."""
    for name, columns, rows in result.tables():
        write_csv(stage / f"{name}.csv", columns, rows)
    result.write_extras(stage)
    pictures = {}
    for name, figure in result.figures().items():
        figure.save(stage / name)
        pictures[name] = (stage / f"{name}.png").read_bytes()
    if result.HAS_REPORT:
        from neurocomp.report.html import page

        result.save(stage / RECORD_FILE)
        (stage / REPORT_FILE).write_text(page(result, pictures), encoding="utf-8")
    (stage / JSON_FILE).write_text(to_json(result) + "\n", encoding="utf-8")
