"""`neurocomp salience-train`: an ICF or DeepGaze readout from a user's fixations."""

from dataclasses import dataclass, field
from typing import Any

from neurocomp.data.cache import digest
from neurocomp.data.fixations import load_fixations
from neurocomp.data.images import ImageSource, load_images
from neurocomp.errors import InputError, choose, require_positive
from neurocomp.progress import Progress, silent
from neurocomp.salience.settings import MapSettings
from neurocomp.salience.weights import UPSAMPLING, Weights
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result


@dataclass(frozen=True, kw_only=True)
class TrainingResult(Result):
    map: str
    n_images: int
    n_fixations: int
    training_gain: list[float]  # for each epoch: bits a fixation over the centre bias
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)
    weights: Weights = field(repr=False)


def run_salience_train(
    images: ImageSource,
    map: str = "icf",
    *,
    fixations: Any,
    epochs: int | None = None,
    pixels_per_degree: float | None = None,
    seed: int = 0,
    precision: str = "fp32",
    device: str = "auto",
    progress: Progress = silent,
) -> TrainingResult:
    """Train a readout and a centre bias. With `out`, write them as a file that `map` takes."""
    kind = choose("learnt map", map, UPSAMPLING)
    require_positive(epochs=epochs)
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    settings = MapSettings.checked(pixels_per_degree, precision=precision, device=device)
    pictures = load_images(images)
    points, notes = load_fixations(fixations, pictures)

    from neurocomp.networks.devices import pick_device
    from neurocomp.salience.training import RECIPES, train

    epochs = epochs or RECIPES[kind].epochs
    weights, history = train(kind, pictures, points, settings, epochs, seed, progress)
    return TrainingResult(
        map=kind,
        n_images=len(pictures),
        n_fixations=sum(len(x) for x in points),
        training_gain=history,
        notes=notes,
        provenance=provenance(
            seed=seed,
            settings=settings,
            device=str(pick_device(settings.device)),
            hashes={"images": pictures.digest, "fixations": digest(*points)},
        ),
        weights=weights,
    )
