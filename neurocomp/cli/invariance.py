from pathlib import Path
from typing import Annotated

from neurocomp.cli import options as o
from neurocomp.cli.running import run

TEST = "Test"

Test = Annotated[
    str, o.option(TEST, "NAME", "augmentation (thesis), grating or video (Goodfellow).")
]
Transformation = Annotated[
    list[str] | None,
    o.option(
        TEST,
        "NAME",
        "heavier (the default), light, or one such as rotation; of gratings, phase or orientation.",
    ),
]
Top = Annotated[float, o.option(TEST, "SHARE", "Of a layer's units, the best that are averaged.")]
Against = Annotated[
    str | None, o.option(TEST, "DATASET", "Add each layer's τ_A with its IT, such as cichy92.")
]
Images = Annotated[
    Path | None,
    o.option(o.DATA, "DIR", "Images, a folder of classes, or cifar10. Default: the 92."),
]
Video = Annotated[
    Path | None, o.option(o.DATA, "FILE_OR_DIR", "A video, or a folder of its frames.")
]
Patch = Annotated[
    int | None,
    o.option(o.DATA, "PIXELS", "The side of a patch of video. Default: a quarter of the frame."),
]
Patches = Annotated[
    int | None, o.option(o.DATA, "N", "In each frame, at most. Default: 36 or more.")
]
Labelled = Annotated[Path, o.option(o.DATA, "DIR", "With a subfolder for each class; or cifar10.")]
Classes = Annotated[
    Path | None, o.option(o.DATA, "FILE", "The class of each output, one a line. Runs know theirs.")
]
TrainingImages = Annotated[
    Path | None, o.option(o.DATA, "DIR", "For the class means of a run without cross-entropy.")
]
Epsilon = Annotated[
    float, o.option(TEST, "SHARE", "The largest change of a pixel, whose range is 1.")
]
Steps = Annotated[int, o.option(TEST, "N", "Of PGD.")]


def command(
    model: o.Models = None,
    layers: o.Layers = None,
    input_size: o.InputSize = None,
    test: Test = "augmentation",
    transformation: Transformation = None,
    top: Top = 0.2,
    against: Against = None,
    images: Images = None,
    video: Video = None,
    patch: Patch = None,
    patches: Patches = None,
    radius: o.Radius = None,
    seed: o.Seed = 0,
    precision: o.Precision = "fp32",
    device: o.Device = "auto",
    memory: o.Memory = None,
    batch_size: o.BatchSize = None,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Measure how invariant each layer is. Repeat --model to compare several."""
    run("run_invariance", locals())


def adversarial_command(
    images: Labelled,
    model: o.Models = None,
    input_size: o.InputSize = None,
    classes: Classes = None,
    training_images: TrainingImages = None,
    epsilon: Epsilon = 0.03,
    steps: Steps = 20,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    batch_size: o.BatchSize = None,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Test classifiers on clean images, and under the attacks FGSM and PGD."""
    run("run_adversarial", locals())
