"""The steps of `neurocomp cka`."""

from neurocomp.commands.cka import CKAOptions
from neurocomp.commands.cka.result import CKAResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.choosing import stimuli_of
from neurocomp.errors import InputError
from neurocomp.labelled.subjects import distinct
from neurocomp.models.naming import caveats_of, resolve_networks
from neurocomp.networks.rdms import layer_rdms
from neurocomp.options.models import Settings
from neurocomp.rsa.cka import checked_estimator, linear_cka
from neurocomp.storage.result_folder import ResultFolder


def run(options: CKAOptions, out: ResultFolder | None) -> CKAResult:
    """Compute each network's Euclidean RDMs, from which CKA follows."""
    settings = options.part(Settings, distance="euclidean")
    networks = resolve_networks(options.model, options.input_size, options.seed)
    if len(networks) not in (1, 2):
        raise InputError(f"CKA takes one model or two, not {len(networks)}.")
    pictures = stimuli_of(options.images, options.dataset, options.progress)
    estimator = checked_estimator(options.estimator, len(pictures))
    names = distinct([network.name for network in networks])
    rdms, extractions = zip(
        *(layer_rdms(network, pictures, settings, options.progress) for network in networks),
        strict=True,
    )
    return CKAResult(
        a=names[0],
        b=names[-1],
        layers_a=rdms[0].names,
        layers_b=rdms[-1].names,
        n_images=len(pictures),
        cka=linear_cka(rdms[0].values, rdms[-1].values, estimator).tolist(),
        estimator=estimator,
        caveats=caveats_of(networks),
        provenance=provenance(
            seed=options.seed,
            settings=settings,
            hashes={"images": pictures.digest},
            networks=dict(zip(names, extractions, strict=True)),
        ),
    )
