"""Options on data: the images, a lab's responses, and its BOLD runs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from neurocomp.options.declaring import DATA, STATISTICS, Option, Options, Panel
from neurocomp.options.types import (
    Array,
    BrainDistance,
    File,
    ImageSource,
    Names,
    ResponseSource,
    Several,
)

FITTING = Panel(3, "Model")
FIXATIONS = "A table of image, x and y in pixels from the top left; or OSIE's MAT file."
ImageFiles = Annotated[
    ImageSource,
    Option(DATA, "IMAGE_OR_DIR...", "Image files, or folders of them.", is_argument=True),
]
ResponseFiles = Annotated[
    Several[ResponseSource] | None,
    Option(DATA, "FILE[:NAME]", "A row or volume an image, as from `glm`. Of one subject or more."),
]


@dataclass(frozen=True, kw_only=True)
class Stimuli(Options):
    """The images that models see: a data set's, or the user's own."""

    dataset: Annotated[
        str | None, Option(DATA, "NAME", "kriegeskorte92 (the default) or cichy92.")
    ] = None
    images: Annotated[
        ImageSource | None, Option(DATA, "DIR", "Your own images, in natural order (2 before 10).")
    ] = None


@dataclass(frozen=True, kw_only=True)
class VisualField(Options):
    """The images' size in the visual field."""

    radius: Annotated[
        float | None,
        Option(
            DATA, "DEGREES", "Half the images' width, edge to edge, for pRFs.", is_positive=True
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Recordings(Options):
    """Whose responses are analysed, and whether as they are."""

    subject: Annotated[
        str | int | None,
        Option(
            DATA,
            "NAME",
            "Analyse only this one. For cowley_v4: 201025 (the default), 190923, 210225 or 210325.",
        ),
    ] = None
    shuffle: Annotated[
        bool, Option(STATISTICS, "", "Shuffle responses over images, as a control.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class PRFConvention(Options):
    """How a file of measured pRFs is to be read."""

    convention: Annotated[
        str | None,
        Option(
            DATA,
            "TOOL",
            "What wrote the pRFs: mrvista(-flipped), analyzeprf, nsd, prfpy or neuropythy.",
        ),
    ] = None
    degrees_per_pixel: Annotated[
        float | None, Option(DATA, "N", "The scale of the mapping stimulus, for analyzeprf.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Masked(Options):
    """Which voxels of brain images are used."""

    mask: Annotated[
        Several[File] | None,
        Option(
            DATA,
            "FILE[:ATLAS]",
            "Brain images: a mask, a folder or pattern of masks named by area, or an atlas. "
            "For all subjects, or for each.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class BrainResponses(Masked):
    """A lab's responses, with the files that describe them."""

    responses: ResponseFiles = None
    conditions: Annotated[
        Several[Array | Sequence[str | int]] | None,
        Option(DATA, "FILE", "A table of the image, and the run, of each row of the responses."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class BrainRDMs(BrainResponses):
    """How responses become RDMs, and how those are compared with a model's."""

    brain_distance: Annotated[
        BrainDistance | None,
        Option(
            STATISTICS,
            "NAME",
            "Between responses: crossnobis (the default where images repeat over runs), "
            "correlation (the default elsewhere), cosine, euclidean or mahalanobis.",
        ),
    ] = None
    metric: Annotated[
        str | None,
        Option(
            STATISTICS,
            "NAME",
            "Between RDMs: tau-a (the default), pearson (the default with crossnobis), tau-b, "
            "spearman, rho-a, cosine, corr-cov or cosine-cov.",
        ),
    ] = None


@dataclass(frozen=True)
class BoldRuns(Masked):
    """One subject's runs, with their timing and confounds."""

    bold: Annotated[
        Several[Array],
        Option(DATA, "FILE...", "The runs: NIfTI, GIFTI, MGZ, or arrays (time, voxels)."),
    ]
    _: KW_ONLY
    confounds: Annotated[
        Several[Array] | None, Option(DATA, "FILE...", "A table for each run, such as fMRIPrep's.")
    ] = None
    regress: Annotated[
        Names | None,
        Option(FITTING, "PATTERN...", "Columns of the confounds. Default: motion and outliers."),
    ] = None
    tr: Annotated[
        float | None,
        Option(DATA, "SECONDS", "The time between volumes. Default: from the sidecar or header."),
    ] = None
    start_time: Annotated[
        float | None,
        Option(DATA, "SECONDS", "When the first volume counts as taken. Default: StartTime, or 0."),
    ] = None
