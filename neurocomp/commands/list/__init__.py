"""`neurocomp list`: what the catalogue holds."""

from typing import TYPE_CHECKING

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.running import CommandOptions

if TYPE_CHECKING:
    from neurocomp.commands.list.result import Listing


@command(CommandOptions, Topic.DATA)
def run_list() -> Listing:
    """Show the data sets and models, with their terms and citations."""
