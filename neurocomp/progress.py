"""How long jobs report progress. The library itself never prints."""

import os
from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's description, the steps done and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""


def ticker(progress: Progress, task: str, total: int) -> Callable[[int], None]:
    """For one task: a function of the steps done."""
    return lambda done: progress(task, done, total)


def is_first_process() -> bool:
    """Of those that `torchrun` starts, only the first reports."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0"
