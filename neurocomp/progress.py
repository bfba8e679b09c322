"""How long jobs report progress. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's description, the steps done and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""
