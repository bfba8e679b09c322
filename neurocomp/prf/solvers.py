"""The best pRF for each voxel's time course, whose amplitude is solved for and never negative.

Time courses are (voxels, time) at unit length, so a sum of squared errors is 1 - R².
"""

import math

import numpy as np
import torch
from scipy.optimize import least_squares

from neurocomp.prf.hrf import HIGHEST, HRF, LOWEST
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.models import Gaussian, Model
from neurocomp.prf.session import Session, time_courses

SIZE_STEP = 2**0.75  # the ratio of one size on the grid to the one before
_SIZES = 0.025 * SIZE_STEP ** np.arange(8)  # of the stimulus's larger half side
_FINEST_STEP = 0.05  # of the same
_LEAST_COVERAGE = 0.01  # of a candidate, by the frame that covers most of it
_TOLERANCE = 1e-5  # of the error: a smaller gain is not worth a step
_MOST_STEPS = 40
_HRF_PRIOR = 0.01  # holds a parameter that the data leave open at its canonical value


class Grid:
    """Gaussian candidates that cover the stimulus and reach a σ beyond it.

    `points` is (candidates, 3): x and y in degrees, and ln σ.
    """

    def __init__(self, stimulus: Stimulus) -> None:
        unit, rows = max(stimulus.extent), []
        for sigma in np.maximum(unit * _SIZES, stimulus.pixel / 2):
            step = max(0.75 * sigma, _FINEST_STEP * unit)
            steps = [(half + sigma) // step for half in stimulus.extent]
            x, y = np.meshgrid(*(step * np.arange(-n, n + 1) for n in steps))
            rows.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, np.log(sigma))]))
        model, points = Gaussian(stimulus), stimulus.tensor(np.vstack(rows))
        responses = torch.cat([model.responses(some) for some in points.split(1024)], dim=2)
        seen = responses.amax(dim=0)[0] > _LEAST_COVERAGE * model.full_field(points)
        self.points, self._responses = points[seen], responses[..., seen]

    def time_courses(self, operator: torch.Tensor) -> torch.Tensor:
        """Predict the time courses (candidates, time), at unit length, through `operator`."""
        return unit_length(time_courses(self._responses, operator)[:, 0])[0]


def unit_length(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the rows of `x` scaled to length 1, and their lengths. A row of zeros stays so."""
    lengths = torch.linalg.vector_norm(x, dim=-1).clamp(min=1e-18)
    return x / lengths[..., None], lengths


def refine(
    model: Model, operator: torch.Tensor, data: torch.Tensor, start: torch.Tensor
) -> torch.Tensor:
    """Fit `model` to each voxel, giving (voxels, parameters) on the solver's scale.

    `start` holds Gaussians (voxels, 3) from the grid. A model that extends a simpler one starts
    from the refined fit of that one, and so never fits worse.
    """
    if model.simpler:
        start = model.start(refine(model.simpler, operator, data, start))
    return _descend(model, operator, data, start)


def linearise(
    model: Model, operator: torch.Tensor, data: torch.Tensor, parameters: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Compare the pRFs' time courses with `data`, and say how they change with each parameter.

    Returns the best amplitude (voxels,), the residual (voxels, time), and the Jacobian (voxels,
    parameters, time) with the amplitude projected out (Kaufman 1975).
    """
    columns = time_courses(model.responses(parameters, derivatives=True), operator)
    course, length = unit_length(columns[:, 0])
    correlation = (course * data).sum(dim=1).clamp(min=0)
    amplitude = correlation / length
    slopes = columns[:, 1:] * amplitude[:, None, None]
    slopes -= (slopes * course[:, None]).sum(dim=2, keepdim=True) * course[:, None]
    return amplitude, data - correlation[:, None] * course, slopes


def _descend(
    model: Model, operator: torch.Tensor, data: torch.Tensor, start: torch.Tensor
) -> torch.Tensor:
    """Levenberg-Marquardt for all voxels at once. No step that raises an error is taken."""

    def linearised(parameters: torch.Tensor, y: torch.Tensor) -> list[torch.Tensor]:
        """The error, JᵀJ and Jᵀe."""
        _, residual, slopes = linearise(model, operator, y, parameters)
        gradient = (slopes * residual[:, None]).sum(dim=2)
        return [(residual**2).sum(dim=1), slopes @ slopes.mT, gradient]

    low, high = model.bounds()
    best, active = start.clone(), torch.arange(len(start), device=start.device)
    error, curvature, gradient = linearised(best, data)
    damping = torch.full_like(error, 1e-2)
    for _ in range(_MOST_STEPS):
        here, g, a = best[active], gradient[active], curvature[active]
        free = ~((here <= low) & (g < 0) | (here >= high) & (g > 0))  # not pressed to a bound
        ridge = damping[active, None] * a.diagonal(dim1=1, dim2=2) + 1e-9
        a = a * (free[:, None] & free[..., None]) + torch.diag_embed(ridge)
        step = torch.linalg.solve_ex(a, g * free)[0].nan_to_num(0, 0, 0)
        worthwhile = (step * g).sum(dim=1) > _TOLERANCE * error[active] + 1e-11
        if not len(active := active[worthwhile]):
            break
        trial = (here + step)[worthwhile].clamp(low, high)
        at_trial = linearised(trial, data[active])
        better = at_trial[0] < error[active]
        for kept, new in zip([best, error, curvature, gradient], [trial, *at_trial], strict=True):
            kept[active[better]] = new[better]
        damping[active] = (damping[active] * torch.where(better, 0.3, 8)).clamp(min=1e-5)
    return best


def improve_hrf(
    model: Model, session: Session, hrf: HRF, data: torch.Tensor, parameters: torch.Tensor
) -> HRF:
    """Find the HRF that suits these voxels best, if their pRFs may move a little to meet it.

    The search starts at `hrf`. `data` is (voxels, time), and `parameters` (voxels, parameters).
    """
    responses = model.responses(parameters, derivatives=True)
    responses = responses / torch.linalg.vector_norm(responses, dim=0).clamp(min=1e-18)
    ridge = 1e-5 * torch.eye(responses.shape[1], device=data.device)
    span = np.subtract(HIGHEST, LOWEST)

    def residuals(values: np.ndarray) -> np.ndarray:
        columns = time_courses(responses, session.operator(HRF(*values)))
        weights = torch.linalg.solve(columns @ columns.mT + ridge, columns @ data[..., None])
        errors = (data - (weights * columns).sum(dim=1)).cpu().numpy().astype(float)
        prior = _HRF_PRIOR * math.sqrt(np.sum(errors**2)) * (values - HRF()) / span
        return np.append(errors, prior)

    fit = least_squares(
        residuals,
        hrf,
        bounds=(LOWEST, HIGHEST),
        x_scale=span,
        diff_step=3e-3,
        ftol=1e-3,
        max_nfev=8,
    )
    return HRF(*fit.x.tolist())
