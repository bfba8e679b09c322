"""The steps of `neurocomp features`."""

import numpy as np

from neurocomp.commands.features import FeaturesOptions
from neurocomp.commands.features.result import EXPORTS, FeaturesResult, LayerShape
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError
from neurocomp.models.collection import Models
from neurocomp.models.naming import caveats_of, layered_models
from neurocomp.models.unscored import Unscored
from neurocomp.networks.export import activations
from neurocomp.networks.zoo import Model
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
    if len(sources := layered_models(options)) != 1:
        raise InputError(f"Features are exported for one model at a time, not {len(sources)}.")
    [model] = sources
    unscored = Unscored.of(Models([model], settings), options, progress)
    rdms, arrays = None, dict[str, np.ndarray]()
    if export == "rdms":
        [rdms], history = unscored.compute(progress)
    elif isinstance(model, Model) and unscored.images:
        file = out.stage / EXPORTS[export] if out else None
        arrays, extraction = activations(model, unscored.images, settings, progress, file)
        history = {"settings": settings, "networks": {model.name: extraction}}
    else:
        raise InputError("These features are in a file already. Only their RDMs can be exported.")
    return FeaturesResult(
        model=model.name,
        export=export,
        file=EXPORTS[export] if out else None,
        n_images=len(unscored.labels),
        images=unscored.labels,
        layers=[LayerShape(*layer) for layer in history["networks"][model.name].shapes.items()],
        center=settings.center,
        caveats=caveats_of(sources) + unscored.notes,
        provenance=provenance(seed=options.seed, hashes=unscored.hashes, **history),
        rdms=rdms,
        activations=arrays,
    )
