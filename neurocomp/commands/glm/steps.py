"""The steps of `neurocomp glm`."""

from functools import partial
from itertools import compress

import numpy as np

from neurocomp.commands.glm import GLMOptions
from neurocomp.commands.glm.result import GLMResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError, about, choose, listing
from neurocomp.formats.bold.acquisitions import (
    confounds_of_runs,
    for_each_run,
    open_runs,
    refuse_copies,
)
from neurocomp.formats.bold.events import Events, load_events, spell_alike
from neurocomp.glm import design_matrix, fit_run, run_shares, typical_durations
from neurocomp.labelled.alignment import label_key
from neurocomp.labelled.bold import omission_notes
from neurocomp.labelled.images import natural_key
from neurocomp.labelled.responses import MAX_RESPONSES, Responses
from neurocomp.labelled.sources import as_list
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder

_NOISE_SAMPLES = 500  # residuals that are kept of each voxel, over all runs
_SILENCE = 1  # seconds after an onset, in which BOLD shows nothing yet


def run(options: GLMOptions, out: ResultFolder | None) -> GLMResult:
    """Build and check every run's design, and then fit the runs one at a time."""
    progress = options.progress
    runs, sources, identity, _ = open_runs(options.bold, options.tr, options.mask, uneven=True)
    starts = [run.start(options.start_time) for run in runs.runs]
    others = [*map(label_key, as_list(options.nuisance))]
    logs = [
        load_events(x, options.condition, others)
        for x in for_each_run(options.events, sources, "--events")
    ]
    notes, spelling = [*runs.notes], spell_alike(logs)
    if n_unnamed := sum(log.n_unnamed for log in logs):
        notes.append(f"{n_unnamed} events name no condition, and count as baseline.")
    if n_impulses := sum(log.n_without_duration for log in logs):
        notes.append(f"{n_impulses} events have no duration (n/a), and are modelled as impulses.")
    known = {label_key(name): name for name in spelling.values()}
    ignored = {known[choose("condition", key, known)] for key in others}
    if not (images := tuple(sorted(set(known.values()) - ignored, key=natural_key))):
        raise InputError("Every condition is a --nuisance.")

    typical = typical_durations(
        np.concatenate([log.durations for log in logs]),
        [spelling[x] for log in logs for x in log.conditions],
    )
    builders, designs = [], []
    regressors_by_run, confound_names = confounds_of_runs(
        runs, sources, options.confounds, options.regress
    )
    for run, log, regressors in zip(runs.runs, logs, regressors_by_run, strict=True):
        with about(run.name):
            times = run.times(runs.tr, options.start_time)
            _check_timing(log, times)
            seen = log.onsets < times[-1] - _SILENCE
            conditions = [spelling[x] for x in compress(log.conditions, seen)]
            timing = times, log.onsets[seen], log.durations[seen]
            builders.append(
                partial(design_matrix, *timing, conditions, regressors, options.hrf, typical)
            )
            designs.append(builders[-1]())
    shares, is_weighted = run_shares(designs, images)
    if lost := [f"{x} in run {k}" for k, share in enumerate(shares, 1) for x in share.lost]:
        notes.append(f"Left out, as that run says too little about the image: {listing(lost, 6)}.")
    if is_weighted:
        notes.append(
            "The responses to the images overlap, so runs are weighted by their precision."
        )
    trials = [(name, str(k)) for k, share in enumerate(shares, 1) for name in share.kept]
    if len(trials) * runs.n_voxels > MAX_RESPONSES:
        raise InputError(f"There would be over {MAX_RESPONSES:,} responses. Give a --mask.")

    sums = np.zeros((2, len(images), runs.n_voxels), np.float32)  # of β, and of its variance
    betas, noise, contents, hashes, n_unsteady, is_dark = [], [], [], [], [], []
    n_samples = min(_NOISE_SAMPLES, MAX_RESPONSES // runs.n_voxels)
    samples = np.diff(np.linspace(0, n_samples, len(designs) + 1).astype(int))
    for k, (run, share) in enumerate(zip(runs.runs, shares, strict=True)):
        progress("Fitting runs", k, len(designs))
        scaled = run.read()
        n_unsteady.append(skipped := scaled.n_unsteady)
        is_dark.append(scaled.is_dark)
        contents.append(digest(scaled.values))
        refuse_copies(sources, contents)
        with about(run.name):
            matrix, conditions = builders[k](n_skipped=skipped) if skipped else designs[k]
        hashes.append(digest(contents[-1], matrix))
        steady = scaled.values[skipped:]
        fit = fit_run(steady, matrix, len(conditions), samples[k], share.contrasts, len(designs))
        n_kept = len(share.kept)
        betas.append(fit.betas[:n_kept].copy())
        noise.append(fit.noise)
        sums[:, share.rows] += fit.betas[n_kept:], fit.variances[n_kept:]
    progress("Fitting runs", len(designs), len(designs))
    notes += omission_notes([run.name for run in runs.runs], n_unsteady, is_dark)
    combined = sums[0] / (np.sqrt(sums[1].clip(min=1e-30)) if options.statistic == "t" else 1)
    if not (valid := np.isfinite(combined).all(axis=0)).any():
        raise InputError("Every voxel is constant or has missing values.")

    shown, run_labels = zip(*trials, strict=True)
    by_run = Responses(
        np.vstack(betas),
        shown,
        runs.voxels,
        runs=run_labels,
        place=runs.place,
        noise=np.vstack(noise),
    )
    responses = Responses(combined, images, runs.voxels, place=runs.place, by_run=by_run).of(
        identity
    )
    if runs.place:
        responses = responses.at(np.flatnonzero(valid))
    assert responses.by_run
    return GLMResult(
        statistic=options.statistic,
        n_runs=len(designs),
        n_images=len(images),
        n_voxels=int(valid.sum()),
        tr=runs.tr,
        images=images,
        confounds=confound_names,
        notes=notes,
        provenance=provenance(
            hrf=options.hrf,
            start_time=starts[-1],
            n_unsteady=n_unsteady,
            is_weighted=is_weighted,
            is_spectrum_corrected=True,
            hashes={"runs": hashes},
        ),
        responses=responses,
        by_run=responses.by_run,
    )


def _check_timing(log: Events, times: np.ndarray) -> None:
    end = 2 * times[-1] - times[-2]
    if (outside := log.onsets[(log.onsets > end) | (log.onsets < -24)]).size:
        raise InputError(
            f"It ends at {end:g} s, but has events at {listing(outside, 3)}. "
            "Onsets are seconds from the first volume. Is the TR right?"
        )
    if np.median(log.durations) > end / 4:
        raise InputError(f"It ends at {end:g} s, and events last {log.durations[0]:g}. Seconds?")
