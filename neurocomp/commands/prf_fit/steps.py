"""The steps of `neurocomp prf-fit`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from neurocomp.commands.prf_fit import PRFFitOptions
from neurocomp.commands.prf_fit.result import PRFFitResult
from neurocomp.commands.shared.cluster import connect
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError, listing
from neurocomp.formats.bold.acquisitions import (
    confounds_of_runs,
    for_each_run,
    open_runs,
    refuse_copies,
)
from neurocomp.formats.bold.apertures import load_apertures
from neurocomp.labelled.bold import omission_notes
from neurocomp.prf.flags import GOOD_R2, Flag
from neurocomp.storage.cache import digest
from neurocomp.storage.result_folder import ResultFolder

if TYPE_CHECKING:
    from neurocomp.prf.fitting import Fit

MAX_VALUES = 2_000_000_000  # volumes × voxels, over all runs
_FEWEST_VOLUMES = 20
_FEWEST_FREE = 8  # volumes of a run, beyond those that its drift and confounds take up


def run(options: PRFFitOptions, out: ResultFolder | None) -> PRFFitResult:
    """Check the runs against their apertures, read them, and fit every voxel."""
    model, progress = options.model, options.progress
    device = "cpu" if options.cluster and options.device == "auto" else options.device
    runs, files, identity, areas = open_runs(options.bold, options.tr, options.mask)
    if runs.n_voxels * sum(run.n_volumes for run in runs.runs) > MAX_VALUES:
        raise InputError(f"The runs hold over {MAX_VALUES:,} values. Give a --mask.")
    sources = for_each_run(options.apertures, files, "--apertures", binding=["subject"])
    distinct = {id(x): x for x in sources}
    loaded = {
        key: load_apertures(source, options.aperture_axes) for key, source in distinct.items()
    }
    frames, aspects = zip(*(loaded[id(source)] for source in sources), strict=True)
    if len({x.shape[1:] for x in frames}) > 1:
        raise InputError("The runs' apertures differ in size.")
    for run, shown in zip(runs.runs, frames, strict=True):
        if run.n_volumes != len(shown) or run.n_volumes < _FEWEST_VOLUMES:
            raise InputError(
                f"{run.name} has {run.n_volumes} volumes, and its apertures {len(shown)} frames. "
                f"Each volume needs one, and a run {_FEWEST_VOLUMES} or more. Arrays are "
                "(time, voxels) and, unless --aperture-axes says otherwise, (time, H, W)."
            )
    regressors, confound_names = confounds_of_runs(runs, files, options.confounds, options.regress)
    starts = [run.start(options.start_time) for run in runs.runs]

    from neurocomp.devices import exact_arithmetic, pick_device
    from neurocomp.prf.fitting import fit_runs
    from neurocomp.prf.mapping import Stimulus
    from neurocomp.prf.session import MappingRun

    where = pick_device(device)
    mapping: list[MappingRun] = []
    is_dark = []
    for run, start, nuisance in zip(runs.runs, starts, regressors, strict=True):
        progress("Reading runs", len(mapping), len(runs.runs))
        scan = run.read()
        is_dark.append(scan.is_dark)
        mapping.append(MappingRun(scan.values, runs.tr, start, scan.n_unsteady, nuisance))
        if run.n_volumes - mapping[-1].nuisance.shape[1] < _FEWEST_FREE:
            raise InputError(
                f"Drift and {nuisance.shape[1]} confounds leave too little of the {run.n_volumes} "
                f"volumes of {run.name} to fit. Choose fewer, with --regress."
            )
    progress("Reading runs", len(mapping), len(mapping))
    refuse_copies(files, hashes := [digest(run.bold) for run in mapping])
    if not np.isfinite([run.bold[0] for run in mapping]).all(axis=0).any():
        raise InputError("Every voxel is constant or has missing values.")
    extent = options.radius, options.radius * aspects[0]
    with connect(options.cluster) as workers, exact_arithmetic(where):
        stimulus = Stimulus(frames, extent, where)
        fit = fit_runs(mapping, stimulus, model, options.hrf == "estimate", progress, workers.map)

    fitted, n_unsteady = np.isfinite(fit.r2), [run.n_unsteady for run in mapping]
    run_names = [run.name for run in runs.runs]
    notes = [*runs.notes, *(areas.notes if areas else ())]
    notes += omission_notes(run_names, n_unsteady, is_dark) + _design_notes(fit, run_names)
    if options.hrf == "estimate" and not fit.hrf_voxels:
        notes.append("No voxel fits well enough to estimate the HRF from, so it is SPM's.")
    if aspects[0] > 1:
        notes.append(
            "The apertures are taller than wide. If they are (time, x, y): --aperture-axes txy."
        )
    # Outside a mask of their own, brain images are mostly empty: those voxels get no row.
    rows = np.flatnonzero(fitted | (runs.place is None))
    place = runs.place[rows] if runs.place else None
    columns: dict[str, Any] = {
        "voxel": place.labels() if place else runs.voxels or tuple(map(str, rows)),
        **{name: getattr(fit, name)[rows] for name in ("x", "y", "sigma", "r2")},
    }
    if areas and place and areas.names_areas:
        columns["roi"] = [areas.rois[k] for k in place.shared(areas.place, ("BOLD", "mask"))[1]]
    extras = {
        "cv_r2": fit.cv_r2,
        **fit.extras,
        "size_bound": fit.size_bound,
        "amplitude": fit.amplitude,
        "eccentricity": np.hypot(fit.x, fit.y),
        "angle": np.degrees(np.arctan2(fit.y, fit.x)) % 360,
    }
    columns |= {name: x[rows] for name, x in extras.items() if x is not None}
    columns["flag"] = np.take([flag.label for flag in Flag], fit.flag[rows]).tolist()
    columns |= {"grid": [str(place.grid)] * len(rows)} if place else {}
    columns |= {"subject": [identity.subject] * len(rows)} if identity.subject else {}
    return PRFFitResult(
        model=model,
        n_runs=len(mapping),
        n_voxels=runs.n_voxels,
        n_fitted=int(fitted.sum()),
        n_good=int(np.sum(fit.r2 > GOOD_R2)),
        median_r2=float(np.median(fit.r2[fitted])),
        median_cv_r2=np.nan if fit.cv_r2 is None else float(np.median(fit.cv_r2[fitted])),
        tr=runs.tr,
        extent=extent,
        hrf={**fit.hrf._asdict(), "n_voxels": fit.hrf_voxels},
        flags={flag.label: int(np.sum(fit.flag == flag)) for flag in Flag},
        confounds=confound_names,
        n_unsteady=n_unsteady,
        notes=notes,
        provenance=provenance(
            device=str(where),
            start_times=starts,
            halves=fit.halves and [[run_names[k] for k in half] for half in fit.halves],
            hashes={
                "bold": digest(*hashes),
                "apertures": digest(*frames),
                "confounds": digest(*regressors),
            },
        ),
        prfs=columns,
        grid_r2=fit.grid_r2[rows],
        place=place,
        unchecked={name: x[rows] for name, x in fit.unchecked.items()},
    )


def _design_notes(fit: Fit, run_names: list[str]) -> list[str]:
    """What the apertures cannot give, whatever the data."""
    notes = []
    if not fit.can_locate:
        notes.append(
            "These apertures do not fix both x and y, so no pRF is reported. Give wedges and "
            "rings together, or bars of two or more orientations."
        )
    if len(run_names) > 1 and not fit.halves:
        notes.append(
            f"There is no cv_r2: {listing(run_names, 4)} cannot be split into halves that each "
            "map the field. Cross-validation needs, for example, two runs of each kind of aperture."
        )
    return notes
