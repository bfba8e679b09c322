"""`neurocomp encode`: predict each voxel from a model, through its receptive field."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import BrainResponses, PRFConvention, Recordings, VisualField
from neurocomp.options.declaring import DATA, MAPS, MODELS, OUTPUT, STATISTICS, Option
from neurocomp.options.models import (
    MAP_NAMES,
    FeatureOptions,
    Layers,
    MapOptions,
    Networks,
    ReadyMade,
)
from neurocomp.options.running import CommandOptions, OnCluster
from neurocomp.options.types import Array, FieldPooling, File, ImageSource, Names, Several

if TYPE_CHECKING:
    from neurocomp.commands.encode.result import EncodeResult


@dataclass(frozen=True)
class EncodeOptions(
    FeatureOptions,
    Layers,
    ReadyMade,
    MapOptions,
    BrainResponses,
    Recordings,
    PRFConvention,
    VisualField,
    OnCluster,
    CommandOptions,
):
    """The options of `neurocomp encode`."""

    model: Networks = None
    _: KW_ONLY
    map: Annotated[Several[File] | None, Option(MAPS, "NAME", MAP_NAMES)] = None
    pool: Annotated[
        FieldPooling,
        Option(
            MODELS,
            "HOW",
            "prf pools each channel under a voxel's receptive field, none keeps every unit, mean "
            "averages over the image, and cls takes the class token.",
        ),
    ] = "prf"  # type: ignore[assignment]
    dataset: Annotated[
        str | None, Option(DATA, "NAME", "cowley_v4 (the default), onken_retina or kay2008.")
    ] = None
    images: Annotated[
        ImageSource | None, Option(DATA, "DIR", "Your images as they were shown.")
    ] = None
    roi: Annotated[
        Names | None, Option(DATA, "NAME", "Areas of --mask or --prfs. Default: all.")
    ] = None
    prfs: Annotated[
        Several[Array] | None,
        Option(
            DATA,
            "FILE[:NAME]",
            "Measured pRFs: a row a voxel (voxel, x, y, sigma, r2, roi), or a folder of maps. "
            "Without them, or with the word estimate, they are estimated.",
        ),
    ] = None
    folds: Annotated[
        int | None,
        Option(STATISTICS, "N", "Folds of the cross-validation. Default: 5.", within=(2, 20)),
    ] = None
    test_images: Annotated[
        Several[Array | int] | None,
        Option(
            STATISTICS,
            "NAME...",
            "Hold out these images in place of folds: names, a quoted pattern such as 'test*', a "
            "file that lists them, or a folder.",
        ),
    ] = None
    save: Annotated[
        bool,
        Option(
            OUTPUT, "", "Save the fitted models in --out, for `predict`.", changes_results=False
        ),
    ] = True


@command(EncodeOptions, Topic.BRAIN)
def run_encode() -> EncodeResult:
    """Predict each voxel's responses to held-out images. Repeat --model to compare several.

    `model` also takes a `torch.nn.Module`, and `features` and `responses` take arrays. With `out`,
    the fitted models are saved for `run_predict`.
    """
