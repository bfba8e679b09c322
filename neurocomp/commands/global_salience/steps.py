"""The steps of `neurocomp global-salience`."""

from functools import partial
from statistics import NormalDist

import numpy as np

from neurocomp.commands.global_salience import GlobalSalienceOptions
from neurocomp.commands.global_salience.result import GlobalSalienceResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.datasets.published_trials import NAME, load_published
from neurocomp.errors import InputError
from neurocomp.formats.trials import load_trials
from neurocomp.salience import choice_analyses as analyses
from neurocomp.salience.choice_evaluation import GRID, evaluate
from neurocomp.salience.choice_summaries import (
    categories_of,
    correlations_with,
    design_of,
    subjects_of,
)
from neurocomp.salience.choices import standard_errors
from neurocomp.salience.competing import Stimuli
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder


def run(options: GlobalSalienceOptions, out: ResultFolder | None) -> GlobalSalienceResult:
    """Fit the model of choices, and relate its scores to dwell time and to maps."""
    settings, progress = options.part(MapSettings), options.progress
    if options.images is None and (options.fixations is not None or options.map):
        raise InputError("--fixations and --map need --images.")
    data, local = (
        load_published(progress) if options.trials is None else (load_trials(options.trials), {})
    )
    design = design_of(data)
    stimuli = (
        None
        if options.images is None
        else Stimuli(data, options.images, options.fixations, options.map, settings)
    )

    chosen, w, evaluation = evaluate(design, options.c, options.seed, partial(progress, "Fitting"))
    n = len(data.images)
    margins = NormalDist().inv_cdf(0.975) * standard_errors(design, chosen, w)
    w[n : n + 2] = np.where([design.task.any(), design.familiarity.any()], w[n : n + 2], np.nan)
    *intervals, task_ci, familiarity_ci = zip(
        (w[: n + 2] - margins).tolist(), (w[: n + 2] + margins).tolist(), strict=True
    )
    local |= stimuli.measure(progress) if stimuli else {}
    correlations, measures = correlations_with(data, w[:n], local)
    notes = [*data.notes, *(stimuli.notes if stimuli else [])]
    if unused := len(data.choice) - len(design.y):
        notes.append(
            f"{unused:,} trials without a usable first fixation count for dwell time at most."
        )
    if options.c is None and chosen in GRID[[0, -1]]:
        notes.append(
            f"C = {chosen:g} is at the end of its grid, and sets the scale of the scores. See --c."
        )
    if len(data.subjects) < 2:
        notes.append("With one subject, none can be held out, and there is no ANOVA.")
    return GlobalSalienceResult(
        dataset=NAME if options.trials is None else None,
        n_trials=len(design.y),
        c=chosen,
        task=float(w[n]),
        task_ci=task_ci,
        familiarity=float(w[n + 1]),
        familiarity_ci=familiarity_ci,
        share_left=float(np.mean(design.y < 0)),
        scores=dict(zip(data.images, w[:n].tolist(), strict=True)),
        intervals=dict(zip(data.images, intervals, strict=True)),
        evaluation=evaluation,
        categories=categories_of(data, w[:n]),
        subjects=subjects_of(data, w[n + 2 :]),
        anovas=[*analyses.anovas(data)],
        correlations=correlations,
        notes=notes,
        caveats=[x.caveat for x in stimuli.maps if x.caveat] if stimuli else [],
        provenance=provenance(
            seed=options.seed,
            c=options.c,
            settings=stimuli and settings,
            hashes={
                "trials": digest(*design),
                "images": stimuli and stimuli.images.digest,
                "maps": stimuli and stimuli.hashes,
            },
        ),
        image_measures=measures,
    )
