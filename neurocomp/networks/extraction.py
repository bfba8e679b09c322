"""Start a model for feature extraction, and record how its features were computed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from neurocomp.networks.zoo import Model
from neurocomp.options.models import Settings
from neurocomp.progress import Progress

if TYPE_CHECKING:
    from neurocomp.networks.runner import Runner


@dataclass(frozen=True)
class Extraction:
    """How features were computed, for the provenance. Of those from a file, less is known."""

    shapes: dict[str, tuple[int, ...]]  # of each layer's output for one image, after pooling
    pool: str
    fingerprint: str  # of the weights and the preprocessing, or of the file
    notes: tuple[str, ...]  # sentences for the methods text
    weights_sha256: str | None = None  # of the file of weights, where there is one
    input_size: int | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    precision: str | None = None
    device: str | None = None


def start(model: Model, settings: Settings, progress: Progress) -> Runner:
    """Build the model's network, move it to its device, and find the layers that are wanted."""
    progress(task := f"Loading {model.name}", 0, 1)
    from neurocomp.networks.runner import Runner

    runner = Runner(model.build(), model.settings(settings))
    progress(task, 1, 1)
    return runner


def describe(model: Model, runner: Runner, settings: Settings, identity: str = "") -> Extraction:
    """Record how `runner` computes features.

    Give `identity` if the hash of the weights and the preprocessing is known, to spare computing
    it.
    """
    network = runner.network
    return Extraction(
        runner.shapes,
        runner.pool,
        identity or model.identity or runner.fingerprint(),
        tuple(runner.notes),
        model.weights_sha256,
        network.input_size,
        tuple(map(float, network.mean)),
        tuple(map(float, network.std)),
        settings.precision,
        str(runner.device),
    )
