"""Spread work that releases the GIL over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""`map`, or one that sends the function and its items to other machines."""


def n_cores() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)


def thread_map[T, R](
    function: Callable[[T], R], items: Sequence[T], most: int | None = None
) -> Iterator[R]:
    """Like `map`, in order, on at most `most` threads. An interrupt cancels what is queued."""
    threads = min(n_cores(), len(items), most or len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)
