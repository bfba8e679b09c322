"""`neurocomp prf-fit`: pRFs from mapping runs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.acquisitions import for_each_run, open_runs, refuse_copies
from neurocomp.data.apertures import load_apertures
from neurocomp.data.cache import digest
from neurocomp.data.grids import Voxels
from neurocomp.errors import InputError, choose, require_positive
from neurocomp.networks.settings import device_name
from neurocomp.progress import Progress, silent
from neurocomp.workflows.cluster import connect
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

GOOD_R2 = 0.5  # for the summary and the figure
MAX_VALUES = 2_000_000_000  # volumes × voxels, over all runs
_FEWEST_VOLUMES = 20


@dataclass(frozen=True, kw_only=True)
class PRFFitResult(Result):
    model: str
    n_runs: int
    n_voxels: int
    n_fitted: int  # the others are constant or not finite
    n_good: int  # with an R² above GOOD_R2
    median_r2: float
    median_cv_r2: float
    tr: float
    extent: tuple[float, float]  # half the apertures' width and height, in degrees
    hrf: dict[str, float]
    notes: list[str]
    provenance: dict[str, Any] = field(repr=False)
    prfs: dict[str, Any] = field(repr=False)  # the columns of prfs.csv; `prfs=` takes it
    grid_r2: np.ndarray = field(repr=False)  # before refinement
    place: Voxels | None = field(repr=False)


def run_prf_fit(
    bold: Any,
    *,
    apertures: Any,
    radius: float,
    tr: float | None = None,
    mask: Any = None,
    model: str = "gaussian",
    hrf: str = "estimate",
    aperture_axes: str = "tyx",
    device: str = "auto",
    cluster: Any = None,
    progress: Progress = silent,
) -> PRFFitResult:
    """Fit a pRF to every voxel.

    The options are those of `neurocomp prf-fit --help`. `bold` also takes arrays (time, voxels),
    and `apertures` arrays (time, H, W). Both take a list with one for each run.
    """
    model, hrf = (
        choose("model", model, ("gaussian", "css")),
        choose("HRF", hrf, ("estimate", "spm")),
    )
    require_positive(radius=radius)
    device = device_name("cpu" if cluster and device == "auto" else device)
    runs, files, identity, areas = open_runs(bold, tr, mask)
    if runs.n_voxels * sum(run.n_volumes for run in runs.runs) > MAX_VALUES:
        raise InputError(f"The runs hold over {MAX_VALUES:,} values. Give a --mask.")
    sources = for_each_run(apertures, files, "--apertures", binding=["subject"])
    distinct = {id(x): x for x in sources}
    loaded = {key: load_apertures(source, aperture_axes) for key, source in distinct.items()}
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

    from neurocomp.networks.devices import exact_arithmetic, pick_device
    from neurocomp.prf.fitting import fit_runs
    from neurocomp.prf.mapping import Stimulus

    where = pick_device(device)
    values: list[np.ndarray] = []
    for run in runs.runs:
        progress("Reading runs", len(values), len(runs.runs))
        values.append(run.read().values)
    progress("Reading runs", len(values), len(values))
    refuse_copies(files, hashes := [*map(digest, values)])
    if not np.isfinite([x[0] for x in values]).all(axis=0).any():
        raise InputError("Every voxel is constant or has missing values.")
    extent = radius, radius * aspects[0]
    with connect(cluster) as workers, exact_arithmetic(where):
        stimulus = Stimulus(frames, extent, where)
        fit = fit_runs(
            values, stimulus, runs.tr, model == "css", hrf == "estimate", progress, workers.map
        )

    fitted, notes = np.isfinite(fit.r2), [*runs.notes, *(areas.notes if areas else ())]
    if hrf == "estimate" and not fit.hrf_voxels:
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
        "exponent": fit.exponent if model == "css" else None,
        "amplitude": fit.amplitude,
        "eccentricity": np.hypot(fit.x, fit.y),
        "angle": np.degrees(np.arctan2(fit.y, fit.x)) % 360,
    }
    columns |= {name: x[rows] for name, x in extras.items() if x is not None}
    columns |= {"grid": [str(place.grid)] * len(rows)} if place else {}
    columns |= {"subject": [identity.subject] * len(rows)} if identity.subject else {}
    return PRFFitResult(
        model=model,
        n_runs=len(values),
        n_voxels=runs.n_voxels,
        n_fitted=int(fitted.sum()),
        n_good=int(np.sum(fit.r2 > GOOD_R2)),
        median_r2=float(np.median(fit.r2[fitted])),
        median_cv_r2=np.nan if fit.cv_r2 is None else float(np.median(fit.cv_r2[fitted])),
        tr=runs.tr,
        extent=extent,
        hrf={**fit.hrf._asdict(), "n_voxels": fit.hrf_voxels},
        notes=notes,
        provenance=provenance(
            device=str(where), hashes={"bold": digest(*hashes), "apertures": digest(*frames)}
        ),
        prfs=columns,
        grid_r2=fit.grid_r2[rows],
        place=place,
    )
