"""The steps of `neurocomp cka`."""

from neurocomp.commands.cka import CKAOptions
from neurocomp.commands.cka.result import CKAResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError
from neurocomp.models.collection import Models
from neurocomp.models.naming import caveats_of, layered_models
from neurocomp.models.unscored import Unscored
from neurocomp.options.models import Settings
from neurocomp.rsa.cka import checked_estimator, linear_cka
from neurocomp.storage.result_folder import ResultFolder


def run(options: CKAOptions, out: ResultFolder | None) -> CKAResult:
    """Compute each model's Euclidean RDMs, from which CKA follows."""
    settings = options.part(Settings, distance="euclidean")
    if len(sources := layered_models(options)) not in (1, 2):
        raise InputError(f"CKA takes one model or two, not {len(sources)}.")
    models = Unscored.of(Models([*sources], settings), options, options.progress)
    estimator = checked_estimator(options.estimator, len(models.labels))
    rdms, history = models.compute(options.progress)
    return CKAResult(
        a=models.names[0],
        b=models.names[-1],
        layers_a=rdms[0].names,
        layers_b=rdms[-1].names,
        n_images=len(models.labels),
        cka=linear_cka(rdms[0].values, rdms[-1].values, estimator).tolist(),
        estimator=estimator,
        caveats=caveats_of(sources) + models.notes,
        provenance=provenance(seed=options.seed, hashes=models.hashes, **history),
    )
