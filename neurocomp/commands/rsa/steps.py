"""The steps of `neurocomp rsa`."""

from dataclasses import replace

import numpy as np

from neurocomp.commands.rsa import RSAOptions
from neurocomp.commands.rsa.analysis import Analysis, hashes_of, models_of, under_both_centerings
from neurocomp.commands.rsa.result import RSAResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.models.naming import caveats_of
from neurocomp.rsa.centering import ADJECTIVE, COUNTERPART, SideBySide
from neurocomp.rsa.results import Evaluation
from neurocomp.rsa.scored import tested
from neurocomp.storage.cache import cache_key, cached, digest
from neurocomp.storage.result_folder import ResultFolder


def run(options: RSAOptions, out: ResultFolder | None) -> RSAResult:
    """Read the brain's RDMs, compute the models', and score those both raw and centred."""
    (models := models_of(options)).require_some()
    analysis = Analysis(options, models)
    computed, history = analysis.compute(models, analysis.names, options.progress)
    rdms, counterparts = (part | analysis.ready_made for part in computed)
    seeds, always_split = models.seeds(analysis.names), any(len(x) > 1 for x in rdms.values())
    has_pairs = len(analysis.names) + len(analysis.ready_made) > 1

    def evaluated(rdms: dict[str, RDMs], is_counterpart: bool) -> Evaluation:
        """A counterpart needs a bootstrap only for the tests between models."""
        bootstrap = 0 if is_counterpart and not has_pairs else options.bootstrap
        suffix = f", {ADJECTIVE[COUNTERPART[options.center]]}" if is_counterpart else ""

        def progress(task: str, done: int, total: int) -> None:
            options.progress(task + suffix, done, total)

        def compute() -> tuple[Evaluation, np.ndarray]:
            scored = analysis.score(rdms, seeds, bootstrap, always_split, progress)
            return tested(scored), np.empty(0)

        settings = replace(options, center="none").for_cache()  # The RDMs show their centring.
        layers = [x.names for x in rdms.values()]
        data = analysis.digest, hashes_of(rdms), layers, seeds, always_split, bootstrap
        return cached(cache_key(settings, *data), Evaluation, compute, options.cache)[0]

    both = under_both_centerings(evaluated, rdms, counterparts)
    evaluation = SideBySide(*both, options.center, analysis.ready_made).evaluation()
    brain, images = analysis.brain, analysis.images
    return RSAResult(
        **vars(replace(evaluation, notes=evaluation.notes + analysis.notes)),
        dataset=analysis.dataset,
        roi=analysis.roi,
        subjects=brain.names,
        images=brain.labels or (),
        categories=images.categories if images else None,
        center=options.center,
        caveats=caveats_of(models.computed) + analysis.caveats,
        provenance=provenance(
            seed=options.seed,
            bootstrap=options.bootstrap,
            brain_distance=brain.distance if as_list(options.responses) else None,
            brain_methods=analysis.brain_methods,
            hashes={
                "images": images and images.digest,
                "brain": digest(brain.values),
                "rdms": hashes_of(rdms),
            },
            **history,
        ),
        brain=brain,
        model_rdms={
            model.name: _mean([rdms[name] for name in seeds.get(model.name, [model.name])])
            for model in evaluation.models
        },
    )


def _mean(seeds: list[RDMs]) -> RDMs:
    """A model's layers, averaged over the networks that differ only in their seed."""
    return (
        replace(seeds[0], values=np.mean([x.values for x in seeds], axis=0))
        if seeds[1:]
        else seeds[0]
    )
