"""`neurocomp prf-identify`: which image was seen, from maps and pRFs (thesis chapter 8)."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from neurocomp.commands.shared.declaring import Topic, command
from neurocomp.options.data import BrainResponses, PRFConvention, Recordings, VisualField
from neurocomp.options.declaring import DATA, MAPS, STATISTICS, Option, Panel
from neurocomp.options.models import MAP_NAMES, MapOptions
from neurocomp.options.running import CommandOptions, Seeded
from neurocomp.options.types import Array, File, ImageSource, Names, Normalization, Several

if TYPE_CHECKING:
    from neurocomp.commands.prf_identify.result import IdentifyResult

SELECTION = Panel(4, "Voxel selection")


@dataclass(frozen=True)
class IdentifyOptions(
    MapOptions, PRFConvention, VisualField, BrainResponses, Recordings, Seeded, CommandOptions
):
    """The options of `neurocomp prf-identify`."""

    map: Annotated[
        Several[File] | None, Option(MAPS, "NAME", f"{MAP_NAMES} Default: the first three.")
    ] = None
    _: KW_ONLY
    map_scale: Annotated[
        Literal["sum", "peak"] | None,
        Option(MAPS, "WHAT", "What is 1 in each map: its sum, as in the thesis, or peak."),
    ] = None
    roi: Annotated[
        Names | None, Option(DATA, "NAME", "V1, V2, V3, hV4, LO12 or V3AB. Default: all.")
    ] = None
    dataset: Annotated[
        str | None,
        Option(
            DATA, "NAME", "simulated (the default), cowley_v4, onken_retina, miyawaki or kay2008."
        ),
    ] = None
    images: Annotated[
        ImageSource | None,
        Option(DATA, "DIR", "Your images as they were shown; or bsds45, the thesis's."),
    ] = None
    prfs: Annotated[
        Several[Array] | None,
        Option(
            DATA,
            "FILE[:NAME]",
            "A row a voxel (voxel, x, y, sigma, r2, roi), or a folder of maps. Or the word "
            "estimate, to fit them to some images and identify the others.",
        ),
    ] = None
    min_eccentricity: Annotated[
        float | None,
        Option(
            SELECTION,
            "DEGREES",
            "Default for measured pRFs: 0.5, in proportion to a radius of 5.5.",
        ),
    ] = None
    max_eccentricity: Annotated[
        float | None, Option(SELECTION, "DEGREES", "Default: 4.5, likewise.")
    ] = None
    min_r2: Annotated[
        float | None,
        Option(
            SELECTION,
            "FRACTION",
            "The variance that a pRF must exceed. Default: 0.55. With --prfs estimate, the 500 "
            "best voxels are kept instead.",
        ),
    ] = None
    positive: Annotated[
        bool | None, Option(SELECTION, "", "Keep only voxels with a mean response above 0.")
    ] = None
    normalize: Annotated[
        Normalization | None,
        Option(
            STATISTICS,
            "HOW",
            "none, as in the thesis, or voxel: z-score each pRF's responses. Default: none, but "
            "voxel for --prfs estimate and cowley_v4.",
        ),
    ] = None
    permutations: Annotated[
        int,
        Option(
            STATISTICS, "N", "Permutations of the images, for the p value.", within=(1, 1_000_000)
        ),
    ] = 10_000


@command(IdentifyOptions, Topic.BRAIN)
def run_prf_identify() -> IdentifyResult:
    """Identify the image seen, from maps of contrast or salience and the voxels' pRFs.

    `responses` and `prfs` also take DataFrames and arrays, in a list with one for each subject.
    """
