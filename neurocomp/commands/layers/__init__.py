"""`neurocomp layers`: a model's layers with their shapes, to choose from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.models import FeatureOptions, Layers, Networks
from neurocomp.options.running import CommandOptions

if TYPE_CHECKING:
    from neurocomp.commands.layers.result import LayersResult


@dataclass(frozen=True)
class LayersOptions(Layers, FeatureOptions, CommandOptions):
    """The options of `neurocomp layers`."""

    model: Networks = None


@command(LayersOptions, Topic.NETWORKS)
def run_layers() -> LayersResult:
    """List the layers that are read from a model, with their shapes. For all: --layers '**'."""
