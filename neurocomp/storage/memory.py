"""How much more memory this process may take, on a laptop, in a container or in a cluster's job."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEBIBYTE = 2**20


def free_memory() -> float:
    """The bytes that are left under the tightest limit: the system's, a job's or a worker's."""
    used = psutil.Process().memory_info()
    left = [psutil.virtual_memory().available, *_left_in_cgroups()]
    left += [limit - used.rss for limit in _job_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # as `ulimit -v` sets it
        limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        left += [limit - used.vms] if limit != psutil.RLIM_INFINITY else []
    return max(0, min(left))


def _job_limits() -> Iterator[float]:
    """What SLURM grants this task, and Dask this worker. Both kill a process that takes more."""

    def slurm(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    on_node = slurm("MEM_PER_NODE") or slurm("MEM_PER_CPU") * (slurm("CPUS_ON_NODE") or 1)
    if on_node:
        yield on_node * _MEBIBYTE / (slurm("NTASKS_PER_NODE") or 1)
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # This process is no worker.
            worker = distributed.get_worker()
            if limit := worker.memory_manager.memory_limit:
                yield limit / worker.state.nthreads


def _left_in_cgroups() -> Iterator[int]:
    """What each of Linux's control groups around this process has left, in versions 1 and 2."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        root, limit, held = (
            (_CGROUPS / "memory", "memory.limit_in_bytes", ["total_rss", "total_shmem"])
            if controllers
            else (_CGROUPS, "memory.max", ["anon", "shmem"])
        )
        relative = Path(group.lstrip("/"))
        for folder in (root / x for x in [relative, *relative.parents]):
            with suppress(OSError, ValueError):  # The group is hidden, or its limit is "max".
                # Cached files count as free, since the system gives their memory back.
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - sum(int(stat.get(x, 0)) for x in held)
