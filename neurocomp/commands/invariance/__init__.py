"""`neurocomp invariance`: how little each layer changes (thesis chapter 6; Goodfellow et al.)."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import VisualField
from neurocomp.options.declaring import DATA, Option, Panel
from neurocomp.options.models import Layers, NetworkOptions, Networks
from neurocomp.options.running import CommandOptions
from neurocomp.options.types import ImageSource, Names

if TYPE_CHECKING:
    from neurocomp.commands.invariance.result import InvarianceResult

TEST = Panel(1, "Test")


@dataclass(frozen=True)
class InvarianceOptions(Layers, NetworkOptions, VisualField, CommandOptions):
    """The options of `neurocomp invariance`."""

    model: Networks = None
    _: KW_ONLY
    test: Annotated[
        Literal["augmentation", "grating", "video"],
        Option(TEST, "NAME", "augmentation (thesis), grating or video (Goodfellow)."),
    ] = "augmentation"
    transformation: Annotated[
        Names | None,
        Option(
            TEST,
            "NAME",
            "heavier (the default), light, or one such as rotation; of gratings, phase or "
            "orientation.",
        ),
    ] = None
    top: Annotated[
        float, Option(TEST, "SHARE", "The share of a layer's best units that are averaged.")
    ] = 0.2
    against: Annotated[
        str | None, Option(TEST, "DATASET", "Add each layer's τ_A with its IT, such as cichy92.")
    ] = None
    images: Annotated[
        ImageSource | None,
        Option(DATA, "DIR", "Images, a folder of classes, or cifar10. Default: the 92."),
    ] = None
    video: Annotated[
        ImageSource | None, Option(DATA, "FILE_OR_DIR", "A video, or a folder of its frames.")
    ] = None
    patch: Annotated[
        int | None,
        Option(
            DATA,
            "PIXELS",
            "The side of a patch of video. Default: a quarter of the frame.",
            is_positive=True,
        ),
    ] = None
    patches: Annotated[
        int | None,
        Option(DATA, "N", "The most patches in each frame. Default: 36 or more.", is_positive=True),
    ] = None


@command(InvarianceOptions, Topic.NETWORKS)
def run_invariance() -> InvarianceResult:
    """Measure how invariant each layer is. Repeat --model to compare several."""
