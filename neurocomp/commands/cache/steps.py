"""The steps of `neurocomp cache`."""

import re

from neurocomp.commands.cache import CacheOptions
from neurocomp.commands.cache.result import CacheResult, Part
from neurocomp.storage.cache import cache_dir, results_dir
from neurocomp.storage.result_folder import ResultFolder


def run(options: CacheOptions, out: ResultFolder | None) -> CacheResult:
    """Measure each folder of the cache, and then delete computed results if that is asked for."""
    parts = []
    for part in sorted(x for x in cache_dir().glob("*") if x.is_dir()):
        sizes = [x.stat().st_size for x in part.rglob("*") if x.is_file()]
        parts.append(Part(part.name, len(sizes), sum(sizes)))
    for path in results_dir().glob("*") if options.clear else ():
        if re.fullmatch(r"([0-9a-f]{64}|\.partial-[0-9a-f]{32})\.np[yz]", path.name):
            path.unlink(missing_ok=True)  # only our own, wherever NEUROCOMP_CACHE points
    return CacheResult(str(cache_dir()), parts, options.clear)
