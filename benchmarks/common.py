"""Timing and reporting for the benchmarks."""

import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def timed(job, repeats=5):
    """The median seconds of `job()`, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def in_new_process(job, **options):
    """The result of `job`, and the peak resident memory in GB of the process that ran it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, job, options).result()


def _with_peak(job, options):
    result = job(**options)
    # Linux only. getrusage would report the parent's peak, where that is larger.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return result, int(kilobytes) * 1024 / 1e9


def report(job, ours, peer, remark=""):
    """Print a row of the table in docs/benchmarks.md. Times are in seconds."""
    against = f"{duration(peer)} | {peer / ours:,.1f}x" if peer else " | "
    print(f"| {job} | {duration(ours)} | {against} | {remark} |", flush=True)


def duration(seconds):
    unit, name = next(u for u in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= u[0])
    return f"{seconds / unit:.3g} {name}"
