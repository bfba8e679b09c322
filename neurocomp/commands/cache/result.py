"""What `neurocomp cache` returns, and how that is shown and written."""

from dataclasses import dataclass

from neurocomp.report.blocks import Block, Heading, Notes, Table
from neurocomp.report.result import Result


@dataclass(frozen=True)
class Part:
    name: str
    n_files: int
    bytes: int


@dataclass(frozen=True)
class CacheResult(Result):
    folder: str
    parts: list[Part]  # as they were before any clearing
    cleared: bool

    HEADING = "Cache"
    HAS_REPORT = False

    def show(self) -> list[Block]:
        rows = [[x.name, f"{x.n_files:,}", f"{x.bytes / 1e6:,.1f}"] for x in self.parts]
        state = (
            "The computed results have been deleted."
            if self.cleared
            else "--clear deletes computed results."
        )
        weights = "Downloaded weights lie in Hugging Face's and torch's own caches."
        return [
            Heading(self.folder),
            Table(["Folder", "Files", "MB"], rows),
            Notes([state, weights]),
        ]
