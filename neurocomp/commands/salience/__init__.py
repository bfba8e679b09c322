"""`neurocomp salience`: a density for each image, and its scores against fixations."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import FIXATIONS, ImageFiles
from neurocomp.options.declaring import DATA, MAPS, Option
from neurocomp.options.models import MAP_NAMES, MapOptions
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import File, Table

if TYPE_CHECKING:
    from neurocomp.commands.salience.result import SalienceResult


@dataclass(frozen=True)
class SalienceOptions(MapOptions, CommandOptions):
    """The options of `neurocomp salience`."""

    images: ImageFiles
    map: Annotated[File, Option(MAPS, "NAME", MAP_NAMES)] = "icf"
    _: KW_ONLY
    fixations: Annotated[Table | None, Option(DATA, "FILE", f"Score the maps. {FIXATIONS}")] = None


@command(SalienceOptions, Topic.SALIENCE)
def run_salience() -> SalienceResult:
    """Write each image's map as a density and an overlay, or score it against fixations.

    A density is float32 of the image's size, and sums to 1. With neither `out` nor `fixations`, the
    densities are returned.
    """
