"""`neurocomp features`: a network's layer RDMs or activations, for use elsewhere."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import Stimuli
from neurocomp.options.declaring import OUTPUT, Option
from neurocomp.options.models import FeatureOptions, Networks, Settings
from neurocomp.options.running import CommandOptions

if TYPE_CHECKING:
    from neurocomp.commands.features.result import FeaturesResult


@dataclass(frozen=True)
class FeaturesOptions(Settings, FeatureOptions, Stimuli, CommandOptions):
    """The options of `neurocomp features`."""

    model: Networks = None
    _: KW_ONLY
    export: Annotated[
        Literal["rdms", "activations"],
        Option(OUTPUT, "WHAT", "rdms, which rsatoolbox loads, or activations. Both are HDF5."),
    ] = "rdms"


@command(FeaturesOptions, Topic.NETWORKS)
def run_features() -> FeaturesResult:
    """Export one network's layer RDMs or activations."""
