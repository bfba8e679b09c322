"""`neurocomp global-salience`: which image draws the first fixation (thesis chapter 7)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, MAPS, STATISTICS, Option
from neurocomp.options.models import MAP_NAMES, MapScale
from neurocomp.options.running import CommandOptions, OnDevice, Seeded
from neurocomp.options.types import File, ImageSource, Table

if TYPE_CHECKING:
    from neurocomp.commands.global_salience.result import GlobalSalienceResult


@dataclass(frozen=True)
class GlobalSalienceOptions(MapScale, OnDevice, Seeded, CommandOptions):
    """The options of `neurocomp global-salience`."""

    trials: Annotated[
        Table | None,
        Option(
            DATA, "FILE", "Your table of subject, left, right and choice. Default: the thesis's."
        ),
    ] = None
    _: KW_ONLY
    images: Annotated[
        ImageSource | None,
        Option(DATA, "DIR", "Your images, to compare scores with salience maps."),
    ] = None
    fixations: Annotated[
        Table | None, Option(DATA, "FILE", "First fixations on them: a table of image, x and y.")
    ] = None
    map: Annotated[
        File | Sequence[File] | None, Option(MAPS, "NAME", f"{MAP_NAMES} Default: gbvs.")
    ] = None
    c: Annotated[
        float | None,
        Option(
            STATISTICS,
            "C",
            "The inverse of the penalty. Default: by cross-validation.",
            within=(1e-6, 1_000_000),
        ),
    ] = None


@command(GlobalSalienceOptions, Topic.SALIENCE)
def run_global_salience() -> GlobalSalienceResult:
    """Score images by how often they draw the first fixation from another."""
