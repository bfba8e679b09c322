"""pRFs from mapping runs (Dumoulin & Wandell 2008): the HRF, a grid, and refinement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from neurocomp.prf.constraints import Problem, judge
from neurocomp.prf.design import can_locate, information, split_runs
from neurocomp.prf.flags import Flag
from neurocomp.prf.hrf import HRF
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.session import MappingRun, Session, time_courses
from neurocomp.prf.solvers import Grid, improve_hrf, linearise, refine, unit_length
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
    """Arrays are (voxels,), and NaN wherever a voxel's `flag` says that there is no measurement."""

    x: np.ndarray  # degrees
    y: np.ndarray
    sigma: np.ndarray
    exponent: np.ndarray
    effective_size: np.ndarray  # σ / √n
    size_bound: np.ndarray  # the most that the size may be, where only the centre is measured
    amplitude: np.ndarray  # the response to a full aperture, in the units of the data
    flag: np.ndarray  # the value of a `Flag`
    unchecked: dict[str, np.ndarray]  # x, y, sigma and exponent, whatever the flag
    r2: np.ndarray
    grid_r2: np.ndarray
    cv_r2: np.ndarray | None  # if there are `halves`
    halves: tuple[list[int], list[int]] | None  # of the runs, if each can predict the other
    can_locate: bool  # whether the apertures fix both x and y
    hrf: HRF
    hrf_voxels: int  # that it was estimated from; 0 if it is the canonical one


@dataclass(frozen=True)
class _Solution:
    voxels: dict[str, torch.Tensor]  # what `_fit` returns, for all voxels
    hrf: HRF
    hrf_voxels: int


def fit_runs(
    runs: Sequence[MappingRun],
    stimulus: Stimulus,
    compressive: bool,
    estimate_hrf: bool,
    progress: Progress,
    spread: Spread = map,
) -> Fit:
    """Fit the runs that `stimulus` was shown in. Some voxel must be finite in all of them.

    If the runs can be split into halves that each map the field, each half is also predicted by
    a fit to the other.
    """
    is_valid = np.all([np.isfinite(run.bold).all(axis=0) for run in runs], axis=0)
    valid = np.flatnonzero(is_valid)
    budget = _TERMS_AT_ONCE.get(stimulus.device.type, _TERMS_ON_A_GPU)
    size = max(
        256, budget // max(len(stimulus.frames), sum(map(len, stimulus.sequences)) // 2, 500)
    )
    chunks, grid = np.array_split(valid, -(-len(valid) // size)), Grid(stimulus)

    def of_all(values: torch.Tensor, missing: float = np.nan) -> np.ndarray:
        full = np.full(len(is_valid), missing, float)
        full[valid] = values.cpu().numpy()
        return full

    session = Session(stimulus, runs, range(len(runs)))
    by_run = information(stimulus, runs)
    solve = partial(_solve, grid, chunks, compressive, estimate_hrf, spread, progress)
    solution = solve(session, "Fitting pRFs", is_judged=True)
    cv_r2 = None
    if halves := split_runs(by_run, [run for group in session.groups for run in group]):
        first, second = (Session(stimulus, runs, half) for half in halves)
        on_second = _errors(second, solve(first, "Cross-validation 1"), chunks)
        on_first = _errors(first, solve(second, "Cross-validation 2"), chunks)
        error, total = on_first + on_second
        cv_r2 = of_all(1 - error / total)

    voxels = solution.voxels
    parameters, flag, size_bound = voxels["parameters"], voxels["flag"], voxels["size_bound"]
    if not (locates := can_locate(by_run)):
        flag, size_bound = flag.clamp(min=Flag.CENTRE), torch.full_like(size_bound, torch.nan)
    sigma = parameters[:, 2].exp()
    exponent = parameters[:, 3].exp() if compressive else torch.ones_like(sigma)

    estimates = {"x": parameters[:, 0], "y": parameters[:, 1], "sigma": sigma, "exponent": exponent}

    def measured(values: torch.Tensor, worst: Flag) -> np.ndarray:
        """`values` for voxels whose flag is no higher than `worst`, and NaN for the others."""
        return of_all(values.where(flag <= worst, torch.nan))

    return Fit(
        x=measured(estimates["x"], Flag.SIZE),
        y=measured(estimates["y"], Flag.SIZE),
        sigma=measured(sigma, Flag.MEASURED),
        exponent=measured(exponent, Flag.MEASURED),
        effective_size=measured(sigma / exponent.sqrt(), Flag.EXPONENT),
        size_bound=of_all(size_bound),
        amplitude=measured(voxels["amplitude"] * stimulus.full_field(parameters), Flag.MEASURED),
        flag=of_all(flag, Flag.NO_DATA).astype(int),
        unchecked={name: of_all(values) for name, values in estimates.items()},
        r2=of_all(voxels["r2"]),
        grid_r2=of_all(voxels["grid_r2"]),
        cv_r2=cv_r2,
        halves=halves,
        can_locate=locates,
        hrf=solution.hrf,
        hrf_voxels=solution.hrf_voxels,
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
    is_judged: bool = False,
) -> _Solution:
    progress(task, 0, len(chunks))
    hrf, n_voxels = (
        _estimate_hrf(session, grid, chunks, compressive, spread) if estimate_hrf else (HRF(), 0)
    )
    operator, parts = session.operator(hrf), []
    problem = Problem(session.stimulus, operator, grid.points, session.n_free)
    fit = partial(_fit, problem, grid.time_courses(operator), compressive, is_judged)
    for part in spread(fit, (session.data(voxels) for voxels in chunks)):
        parts.append(part)
        progress(task, len(parts), len(chunks))
    voxels = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return _Solution(voxels, hrf, n_voxels)


def _fit(
    problem: Problem,
    candidates: torch.Tensor,
    compressive: bool,
    is_judged: bool,
    bold: torch.Tensor,
) -> dict[str, torch.Tensor]:
    """Search the grid for each of some voxels (voxels, time), and refine its pRF."""
    stimulus, operator = problem.stimulus, problem.operator
    data, length = unit_length(bold)
    correlations = data @ candidates.T
    r, best = _best(correlations)
    parameters = refine(stimulus, operator, data, problem.points[best], compressive)
    amplitude, residual, slopes = linearise(stimulus, operator, data, parameters)
    fit = {
        "parameters": parameters,
        "amplitude": amplitude * length,
        "r2": ((data**2).sum(dim=1) - (residual**2).sum(dim=1)).clamp(0, 1),
        "grid_r2": r.clamp(min=0) ** 2,
    }
    if is_judged:
        evidence = data, parameters, residual, slopes, correlations
        fit["flag"], fit["size_bound"] = judge(problem, *evidence)
    return fit


def _best(correlations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's maximum and its index. On a CPU, NumPy finds it several times as fast as torch."""
    if not correlations.is_cpu:
        return correlations.max(dim=1)
    index = torch.from_numpy(correlations.numpy().argmax(axis=1))
    return correlations.gather(1, index[:, None])[:, 0], index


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


def _errors(session: Session, solution: _Solution, chunks: list[np.ndarray]) -> torch.Tensor:
    """(2, voxels): the squared error of a solution on other runs, and their sum of squares."""
    operator, sizes, parts = session.operator(solution.hrf), [*map(len, chunks)], []
    fitted = (solution.voxels[name].split(sizes) for name in ("parameters", "amplitude"))
    for voxels, parameters, amplitude in zip(chunks, *fitted, strict=True):
        data = session.data(voxels)
        course = time_courses(session.stimulus.responses(parameters), operator)[:, 0]
        residual = data - amplitude[:, None] * course
        parts.append(torch.stack([(residual**2).sum(dim=1), (data**2).sum(dim=1)]))
    return torch.cat(parts, dim=1)
