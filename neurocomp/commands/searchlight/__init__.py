"""`neurocomp searchlight`: model RDMs against every sphere of a volume."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import BrainRDMs, ResponseFiles, Stimuli
from neurocomp.options.declaring import STATISTICS, Option
from neurocomp.options.models import ModelOptions
from neurocomp.options.running import CommandOptions, OnCluster

if TYPE_CHECKING:
    from neurocomp.commands.searchlight.result import SearchlightResult


@dataclass(frozen=True)
class SearchlightOptions(ModelOptions, Stimuli, BrainRDMs, OnCluster, CommandOptions):
    """The options of `neurocomp searchlight`."""

    responses: ResponseFiles = None
    _: KW_ONLY
    radius: Annotated[
        float, Option(STATISTICS, "MM", "The radius of each sphere.", is_positive=True)
    ] = 6
    min_voxels: Annotated[
        int, Option(STATISTICS, "N", "A sphere with fewer voxels gets no score.", is_positive=True)
    ] = 7


@command(SearchlightOptions, Topic.SCANS)
def run_searchlight() -> SearchlightResult:
    """Score model RDMs against every sphere of one subject's volume."""
