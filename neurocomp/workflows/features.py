"""`neurocomp features`: a network's layer RDMs or activations, for use elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.images import ImageSource
from neurocomp.data.rdms import RDMs
from neurocomp.data.result_folder import ResultFolder
from neurocomp.errors import InputError, choose
from neurocomp.networks.features import activations, layer_rdms
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import ModelSource
from neurocomp.progress import Progress, silent
from neurocomp.workflows import inputs
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

FILES = {"rdms": "rdms.h5", "activations": "activations.h5"}


@dataclass(frozen=True)
class LayerShape:
    name: str
    shape: tuple[int, ...]  # for one image


@dataclass(frozen=True, kw_only=True)
class FeaturesResult(Result):
    model: str
    export: str
    file: str | None  # below `out`
    n_images: int
    images: tuple[str, ...]
    layers: list[LayerShape]
    center: str = "none"
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    rdms: RDMs | None = field(repr=False)
    activations: dict[str, np.ndarray] = field(repr=False)  # empty if they went to a file


def run_features(
    model: ModelSource,
    *,
    dataset: str | None = None,
    images: ImageSource | None = None,
    export: str = "rdms",
    seed: int = 0,
    layers: str | Sequence[str] | None = None,
    distance: str = "correlation",
    center: str = "none",
    input_size: int | None = None,
    precision: str = "fp32",
    device: str = "auto",
    memory: float | None = None,
    batch_size: int | None = None,
    cache: bool = True,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> FeaturesResult:
    """Compute one network's layer RDMs or, with `export="activations"`, its activations.

    The options are those of `neurocomp features --help`.
    """
    export = choose("export", export, FILES)
    if out:
        out.reserve([FILES[export]])
    settings = Settings.checked(
        layers, distance, input_size, precision, device, memory, batch_size, cache, center
    )
    if export == "activations" and settings.center != "none":
        raise InputError("--center goes with --export rdms. Activations are exported as they are.")
    if len(networks := inputs.networks(model, input_size, seed)) != 1:
        raise InputError(f"Features are exported for one model at a time, not {len(networks)}.")
    [network] = networks
    pictures = inputs.stimuli(images, dataset, progress)
    rdms, arrays = None, dict[str, np.ndarray]()
    if export == "rdms":
        rdms, extraction = layer_rdms(network, pictures, settings, progress)
    else:
        file = out.stage / FILES[export] if out else None
        arrays, extraction = activations(network, pictures, settings, progress, file)
    return FeaturesResult(
        model=network.name,
        export=export,
        file=FILES[export] if out else None,
        n_images=len(pictures),
        images=pictures.labels,
        layers=[LayerShape(*layer) for layer in extraction.shapes.items()],
        center=settings.center,
        caveats=inputs.caveats(networks),
        provenance=provenance(
            seed=seed,
            settings=settings,
            hashes={"images": pictures.digest},
            networks={network.name: extraction},
        ),
        rdms=rdms,
        activations=arrays,
    )
