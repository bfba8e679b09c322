"""Spread work that releases the GIL over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")


def n_cores() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def thread_map(
    function: Callable[[T], R], items: Sequence[T], most: int | None = None
) -> Iterator[R]:
    """Like `map`, in order, on at most `most` threads. An interrupt cancels what is queued."""
    threads = min(n_cores(), len(items), most or len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)
