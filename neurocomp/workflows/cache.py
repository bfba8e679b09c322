"""`neurocomp cache`: what the cache holds, and clearing it."""

import re
from dataclasses import dataclass

from neurocomp.data.cache import cache_dir, results_dir
from neurocomp.workflows.result import Result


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


def run_cache(*, clear: bool = False) -> CacheResult:
    """The size of each folder of the cache. `clear` deletes computed results, but no download."""
    parts = []
    for part in sorted(x for x in cache_dir().glob("*") if x.is_dir()):
        sizes = [x.stat().st_size for x in part.rglob("*") if x.is_file()]
        parts.append(Part(part.name, len(sizes), sum(sizes)))
    for path in results_dir().glob("*") if clear else ():
        if re.fullmatch(r"([0-9a-f]{64}|\.partial-[0-9a-f]{32})\.np[yz]", path.name):
            path.unlink(missing_ok=True)  # only our own, wherever NEUROCOMP_CACHE points
    return CacheResult(str(cache_dir()), parts, clear)
