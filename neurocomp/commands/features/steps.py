"""The steps of `neurocomp features`."""

import numpy as np

from neurocomp.commands.features import FeaturesOptions
from neurocomp.commands.features.result import EXPORTS, FeaturesResult, LayerShape
from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.choosing import stimuli_of
from neurocomp.errors import InputError
from neurocomp.models.naming import caveats_of, resolve_networks
from neurocomp.networks.export import activations
from neurocomp.networks.rdms import layer_rdms
from neurocomp.options.models import Settings
from neurocomp.storage.result_folder import ResultFolder


def run(options: FeaturesOptions, out: ResultFolder | None) -> FeaturesResult:
    """Run one network on the images. With `out`, activations are streamed to their file."""
    export, progress = options.export, options.progress
    if out:
        out.reserve([EXPORTS[export]])
    settings = options.part(Settings)
    if export == "activations" and settings.center != "none":
        raise InputError("--center goes with --export rdms. Activations are exported as they are.")
    if len(networks := resolve_networks(options.model, options.input_size, options.seed)) != 1:
        raise InputError(f"Features are exported for one model at a time, not {len(networks)}.")
    [network] = networks
    pictures = stimuli_of(options.images, options.dataset, progress)
    rdms, arrays = None, dict[str, np.ndarray]()
    if export == "rdms":
        rdms, extraction = layer_rdms(network, pictures, settings, progress)
    else:
        file = out.stage / EXPORTS[export] if out else None
        arrays, extraction = activations(network, pictures, settings, progress, file)
    return FeaturesResult(
        model=network.name,
        export=export,
        file=EXPORTS[export] if out else None,
        n_images=len(pictures),
        images=pictures.labels,
        layers=[LayerShape(*layer) for layer in extraction.shapes.items()],
        center=settings.center,
        caveats=caveats_of(networks),
        provenance=provenance(
            seed=options.seed,
            settings=settings,
            hashes={"images": pictures.digest},
            networks={network.name: extraction},
        ),
        rdms=rdms,
        activations=arrays,
    )
