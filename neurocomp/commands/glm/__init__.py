"""`neurocomp glm`: BOLD runs and events to a response for each image and voxel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import FITTING, BoldRuns
from neurocomp.options.declaring import DATA, Option
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import Names, Several, Table

if TYPE_CHECKING:
    from neurocomp.commands.glm.result import GLMResult


@dataclass(frozen=True, kw_only=True)
class GLMOptions(BoldRuns, CommandOptions):
    """The options of `neurocomp glm`."""

    events: Annotated[
        Several[Table], Option(DATA, "FILE...", "A table of BIDS events for each run.")
    ]
    condition: Annotated[
        str | None,
        Option(
            FITTING, "COLUMN", "The column that names the image. Default: stim_file or trial_type."
        ),
    ] = None
    nuisance: Annotated[
        Names | None, Option(FITTING, "NAME...", "Conditions that are modelled but are no images.")
    ] = None
    statistic: Annotated[
        Literal["t", "beta"], Option(FITTING, "NAME", "t, as in the thesis, or beta.")
    ] = "t"
    hrf: Annotated[
        Literal["spm", "glover"],
        Option(FITTING, "NAME", "The haemodynamic response: spm or glover."),
    ] = "spm"


@command(GLMOptions, Topic.SCANS, needs_out=True)
def run_glm() -> GLMResult:
    """Turn BOLD runs and their events into a response for each image and voxel.

    Runs combine as fixed effects: t = Σβ / √Σvar(β), or the mean β. β is the peak of the response
    to a lone event, in percent of the voxel's mean. Arrays and DataFrames may stand for files.
    """
