"""What `neurocomp fetch` returns, and how that is shown and written."""

from dataclasses import dataclass

from neurocomp.report.blocks import Block, Heading, Indented, Notes
from neurocomp.report.result import Result


@dataclass(frozen=True)
class Fetched(Result):
    files: dict[str, list[str]]  # for each name; none for what a library keeps
    folder: str | None  # for NEUROCOMP_DATA, if the files were copied

    HEADING = "Downloads"
    HAS_REPORT = False

    def show(self) -> list[Block]:
        parts: list[Block] = []
        for name, paths in self.files.items():
            parts.append(Heading(f"{name} is ready"))
            parts += [
                Indented(path) for path in paths or ["it comes with, or is kept by, its library"]
            ]
        advice = [f"On the offline machine, set NEUROCOMP_DATA to a copy of {self.folder}"]
        if any(":" in name for name in self.files):
            advice.append("A library keeps its own models. Copy $HF_HOME or $TORCH_HOME too.")
        return [*parts, Notes(advice if self.folder else [])]
