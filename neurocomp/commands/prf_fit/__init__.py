"""`neurocomp prf-fit`: pRFs from mapping runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import FITTING, BoldRuns
from neurocomp.options.declaring import DATA, Option
from neurocomp.options.running import CommandOptions, OnCluster, OnDevice
from neurocomp.options.types import Array, Several

if TYPE_CHECKING:
    from neurocomp.commands.prf_fit.result import PRFFitResult


@dataclass(frozen=True, kw_only=True)
class PRFFitOptions(BoldRuns, OnDevice, OnCluster, CommandOptions):
    """The options of `neurocomp prf-fit`."""

    apertures: Annotated[
        Several[Array],
        Option(
            DATA, "FILE_OR_DIR...", "An array (time, H, W) or frames, for all runs or for each."
        ),
    ]
    radius: Annotated[
        float, Option(DATA, "DEGREES", "Half the apertures' width, edge to edge.", is_positive=True)
    ]
    aperture_axes: Annotated[
        str, Option(DATA, "ORDER", "The axes of an array of apertures: tyx, txy, yxt or xyt.")
    ] = "tyx"
    model: Annotated[
        Literal["gaussian", "css"],
        Option(FITTING, "NAME", "gaussian, or css: with compressive summation."),
    ] = "gaussian"
    hrf: Annotated[
        Literal["estimate", "spm"],
        Option(FITTING, "HOW", "estimate, or spm: SPM's canonical response."),
    ] = "estimate"


@command(PRFFitOptions, Topic.SCANS, needs_out=True)
def run_prf_fit() -> PRFFitResult:
    """Fit each voxel's population receptive field to mapping runs.

    Arrays and DataFrames may stand for files, in a list with one for each run.
    """
