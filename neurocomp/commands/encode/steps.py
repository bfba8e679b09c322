"""The steps of `neurocomp encode`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from neurocomp.commands.encode import EncodeOptions, summary
from neurocomp.commands.encode.experiment import Experiment, experiment_of
from neurocomp.commands.encode.fitting import Opened, opened, validations
from neurocomp.commands.encode.result import EncodeResult, map_files, stems_of
from neurocomp.commands.encode.rows import AreaScore, VariancePart, VoxelScores
from neurocomp.commands.shared.cluster import connect
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError
from neurocomp.formats.fitted_models import FOLDER
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import as_list
from neurocomp.models.prf_models import PRFModel
from neurocomp.options.models import Settings
from neurocomp.salience.maps import Map
from neurocomp.storage.result_folder import ResultFolder

MOST_PARTITIONED = 3  # models


def run(options: EncodeOptions, out: ResultFolder | None) -> EncodeResult:
    """Read and split the responses, fit each model to each subject, and compare the models."""
    if not any(as_list(getattr(options, x)) for x in ("model", "features", "map", "model_rdms")):
        raise InputError(
            "Give a model to fit, such as --model resnet50_light, --map icf or --features FILE."
        )
    experiment = experiment_of(options)
    return evaluate(experiment, options, _reserve(experiment, options, out) if out else {})


def evaluate(
    experiment: Experiment, options: EncodeOptions, files: dict[tuple[str, str], Path]
) -> EncodeResult:
    """Fit and score the experiment's models, and save them to `files`, by model and subject."""
    areas, voxels, parts = list[AreaScore](), list[VoxelScores](), list[VariancePart]()
    notes, networks = [*experiment.notes], dict[str, Any]()
    with connect(options.cluster) as workers:
        for models in _in_groups(experiment, options):
            explained = []
            for subject, fit in validations(models, experiment, options, workers.map, files):
                for k, model in enumerate(models):
                    layers, radius = [*model.poolings], experiment.radius
                    voxels.append(summary.voxel_scores(model.name, layers, k, subject, fit, radius))
                    areas += summary.area_scores(voxels[-1], k, subject, fit, options.seed)
                explained += summary.explained(subject, fit)
            if len(models) > 1:
                parts += summary.variance_parts([x.name for x in models], explained)
            notes += [note for model in models for note in model.notes]
            networks |= {x.name: replace(x.extraction, pool=x.pool) for x in models if x.extraction}

    group, comparisons = summary.across_subjects(areas)
    scene, subjects = experiment.scene, experiment.subjects
    return EncodeResult(
        dataset=experiment.dataset,
        n_images=len(experiment.rows),
        models=tuple(experiment.candidates),
        subjects=tuple(x.name for x in subjects),
        units=experiment.units,
        length_unit=experiment.length_unit,
        results=summary.with_q(areas),
        group=group,
        comparisons=comparisons,
        variance_parts=parts,
        notes=notes,
        caveats=experiment.caveats,
        provenance=provenance(
            seed=options.seed,
            settings=options.part(Settings, pool="none"),
            networks=networks,
            hashes=experiment.hashes,
            **_design(experiment),
        ),
        images=tuple(scene.labels[k] for k in experiment.rows),
        folds={x.name: x.folds_among(len(experiment.rows)) for x in subjects},
        extent=(experiment.radius, experiment.radius * scene.aspect),
        voxels=voxels,
    )


def _in_groups(experiment: Experiment, options: EncodeOptions) -> Iterator[list[Opened]]:
    """The models that are fitted together: all, if their variance is partitioned, or else each."""
    names = [*experiment.candidates]
    if len(names) <= MOST_PARTITIONED:
        yield [opened(name, experiment, options) for name in names]
        return
    for name in names[1:]:  # A model that cannot be loaded should not waste the others' fits.
        opened(name, experiment, options)
    yield from ([opened(name, experiment, options)] for name in names)


def _reserve(
    experiment: Experiment, options: EncodeOptions, out: ResultFolder
) -> dict[tuple[str, str], Path]:
    """Check the files that will be written, and say where each fitted model goes.

    RDMs describe no new image, and a fit to shuffled responses predicts nothing.
    """
    stems = stems_of([*experiment.candidates], [x.name for x in experiment.subjects])
    saved = {}
    for (name, model), subject in product(experiment.candidates.items(), experiment.subjects):
        out.reserve(map_files(stem := stems[name, subject.name], subject.place))
        if options.save and not (options.shuffle or isinstance(model.source, RDMs)):
            out.reserve([file := f"{FOLDER}/{stem}.h5"])
            saved[name, subject.name] = out.stage / file
    return saved


def _design(experiment: Experiment) -> dict[str, Any]:
    """What the methods text says about the splits, the pRFs and the maps."""
    subjects, sources = experiment.subjects, experiment.candidates
    maps = {name: x.source for name, x in sources.items() if isinstance(x.source, Map)}
    of_prfs = {name: x.source.map for name, x in sources.items() if isinstance(x.source, PRFModel)}
    return {
        "holds_out_runs": all(x.voxelwise.splits.holds_out_runs for x in subjects),
        "removes_run_means": any(x.voxelwise.splits.trials.baselines is not None for x in subjects),
        "measured_prfs": any(x.voxelwise.prfs is not None for x in subjects),
        "maps": {
            name: {"settings": x.settings, "pool": sources[name].pool} for name, x in maps.items()
        },
        "prf_models": {name: {"settings": x.settings} for name, x in of_prfs.items()},
        "rdm_models": [name for name, x in sources.items() if isinstance(x.source, RDMs)],
    }
