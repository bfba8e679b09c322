"""`neurocomp sweep`: a grid of models or of training runs, here or on a cluster."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, Option
from neurocomp.options.running import Cached, CommandOptions, OnCluster, OnDevice
from neurocomp.options.types import File

if TYPE_CHECKING:
    from neurocomp.commands.sweep.result import SweepResult


@dataclass(frozen=True)
class SweepOptions(OnCluster, OnDevice, Cached, CommandOptions):
    """The options of `neurocomp sweep`."""

    study: Annotated[
        File,
        Option(
            DATA,
            "STUDY.toml",
            "Tables of options for `rsa`, `encode` and `train`.",
            is_argument=True,
        ),
    ]


@command(SweepOptions, Topic.BRAIN)
def run_sweep() -> SweepResult:
    """Score a grid of models, or train a grid of recipes. A stopped sweep goes on."""
