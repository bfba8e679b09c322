"""pRFs from mapping runs (Dumoulin & Wandell 2008): the HRF, a grid, and refinement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from neurocomp.prf.constraints import Evidence, Problem, judge
from neurocomp.prf.design import can_locate, information, split_runs
from neurocomp.prf.flags import Flag
from neurocomp.prf.hrf import HRF
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.models import MODELS, Model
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
    extras: dict[str, np.ndarray]  # the model's further parameters and its measures of size
    size_bound: np.ndarray  # the most that the size may be, where only the centre is measured
    amplitude: np.ndarray  # the response to a full aperture, in the units of the data
    flag: np.ndarray  # the value of a `Flag`
    unchecked: dict[str, np.ndarray]  # every parameter, whatever the flag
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
    model_name: str,
    estimate_hrf: bool,
    progress: Progress,
    spread: Spread = map,
) -> Fit:
    """Fit the pRF model that `MODELS` has under `model_name` to every voxel of `runs`.

    `stimulus` holds the frames that the runs showed, and some voxel must be finite in all runs. If
    they can be split into halves that each map the field, each half is also predicted by a fit to
    the other. `spread` maps a function over chunks of voxels, for example on a cluster.
    """
    is_valid = np.all([np.isfinite(run.bold).all(axis=0) for run in runs], axis=0)
    valid = np.flatnonzero(is_valid)
    budget = _TERMS_AT_ONCE.get(stimulus.device.type, _TERMS_ON_A_GPU)
    terms = max(len(stimulus.frames), sum(map(len, stimulus.sequences)) // 2, 500)
    size = max(256, budget // terms)
    chunks, model = np.array_split(valid, -(-len(valid) // size)), MODELS[model_name](stimulus)
    fitter = _Fitter(model, Grid(stimulus), chunks, estimate_hrf, spread, progress)

    def of_all(values: torch.Tensor, missing: float = np.nan) -> np.ndarray:
        full = np.full(len(is_valid), missing, float)
        full[valid] = values.cpu().numpy()
        return full

    session = Session(stimulus, runs, range(len(runs)))
    by_run = information(stimulus, runs)
    solution = fitter.solve(session, "Fitting pRFs", is_judged=True)
    cv_r2 = None
    if halves := split_runs(by_run, [run for group in session.groups for run in group]):
        first, second = (Session(stimulus, runs, half) for half in halves)
        on_second = fitter.errors(second, fitter.solve(first, "Cross-validation 1"))
        on_first = fitter.errors(first, fitter.solve(second, "Cross-validation 2"))
        error, total = on_first + on_second
        cv_r2 = of_all(1 - error / total)

    voxels = solution.voxels
    parameters, flag, size_bound = voxels["parameters"], voxels["flag"], voxels["size_bound"]
    if not (locates := can_locate(by_run)):
        flag, size_bound = flag.clamp(min=Flag.CENTRE), torch.full_like(size_bound, torch.nan)

    def measured(values: torch.Tensor, worst: Flag) -> np.ndarray:
        """`values` for voxels whose flag is no higher than `worst`, and NaN for the others."""
        return of_all(values.where(flag <= worst, torch.nan))

    estimates = model.estimates(parameters)
    unchecked = {name: of_all(values) for name, values in estimates.items()}
    unchecked.setdefault("exponent", of_all(torch.ones_like(size_bound)))  # A linear pRF has n = 1.
    x, y, sigma = (estimates.pop(name) for name in ("x", "y", "sigma"))
    extras = {name: measured(values, Flag.MEASURED) for name, values in estimates.items()}
    extras |= {name: measured(v, Flag.EXPONENT) for name, v in model.sizes(parameters).items()}
    return Fit(
        x=measured(x, Flag.SIZE),
        y=measured(y, Flag.SIZE),
        sigma=measured(sigma, Flag.MEASURED),
        extras=extras,
        size_bound=of_all(size_bound),
        amplitude=measured(voxels["amplitude"] * model.full_field(parameters), Flag.MEASURED),
        flag=of_all(flag, Flag.NO_DATA).astype(int),
        unchecked=unchecked,
        r2=of_all(voxels["r2"]),
        grid_r2=of_all(voxels["grid_r2"]),
        cv_r2=cv_r2,
        halves=halves,
        can_locate=locates,
        hrf=solution.hrf,
        hrf_voxels=solution.hrf_voxels,
    )


@dataclass(frozen=True)
class _Fitter:
    """Fits one model to the same voxels in any set of runs."""

    model: Model
    grid: Grid
    chunks: list[np.ndarray]  # the indices of the voxels that are fitted together
    estimate_hrf: bool
    spread: Spread
    progress: Progress

    def solve(self, session: Session, task: str, is_judged: bool = False) -> _Solution:
        """Fit the HRF, and then every voxel, to the runs of `session`."""
        self.progress(task, 0, len(self.chunks))
        hrf, n_voxels = self._hrf(session) if self.estimate_hrf else (HRF(), 0)
        operator, parts = session.operator(hrf), []
        problem = Problem(self.model, operator, self.grid.points, session.n_free)
        fit = partial(_fit, problem, self.grid.time_courses(operator), is_judged)
        for part in self.spread(fit, map(session.data, self.chunks)):
            parts.append(part)
            self.progress(task, len(parts), len(self.chunks))
        voxels = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return _Solution(voxels, hrf, n_voxels)

    def errors(self, session: Session, solution: _Solution) -> torch.Tensor:
        """Return a solution's squared error on other runs and their sum of squares: (2, voxels)."""
        operator, sizes, parts = session.operator(solution.hrf), [*map(len, self.chunks)], []
        fitted = (solution.voxels[name].split(sizes) for name in ("parameters", "amplitude"))
        for voxels, parameters, amplitude in zip(self.chunks, *fitted, strict=True):
            data = session.data(voxels)
            course = time_courses(self.model.responses(parameters), operator)[:, 0]
            residual = data - amplitude[:, None] * course
            parts.append(torch.stack([(residual**2).sum(dim=1), (data**2).sum(dim=1)]))
        return torch.cat(parts, dim=1)

    def _hrf(self, session: Session) -> tuple[HRF, int]:
        """Fit one HRF in turn with the pRFs of the grid's best voxels, and count those voxels."""
        hrf, grid = HRF(), self.grid
        candidates = grid.time_courses(session.operator(hrf))
        every = (unit_length(session.data(x))[0] for x in self.chunks)
        r = torch.cat([*self.spread(lambda data: (data @ candidates.T).amax(dim=1), every)])
        r, places = r.topk(min(_HRF_VOXELS, len(r)))
        voxels = np.concatenate(self.chunks)[places[r > _HRF_MIN_R2**0.5].cpu().numpy()]
        if not len(voxels):
            return hrf, 0
        data = unit_length(session.data(voxels))[0]
        for _ in range(_HRF_ROUNDS):
            operator = session.operator(hrf)
            start = grid.points[(data @ grid.time_courses(operator).T).argmax(dim=1)]
            parameters = refine(self.model, operator, data, start)
            hrf, before = improve_hrf(self.model, session, hrf, data, parameters), hrf
            if np.abs(np.subtract(hrf, before))[:2].max() < _HRF_SETTLED:
                break
        return hrf, len(voxels)


def _fit(
    problem: Problem, candidates: torch.Tensor, is_judged: bool, bold: torch.Tensor
) -> dict[str, torch.Tensor]:
    """Search the grid for each of some voxels (voxels, time), and refine its pRF."""
    model, operator = problem.model, problem.operator
    data, length = unit_length(bold)
    correlations = data @ candidates.T
    r, best = _best(correlations)
    parameters = refine(model, operator, data, problem.points[best])
    amplitude, residual, slopes = linearise(model, operator, data, parameters)
    fit = {
        "parameters": parameters,
        "amplitude": amplitude * length,
        "r2": ((data**2).sum(dim=1) - (residual**2).sum(dim=1)).clamp(0, 1),
        "grid_r2": r.clamp(min=0) ** 2,
    }
    if is_judged:
        evidence = Evidence(data, parameters, residual, slopes, correlations, r)
        fit["flag"], fit["size_bound"] = judge(problem, evidence)
    return fit


def _best(correlations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's maximum and its index. On a CPU, NumPy finds it several times as fast as torch."""
    if not correlations.is_cpu:
        return correlations.max(dim=1)
    index = torch.from_numpy(correlations.numpy().argmax(axis=1))
    return correlations.gather(1, index[:, None])[:, 0], index
