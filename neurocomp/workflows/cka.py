"""`neurocomp cka`: how alike the layers of two networks are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from neurocomp.data.images import ImageSource
from neurocomp.data.subjects import distinct
from neurocomp.errors import InputError
from neurocomp.networks.features import layer_rdms
from neurocomp.networks.settings import Settings
from neurocomp.networks.zoo import ModelSource
from neurocomp.progress import Progress, silent
from neurocomp.rsa.cka import checked_estimator, linear_cka
from neurocomp.workflows import inputs
from neurocomp.workflows.inputs import Several
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result


@dataclass(frozen=True, kw_only=True)
class CKAResult(Result):
    a: str
    b: str
    layers_a: tuple[str, ...]
    layers_b: tuple[str, ...]
    n_images: int
    cka: list[list[float]]  # (layers of a, layers of b)
    estimator: str = "plain"  # The default is for stored results, from before there was a choice.
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)


def run_cka(
    model: "Several[ModelSource]",
    *,
    dataset: str | None = None,
    images: ImageSource | None = None,
    estimator: str = "debiased",
    seed: int = 0,
    layers: str | Sequence[str] | None = None,
    input_size: int | None = None,
    precision: str = "fp32",
    device: str = "auto",
    memory: float | None = None,
    batch_size: int | None = None,
    cache: bool = True,
    progress: Progress = silent,
) -> CKAResult:
    """Linear CKA between all layers of two networks, or of one network with itself.

    The options are those of `neurocomp cka --help`.
    """
    settings = Settings.checked(
        layers, "euclidean", input_size, precision, device, memory, batch_size, cache
    )
    networks = inputs.networks(model, input_size, seed)
    if len(networks) not in (1, 2):
        raise InputError(f"CKA takes one model or two, not {len(networks)}.")
    pictures = inputs.stimuli(images, dataset, progress)
    estimator = checked_estimator(estimator, len(pictures))
    names = distinct([network.name for network in networks])
    rdms, extractions = zip(
        *(layer_rdms(network, pictures, settings, progress) for network in networks), strict=True
    )
    return CKAResult(
        a=names[0],
        b=names[-1],
        layers_a=rdms[0].names,
        layers_b=rdms[-1].names,
        n_images=len(pictures),
        cka=linear_cka(rdms[0].values, rdms[-1].values, estimator).tolist(),
        estimator=estimator,
        caveats=inputs.caveats(networks),
        provenance=provenance(
            seed=seed,
            settings=settings,
            hashes={"images": pictures.digest},
            networks=dict(zip(names, extractions, strict=True)),
        ),
    )
