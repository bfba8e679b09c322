"""Numba's kernels, without importing numba until one runs. A cached result never needs it."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any


class Kernel:
    """A function that numba compiles on its first call, keeps on disk, and runs without the GIL.

    Use it as a decorator. `fastmath` is numba's: the liberties that it may take with floats.
    """

    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str] = False) -> None:
        self._function, self._fastmath = function, fastmath

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """numba reads this where one kernel calls another."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        from numba import njit

        return njit(cache=True, nogil=True, fastmath=self._fastmath)(self._function)


ReorderingKernel = partial(Kernel, fastmath={"reassoc", "contract"})
"""A kernel that may add its terms in any order, which lets sums be vectorised."""
FastMathKernel = partial(Kernel, fastmath=True)
"""A kernel that may also assume that there is no NaN or infinity."""
