"""`neurocomp regularization`: the study of chapter 4, from a set of training runs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, STATISTICS, Option
from neurocomp.options.running import CommandOptions, Seeded
from neurocomp.options.types import Table

if TYPE_CHECKING:
    from neurocomp.commands.regularization.result import RegularizationResult


@dataclass(frozen=True)
class RegularizationOptions(Seeded, CommandOptions):
    """The options of `neurocomp regularization`."""

    runs: Annotated[
        Table | Sequence[Table],
        Option(
            DATA,
            "RUN_OR_TABLE...",
            "Folders of runs, or tables with a row a run.",
            is_argument=True,
        ),
    ]
    _: KW_ONLY
    accuracy: Annotated[Literal["top1", "top5"], Option(STATISTICS, "NAME", "top1 or top5.")] = (
        "top1"
    )


@command(RegularizationOptions, Topic.NETWORKS)
def run_regularization() -> RegularizationResult:
    """Compare training runs with and without weight decay and dropout, as in chapter 4."""
