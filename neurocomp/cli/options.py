"""Options that several commands share, so that they are spelled and explained alike."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar or "", rich_help_panel=panel)


MODELS, MAPS, DATA, STATISTICS = "Models", "Maps", "Data", "Statistics"
RUNNING, OUTPUT = "Running", "Output"
MAP_NAMES = (
    "contrast, icf, deepgaze, gbvs, luminance, darkness, a folder of your maps, or trained weights."
)

Models = Annotated[
    list[str] | None,
    option(
        MODELS,
        "NAME",
        "A name from `neurocomp list`, such as wrn_heavier, timm:NAME or pixels.",
    ),
]
Layers = Annotated[
    list[str] | None,
    option(MODELS, "PATTERN", "Modules to read, such as 'layer4.*'. Default: blocks, or ReLUs."),
]
Distance = Annotated[str, option(MODELS, "NAME", "correlation, cosine or euclidean.")]
Center = Annotated[
    str,
    option(MODELS, "HOW", "none, as in the thesis, or units: remove each unit's mean over images."),
]
InputSize = Annotated[
    int | None, option(MODELS, "PIXELS", "The side of the input. Default: the network's own.")
]
Dataset = Annotated[str | None, option(DATA, "NAME", "kriegeskorte92 (the default) or cichy92.")]
Images = Annotated[
    Path | None, option(DATA, "DIR", "Your own images, in natural order (2 before 10).")
]
ModelRdms = Annotated[
    list[str] | None,
    option(MODELS, "FILE[:NAME]", "Ready-made RDMs. A file is a model; its RDMs are layers."),
]
Separate = Annotated[
    bool, option(MODELS, None, "Make each RDM of such a file a model of its own.", "--separate")
]
Metric = Annotated[
    str | None,
    option(
        STATISTICS,
        "NAME",
        "tau-a (the default), pearson (the default with crossnobis), tau-b, spearman, rho-a, "
        "cosine, corr-cov or cosine-cov.",
    ),
]
BrainDistance = Annotated[
    str | None,
    option(
        STATISTICS,
        "NAME",
        "Between responses: crossnobis (the default where images repeat over runs), correlation "
        "(the default elsewhere), cosine, euclidean or mahalanobis.",
    ),
]
CONDITIONS = "A table of the image, and the run, of each volume or row of the responses."
_MASK = "Brain images: a mask, a folder or quoted pattern of masks named by area, or an atlas."
Responses = Annotated[
    list[str] | None,
    option(DATA, "FILE[:NAME]", "A row or volume an image, as from `glm`. Of one subject or more."),
]
Conditions = Annotated[list[str] | None, option(DATA, "FILE", CONDITIONS)]
Masks = Annotated[
    list[str] | None, option(DATA, "FILE[:ATLAS]", f"{_MASK} For all subjects, or for each.")
]
Radius = Annotated[
    float | None, option(DATA, "DEGREES", "Half the images' width, edge to edge, for pRFs.")
]
ContrastWindow = Annotated[
    float | None, option(MAPS, "DEGREES", "The σ of the window of local contrast. Default: 0.1.")
]
PixelsPerDegree = Annotated[
    float | None,
    option(MAPS, "N", "Of the images, to match the physical scale of training, not its 800 px."),
]
CenterBias = Annotated[
    bool, option(MAPS, None, "Weigh maps by where people look in any image.", "--center-bias")
]
Normalize = Annotated[
    str,
    option(STATISTICS, "HOW", "none, as in the thesis, or voxel: z-score each pRF's responses."),
]
Seed = Annotated[int, option(RUNNING, "N", "For everything that is drawn at random.")]
Precision = Annotated[str, option(RUNNING, "NAME", "fp32, or bf16, which is often twice as fast.")]
Device = Annotated[str, option(RUNNING, "NAME", "auto, cpu, cuda, cuda:N or mps.")]
Memory = Annotated[
    float | None,
    option(RUNNING, "GB", "Peak memory for features. Default: 2, or what the network needs."),
]
BatchSize = Annotated[int | None, option(RUNNING, "N", "Default: what suits the memory budget.")]
Cache = Annotated[bool, option(RUNNING, None, "Reuse and keep computed results.")]
Cluster = Annotated[
    str | None, option(RUNNING, "ADDRESS", "Of a Dask scheduler, such as tcp://head:8786.")
]
Out = Annotated[Path | None, option(OUTPUT, "DIR", "Write tables, figures and report.html here.")]
Json = Annotated[bool, option(OUTPUT, None, "Print one JSON object, and nothing else.", "--json")]
