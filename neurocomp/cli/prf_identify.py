from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

VOXELS = "Voxel selection"

Maps = Annotated[
    list[str] | None, o.option(o.MAPS, "NAME", f"{o.MAP_NAMES} Default: the first three.")
]
MapScale = Annotated[
    str | None,
    o.option(o.MAPS, "WHAT", "What is 1 in each map: its sum, as in the thesis, or peak."),
]
Rois = Annotated[
    list[str] | None, o.option(o.DATA, "NAME", "V1, V2, V3, hV4, LO12 or V3AB. Default: all.")
]
Dataset = Annotated[
    str | None,
    o.option(
        o.DATA, "NAME", "simulated (the default), cowley_v4, onken_retina, miyawaki or kay2008."
    ),
]
Subject = Annotated[
    str | None,
    o.option(
        o.DATA,
        "NAME",
        "Analyse only this one. For cowley_v4: 201025 (the default), 190923, 210225 or 210325.",
    ),
]
Images = Annotated[
    str | None, o.option(o.DATA, "DIR", "Your images as they were shown; or bsds45, the thesis's.")
]
Prfs = Annotated[
    list[str] | None,
    o.option(
        o.DATA,
        "FILE[:NAME]",
        "A row a voxel (voxel, x, y, sigma, r2, roi), or a folder of maps. Or the word estimate, "
        "to fit them to some images and identify the others.",
    ),
]
Convention = Annotated[
    str | None,
    o.option(
        o.DATA, "TOOL", "Of the pRFs: mrvista(-flipped), analyzeprf, nsd, prfpy or neuropythy."
    ),
]
DegreesPerPixel = Annotated[
    float | None, o.option(o.DATA, "N", "Of the mapping stimulus, for analyzeprf.")
]
Nearest = Annotated[
    float | None,
    o.option(
        VOXELS, "DEGREES", "Default for measured pRFs: 0.5, in proportion to a radius of 5.5."
    ),
]
Farthest = Annotated[float | None, o.option(VOXELS, "DEGREES", "Default: 4.5, likewise.")]
MinR2 = Annotated[
    float | None,
    o.option(
        VOXELS,
        "FRACTION",
        "The variance that a pRF must exceed. Default: 0.55. "
        "With --prfs estimate, the 500 best voxels are kept instead.",
    ),
]
Positive = Annotated[
    bool | None, o.option(VOXELS, None, "Keep only voxels with a mean response above 0.")
]
Normalize = Annotated[
    str | None,
    o.option(
        o.STATISTICS,
        "HOW",
        "none, as in the thesis, or voxel: z-score each pRF's responses. Default: none, but voxel "
        "for --prfs estimate and cowley_v4.",
    ),
]
Permutations = Annotated[int, o.option(o.STATISTICS, "N", "Of the images, for the p value.")]
Shuffle = Annotated[
    bool, o.option(o.STATISTICS, None, "Shuffle responses over images, as a control.", "--shuffle")
]


def command(
    map: Maps = None,
    contrast_window: o.ContrastWindow = None,
    pixels_per_degree: o.PixelsPerDegree = None,
    center_bias: o.CenterBias = False,
    map_scale: MapScale = None,
    roi: Rois = None,
    dataset: Dataset = None,
    subject: Subject = None,
    images: Images = None,
    responses: o.Responses = None,
    conditions: o.Conditions = None,
    prfs: Prfs = None,
    convention: Convention = None,
    degrees_per_pixel: DegreesPerPixel = None,
    mask: o.Masks = None,
    radius: o.Radius = None,
    min_eccentricity: Nearest = None,
    max_eccentricity: Farthest = None,
    min_r2: MinR2 = None,
    positive: Positive = None,
    normalize: Normalize = None,
    permutations: Permutations = 10_000,
    shuffle: Shuffle = False,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    cache: o.Cache = True,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Identify the image seen, from maps of contrast or salience and the voxels' pRFs."""
    run("run_prf_identify", locals())
