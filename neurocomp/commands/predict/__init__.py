"""`neurocomp predict`: responses to new images, from a model that `encode` fitted."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.declaring import DATA, MAPS, MODELS, Option
from neurocomp.options.running import Cached, CommandOptions, OnDevice
from neurocomp.options.types import FeatureSource, File, ImageSource, ModelSource, Several

if TYPE_CHECKING:
    from neurocomp.commands.predict.result import PredictResult


@dataclass(frozen=True)
class PredictOptions(OnDevice, Cached, CommandOptions):
    """The options of `neurocomp predict`."""

    fitted: Annotated[
        File,
        Option(
            DATA,
            "FILE_OR_DIR",
            "The --out of `encode`, or a file in its fitted/.",
            is_argument=True,
        ),
    ]
    images: Annotated[ImageSource | None, Option(DATA, "DIR", "The new images.")] = None
    _: KW_ONLY
    model: Annotated[
        ModelSource | None,
        Option(MODELS, "NAME", "The network again, if it is your own code, folder or weights."),
    ] = None
    weights: Annotated[File | None, Option(MODELS, "FILE[:KEY]", "Your weights for --model.")] = (
        None
    )
    features: Annotated[
        Several[FeatureSource] | None,
        Option(MODELS, "FILE[:NAME]", "The new images' features, if it was fitted on features."),
    ] = None
    map: Annotated[
        File | None, Option(MAPS, "NAME", "The new images' maps, if it was fitted on your own.")
    ] = None


@command(PredictOptions, Topic.BRAIN, needs_out=True)
def run_predict() -> PredictResult:
    """Predict each voxel's responses to new images, from a model that `encode` saved."""
