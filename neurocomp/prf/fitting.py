"""pRFs from mapping runs (Dumoulin & Wandell 2008): the HRF, a grid, and refinement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from neurocomp.prf.hrf import HRF
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.session import Session, time_courses
from neurocomp.prf.solvers import Grid, improve_hrf, refine, unit_length
from neurocomp.progress import Progress
from neurocomp.stats.threads import Spread

_HRF_VOXELS = 128  # the best on the grid
_HRF_MIN_R2 = 0.25
_HRF_ROUNDS = 4
_HRF_SETTLED = 0.05  # seconds
_TERMS_AT_ONCE = {"cpu": 1_000_000}  # frames' terms × voxels
_TERMS_ON_A_GPU = 30_000_000


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Arrays are (voxels,), and NaN where a voxel is constant or not finite."""

    x: np.ndarray  # degrees
    y: np.ndarray
    sigma: np.ndarray
    exponent: np.ndarray
    amplitude: np.ndarray  # the response to a full aperture, in the units of the data
    r2: np.ndarray
    grid_r2: np.ndarray
    cv_r2: np.ndarray | None  # with several runs
    hrf: HRF
    hrf_voxels: int  # that it was estimated from; 0 if it is the canonical one


@dataclass(frozen=True)
class _Solution:
    parameters: torch.Tensor
    grid_r2: torch.Tensor
    hrf: HRF
    hrf_voxels: int


def fit_runs(
    bold: Sequence[np.ndarray],
    stimulus: Stimulus,
    tr: float,
    compressive: bool,
    estimate_hrf: bool,
    progress: Progress,
    spread: Spread = map,
) -> Fit:
    """`bold` holds (volumes, voxels) for each run of `stimulus`. Some voxel must be finite.

    Several runs are also split into halves, and each half is predicted by a fit to the other.
    """
    valid = np.flatnonzero(np.all([np.isfinite(run).all(axis=0) for run in bold], axis=0))
    budget = _TERMS_AT_ONCE.get(stimulus.device.type, _TERMS_ON_A_GPU)
    size = max(
        256, budget // max(len(stimulus.frames), sum(map(len, stimulus.sequences)) // 2, 500)
    )
    chunks, grid = np.array_split(valid, -(-len(valid) // size)), Grid(stimulus)

    def of_all(values: torch.Tensor) -> np.ndarray:
        full = np.full(bold[0].shape[1], np.nan)
        full[valid] = values.cpu().numpy()
        return full

    session = Session(stimulus, bold, range(len(bold)), tr)
    solve = partial(_solve, grid, chunks, compressive, estimate_hrf, spread, progress)
    found = solve(session, "Fitting pRFs")
    amplitude, error, total = _errors(session, found, chunks)
    cv_r2 = None
    if len(bold) > 1:
        order = [run for group in session.groups for run in group]
        halves = [Session(stimulus, bold, order[k::2], tr) for k in (0, 1)]
        held_out = []
        for k, (training, test) in enumerate([halves, halves[::-1]], 1):
            half = solve(training, f"Cross-validation {k}")
            held_out.append(_errors(test, half, chunks, _errors(training, half, chunks)[0]))
        _, cv_error, cv_total = held_out[0] + held_out[1]
        cv_r2 = of_all(1 - cv_error / cv_total)

    p = found.parameters
    return Fit(
        x=of_all(p[:, 0]),
        y=of_all(p[:, 1]),
        sigma=of_all(p[:, 2].exp()),
        exponent=of_all(p[:, 3].exp() if compressive else torch.ones(len(p))),
        amplitude=of_all(amplitude * stimulus.full_field(p)),
        r2=of_all((1 - error / total).clamp(min=0)),
        grid_r2=of_all(found.grid_r2),
        cv_r2=cv_r2,
        hrf=found.hrf,
        hrf_voxels=found.hrf_voxels,
    )


def _solve(
    grid: Grid,
    chunks: list[np.ndarray],
    compressive: bool,
    estimate_hrf: bool,
    spread: Spread,
    progress: Progress,
    session: Session,
    task: str,
) -> _Solution:
    progress(task, 0, len(chunks))
    hrf, n_voxels = (
        _estimate_hrf(session, grid, chunks, compressive, spread) if estimate_hrf else (HRF(), 0)
    )
    operator, parts = session.operator(hrf), []
    fit = partial(
        _fit, session.stimulus, operator, grid.time_courses(operator), grid.points, compressive
    )
    for part in spread(fit, (unit_length(session.data(voxels))[0] for voxels in chunks)):
        parts.append(part)
        progress(task, len(parts), len(chunks))
    parameters, grid_r2 = map(torch.cat, zip(*parts, strict=True))
    return _Solution(parameters, grid_r2, hrf, n_voxels)


def _fit(
    stimulus: Stimulus,
    operator: torch.Tensor,
    candidates: torch.Tensor,
    points: torch.Tensor,
    compressive: bool,
    data: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The refined parameters of some voxels, and their R² on the grid."""
    r, best = (data @ candidates.T).max(dim=1)
    return refine(stimulus, operator, data, points[best], compressive), r.clamp(min=0) ** 2


def _estimate_hrf(
    session: Session, grid: Grid, chunks: list[np.ndarray], compressive: bool, spread: Spread
) -> tuple[HRF, int]:
    """One HRF for all, fitted in turn with the pRFs of the voxels that the grid explains best."""
    hrf = HRF()
    candidates = grid.time_courses(session.operator(hrf))
    every = (unit_length(session.data(x))[0] for x in chunks)
    r = torch.cat([*spread(lambda data: (data @ candidates.T).amax(dim=1), every)])
    r, places = r.topk(min(_HRF_VOXELS, len(r)))
    voxels = np.concatenate(chunks)[places[r > _HRF_MIN_R2**0.5].cpu().numpy()]
    if not len(voxels):
        return hrf, 0
    data = unit_length(session.data(voxels))[0]
    for _ in range(_HRF_ROUNDS):
        operator = session.operator(hrf)
        start = grid.points[(data @ grid.time_courses(operator).T).argmax(dim=1)]
        parameters = refine(session.stimulus, operator, data, start, compressive)
        hrf, before = improve_hrf(session, hrf, data, parameters), hrf
        if np.abs(np.subtract(hrf, before))[:2].max() < _HRF_SETTLED:
            break
    return hrf, len(voxels)


def _errors(
    session: Session,
    solution: _Solution,
    chunks: list[np.ndarray],
    amplitudes: torch.Tensor | None = None,
) -> torch.Tensor:
    """(3, voxels): the amplitude, unless it is given the best; the squared error; the total."""
    operator, parts, first = session.operator(solution.hrf), [], 0
    for voxels in chunks:
        some, data = slice(first, first := first + len(voxels)), session.data(voxels)
        p = time_courses(session.stimulus.responses(solution.parameters[some]), operator)[:, 0]
        unit, length = unit_length(p)
        beta = (
            (unit * data).sum(1).clamp(min=0) / length if amplitudes is None else amplitudes[some]
        )
        parts.append(
            torch.stack([beta, ((data - beta[:, None] * p) ** 2).sum(1), (data**2).sum(1)])
        )
    return torch.cat(parts, dim=1)
