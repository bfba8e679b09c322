"""`neurocomp cka`: how alike the layers of two networks are."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import Stimuli
from neurocomp.options.declaring import STATISTICS, Option
from neurocomp.options.models import FeatureOptions, Layers, Networks
from neurocomp.options.running import Cached, CommandOptions
from neurocomp.options.types import Estimator

if TYPE_CHECKING:
    from neurocomp.commands.cka.result import CKAResult


@dataclass(frozen=True)
class CKAOptions(Layers, FeatureOptions, Cached, Stimuli, CommandOptions):
    """The options of `neurocomp cka`."""

    model: Networks = None
    _: KW_ONLY
    estimator: Annotated[
        Estimator,
        Option(STATISTICS, "NAME", "debiased, or plain, which runs high for wide layers."),
    ] = "debiased"


@command(CKAOptions, Topic.NETWORKS)
def run_cka() -> CKAResult:
    """Compare the layers of two networks, or of one with itself, by linear CKA."""
