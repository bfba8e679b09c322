"""Options on models: which networks and maps to use, and what to take from them."""

from dataclasses import dataclass
from typing import Annotated

from neurocomp.options.declaring import MAPS, MODELS, RUNNING, Option, Options
from neurocomp.options.running import Arithmetic, Cached, OnDevice, Seeded
from neurocomp.options.specs import MAX_INPUT_SIZE, layer_patterns
from neurocomp.options.types import (
    Centering,
    Distance,
    FeatureSource,
    File,
    ModelSource,
    Names,
    Pooling,
    RDMSource,
    Several,
)

MAP_NAMES = (
    "contrast, icf, deepgaze, gbvs, luminance, darkness, a folder of your maps, or trained weights."
)
Networks = Annotated[
    Several[ModelSource] | None,
    Option(
        MODELS,
        "NAME",
        "A name from `neurocomp list`, such as wrn_heavier, timm:NAME or hf:NAME. Its own settings "
        "may follow, in quotes: 'timm:resnet18 layers=layer4.* pool=mean name=ResNet'.",
    ),
]


@dataclass(frozen=True, kw_only=True)
class Batches(OnDevice):
    """How images are fed to a network."""

    input_size: Annotated[
        int | None,
        Option(
            MODELS,
            "PIXELS",
            "The side of the input. Default: the network's own.",
            within=(2, MAX_INPUT_SIZE),
        ),
    ] = None
    batch_size: Annotated[
        int | None,
        Option(
            RUNNING,
            "N",
            "Images at a time. Default: what suits the memory budget.",
            is_positive=True,
            changes_results=False,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(Batches, Seeded):
    """Which networks are run, and with which weights."""

    model: Networks = None
    weights: Annotated[
        Several[File] | None,
        Option(MODELS, "FILE[:KEY]", "Your own weights for --model. Each file gives a model."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(NetworkOptions):
    """Networks to run, and features that were computed elsewhere."""

    features: Annotated[
        Several[FeatureSource] | None,
        Option(
            MODELS,
            "FILE[:NAME]",
            "A model's features, as an array (images, ...) for each layer: a .npy, .npz, .mat or "
            ".h5 file, or a folder.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Layers(Batches, Arithmetic):
    """Which layers of a network are read, and within how much memory."""

    layers: Annotated[
        Names | None,
        Option(
            MODELS,
            "PATTERN",
            "Modules to read, such as 'layer4.*'. Default: blocks, or ReLUs.",
            parse=layer_patterns,
        ),
    ] = ()
    pool: Annotated[
        Pooling,
        Option(
            MODELS,
            "HOW",
            "none keeps every unit, mean averages over the image, and cls takes the class token.",
        ),
    ] = "none"
    memory: Annotated[
        float | None,
        Option(
            RUNNING,
            "GB",
            "Peak memory for features. Default: most of what is free.",
            is_positive=True,
            changes_results=False,
        ),
    ] = None

    @property
    def patterns(self) -> tuple[str, ...]:
        """The patterns of `layers`. Without any, the network's blocks are read."""
        return tuple(self.layers or ())


@dataclass(frozen=True, kw_only=True)
class Settings(Layers, Cached):
    """All that it takes to turn a network and images into RDMs."""

    distance: Annotated[
        Distance, Option(MODELS, "NAME", "Between activations: correlation, cosine or euclidean.")
    ] = "correlation"
    center: Annotated[
        Centering,
        Option(
            MODELS, "HOW", "none, as in the thesis, or units: remove each unit's mean over images."
        ),
    ] = "none"


@dataclass(frozen=True, kw_only=True)
class ReadyMade(Options):
    """Models that are given by their RDMs."""

    model_rdms: Annotated[
        Several[RDMSource] | None,
        Option(MODELS, "FILE[:NAME]", "Ready-made RDMs. A file is a model; its RDMs are layers."),
    ] = None
    separate: Annotated[
        bool, Option(MODELS, "", "Make each RDM of such a file a model of its own.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ReadyMade, Settings, FeatureOptions):
    """Models whose RDMs are computed, and ready-made ones."""


@dataclass(frozen=True, kw_only=True)
class MapScale(Options):
    """The scale at which a learnt map sees the images."""

    pixels_per_degree: Annotated[
        float | None,
        Option(
            MAPS,
            "N",
            "The images' scale. Without it, a learnt map sees them at 800 px.",
            is_positive=True,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class MapOptions(MapScale, Arithmetic, Cached):
    """How maps of contrast or salience are computed."""

    contrast_window: Annotated[
        float | None,
        Option(
            MAPS,
            "DEGREES",
            "The σ of the window of local contrast. Default: 0.1.",
            is_positive=True,
        ),
    ] = None
    center_bias: Annotated[
        bool, Option(MAPS, "", "Weigh maps by where people look in any image.")
    ] = False
