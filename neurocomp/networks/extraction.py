"""Start a model for feature extraction, and record how its features were computed."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner


@dataclass(frozen=True)
class Extraction:
    """How features were computed, for the provenance."""

    shapes: dict[str, tuple[int, ...]]  # of each layer's output for one image
    weights_sha256: str | None  # of a catalogue checkpoint's file
    fingerprint: str  # of the weights and the preprocessing
    input_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    precision: str
    device: str


def start(model: Model, settings: Settings, progress: Progress) -> Runner:
    """Build the model's network, move it to its device, and find the layers that are wanted."""
    progress(task := f"Loading {model.name}", 0, 1)
    from neurocomp.networks.runner import Runner

    runner = Runner(model.build(), settings if model.has_layers else replace(settings, layers=()))
    progress(task, 1, 1)
    return runner


def describe(model: Model, runner: Runner, settings: Settings, identity: str = "") -> Extraction:
    """Record how `runner` computes features.

    Give `identity` if the hash of the weights and the preprocessing is known, to spare computing
    it.
    """
    network = runner.network
    return Extraction(
        {layer.name: layer.shape for layer in runner.layers},
        model.weights_sha256,
        identity or model.identity or runner.fingerprint(),
        network.input_size,
        tuple(map(float, network.mean)),
        tuple(map(float, network.std)),
        settings.precision,
        str(runner.device),
    )
