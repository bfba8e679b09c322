"""`neurocomp salience-train`: an ICF or DeepGaze readout from a user's fixations."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import FIXATIONS, ImageFiles
from neurocomp.options.declaring import DATA, MAPS, RUNNING, Option
from neurocomp.options.models import MapScale
from neurocomp.options.running import Arithmetic, CommandOptions, Seeded
from neurocomp.options.types import Table

if TYPE_CHECKING:
    from neurocomp.commands.salience_train.result import TrainingResult


@dataclass(frozen=True)
class SalienceTrainOptions(MapScale, Arithmetic, Seeded, CommandOptions):
    """The options of `neurocomp salience-train`."""

    images: ImageFiles
    map: Annotated[Literal["icf", "deepgaze"], Option(MAPS, "NAME", "icf or deepgaze.")] = "icf"
    _: KW_ONLY
    fixations: Annotated[Table, Option(DATA, "FILE", FIXATIONS)]
    epochs: Annotated[
        int | None, Option(RUNNING, "N", "Default: that of the shipped model.", is_positive=True)
    ] = None


@command(SalienceTrainOptions, Topic.SALIENCE, needs_out=True)
def run_salience_train() -> TrainingResult:
    """Train an ICF or DeepGaze readout on your own fixations.

    `out` gets the weights as a file that `map` takes in the other commands.
    """
