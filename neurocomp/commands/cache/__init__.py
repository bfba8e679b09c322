"""`neurocomp cache`: what the cache holds, and clearing it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import RUNNING, Option
from neurocomp.options.running import CommandOptions

if TYPE_CHECKING:
    from neurocomp.commands.cache.result import CacheResult


@dataclass(frozen=True, kw_only=True)
class CacheOptions(CommandOptions):
    """The options of `neurocomp cache`."""

    clear: Annotated[bool, Option(RUNNING, "", "Delete computed results. Downloads stay.")] = False


@command(CacheOptions, Topic.DATA)
def run_cache() -> CacheResult:
    """Show where the cache is, and what it holds."""
