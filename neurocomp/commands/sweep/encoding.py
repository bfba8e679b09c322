"""A sweep's encoding models: a task for each model and recording, and the tests between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neurocomp.commands.encode import EncodeOptions, run_encode, summary
from neurocomp.commands.encode.candidates import candidates_of
from neurocomp.commands.encode.experiment import Experiment
from neurocomp.commands.encode.result import EncodeResult
from neurocomp.commands.shared.cluster import stop_if_cancelled
from neurocomp.commands.shared.running import run_command
from neurocomp.commands.sweep.scoring import identity_of
from neurocomp.errors import InputError
from neurocomp.labelled.rdms import RDMs
from neurocomp.models.naming import is_features, specs_of
from neurocomp.options.models import Settings
from neurocomp.salience.maps import Map
from neurocomp.storage.cache import cache_key, digest

NO_MODELS: dict[str, Any] = dict.fromkeys(["model", "weights", "features", "map", "model_rdms"])


class Recording:
    """One set of responses, to which each model is fitted apart. Building it checks the data."""

    def __init__(self, options: EncodeOptions) -> None:
        # Without pictures, only the models' files say how many images there are.
        files = [x for x in specs_of(options) if is_features(x)][:1]
        stand_ins: dict[str, Any] = {
            "model": files,
            "model_rdms": None if files else options.model_rdms,
        }
        needs_files = options.responses and options.images is None
        experiment = Experiment(replace(options, **NO_MODELS | (stand_ins if needs_files else {})))
        self._options = replace(options, **NO_MODELS, progress=stop_if_cancelled)
        self._scene, self._maps = experiment.scene, experiment.maps
        self._hashes = experiment.hashes, experiment.scene.labels
        self.title = f"{experiment.dataset} {experiment.subjects[0].name}"

    def job(self, model: dict[str, Any]) -> tuple[EncodeOptions, str]:
        """The options for one model, which `model` gives as keywords, and its key in the cache."""
        options, pictures = replace(self._options, **model), self._scene.pictures
        settings, identities = options.part(Settings, pool="none"), list[Any]()
        for name, x in candidates_of(options, pictures, self._maps).by_name.items():
            if isinstance(x.source, RDMs):
                identity: Any = digest(x.source.values, x.source.names, x.source.labels)
            elif isinstance(x.source, Map):
                identity = pictures and x.source.fingerprint(pictures)
            else:
                identity = identity_of(x.source, settings, pictures, len(self._scene.labels))
            identities.append((name, x.pool, identity))
        return options, cache_key(options.for_cache(), self._hashes, identities)


def encode(options: EncodeOptions) -> EncodeResult:
    """The task of one model and recording."""
    return run_command(vars(run_encode)["command"], options)


def merged(results: Sequence[EncodeResult]) -> EncodeResult:
    """Several models' results on the same responses as one, with the best model first."""
    ranked = sorted(results, key=lambda result: -sum(x.r for x in result.results))
    first, rows = ranked[0], [row for x in ranked for row in x.results]
    if other := next((x for x in ranked if x.images != first.images), None):
        raise InputError(
            f"{first.models[0]} and {other.models[0]} name the images differently, so they cannot "
            "be compared. Name them alike, or give `images`."
        )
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
