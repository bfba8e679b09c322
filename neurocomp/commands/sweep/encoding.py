"""A sweep's encoding models: a task for each model and recording, and the tests between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neurocomp.commands.encode import EncodeOptions, summary
from neurocomp.commands.encode.candidates import candidates_of
from neurocomp.commands.encode.experiment import Experiment, experiment_of
from neurocomp.commands.encode.result import EncodeResult
from neurocomp.commands.encode.steps import evaluate
from neurocomp.commands.shared.cluster import stop_if_cancelled
from neurocomp.commands.shared.provenance import as_json
from neurocomp.commands.sweep.scoring import OWN, identity_of
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.models.controls import control_named
from neurocomp.models.naming import is_features, specs_of
from neurocomp.options.models import Settings
from neurocomp.salience.maps import Map
from neurocomp.storage.cache import cache_key, digest

type Job = tuple[int, dict[str, Any] | str]
"""The place of a recording, and a model: its keywords for `encode`, or the name of a file's."""


class Encoding:
    """The task of fitting one model to one recording. Building it reads and checks the data.

    Files of features and of RDMs have their own order of images, and bear on the folds. So they are
    all matched with the responses here, and every task starts from the same experiment.
    """

    def __init__(self, recordings: Sequence[EncodeOptions]) -> None:
        specs = specs_of(first := recordings[0])
        files = [x for x in specs if is_features(x) or control_named(x.model)]
        self.networks = [x for x in specs if not is_features(x) and not control_named(x.model)]
        self.maps, self.uses_cache = as_list(first.map), first.cache
        only_files: dict[str, Any] = {
            "model": files,
            "weights": None,
            "features": None,
            "map": None,
        }
        self._experiments = [experiment_of(replace(x, **only_files)) for x in recordings]
        self._hashes = [x.hashes for x in self._experiments]
        no_models: dict[str, Any] = only_files | {"model": None, "model_rdms": None}
        self._options = [replace(x, **no_models, progress=stop_if_cancelled) for x in recordings]
        self.files = [*self._experiments[0].candidates]
        self.titles = [f"{x.dataset or OWN} {x.subjects[0].name}" for x in self._experiments]

    def key(self, job: Job) -> str:
        """The cache's key for a job's result."""
        experiment, options = self._experiment(job), self._options[job[0]]
        scene, identities = experiment.scene, list[Any]()
        for name, x in experiment.candidates.items():
            if isinstance(x.source, RDMs):
                identity: Any = digest(x.source.values, x.source.names)
            elif isinstance(x.source, Map):
                identity = scene.pictures and x.source.fingerprint(scene.pictures)
            else:
                settings = options.part(Settings, pool="none")
                identity = identity_of(x.source, settings, scene.pictures, len(scene.labels))
            identities.append((name, x.pool, identity))
        return cache_key(options.for_cache(), self._hashes[job[0]], scene.labels, identities)

    def __call__(self, job: Job) -> EncodeResult:
        options = self._options[job[0]]
        result = evaluate(self._experiment(job), options, {})
        result.provenance.update(as_json(options=options.recorded()))
        return result

    def _experiment(self, job: Job) -> Experiment:
        """The job's recording, with its model alone."""
        place, model = job
        experiment = self._experiments[place]
        if isinstance(model, str):
            return replace(experiment, candidates={model: experiment.candidates[model]})
        options = replace(self._options[place], **model)
        own = candidates_of(options, experiment.scene.pictures, experiment.maps)
        return replace(experiment, candidates=own.by_name, caveats=experiment.caveats + own.caveats)


def merged(results: Sequence[EncodeResult]) -> EncodeResult:
    """Several models' results on the same responses as one, with the best model first."""
    ranked = sorted(results, key=lambda result: -sum(x.r for x in result.results))
    first, rows = ranked[0], [row for x in ranked for row in x.results]
    group, comparisons = summary.across_subjects(rows)
    of_models = {
        key: {name: value for x in ranked for name, value in x.provenance[key].items()}
        for key in ("networks", "maps", "prf_models")
    }
    rdm_models = [name for x in ranked for name in x.provenance["rdm_models"]]
    return replace(
        first,
        models=tuple(name for x in ranked for name in x.models),
        results=summary.with_q(rows),
        group=group,
        comparisons=comparisons,
        variance_parts=[],
        notes=[*dict.fromkeys(note for x in ranked for note in x.notes)],
        caveats=[*dict.fromkeys(caveat for x in ranked for caveat in x.caveats)],
        provenance=first.provenance | of_models | {"rdm_models": rdm_models},
        voxels=[scores for x in ranked for scores in x.voxels],
    )
