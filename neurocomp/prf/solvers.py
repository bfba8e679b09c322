"""The best pRF for each voxel's time course, whose amplitude is solved for and never negative.

Time courses are (voxels, time) at unit length, so a sum of squared errors is 1 - R².
"""

import math

import numpy as np
import torch
from scipy.optimize import least_squares
from torch.nn import functional as F

from neurocomp.prf.hrf import HIGHEST, HRF, LOWEST
from neurocomp.prf.mapping import Stimulus
from neurocomp.prf.session import Session, time_courses

SIZE_STEP = 2**0.75  # the ratio of one size on the grid to the one before
_SIZES = 0.025 * SIZE_STEP ** np.arange(8)  # of the stimulus's larger half side
_FINEST_STEP = 0.05  # of the same
_LEAST_EXPONENT = 0.1
_LEAST_COVERAGE = 0.01  # of a candidate, by the frame that covers most of it
_TOLERANCE = 1e-5  # of the error: a smaller gain is not worth a step
_MOST_STEPS = 40
_HRF_PRIOR = 0.01  # holds a parameter that the data leave open at its canonical value


class Grid:
    """Gaussian candidates that cover the stimulus and reach a σ beyond it."""

    def __init__(self, stimulus: Stimulus) -> None:
        unit, rows = max(stimulus.extent), []
        for sigma in np.maximum(unit * _SIZES, stimulus.pixel / 2):
            step = max(0.75 * sigma, _FINEST_STEP * unit)
            steps = [(half + sigma) // step for half in stimulus.extent]
            x, y = np.meshgrid(*(step * np.arange(-n, n + 1) for n in steps))
            rows.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, np.log(sigma))]))
        points = stimulus.tensor(np.vstack(rows))
        responses = torch.cat([stimulus.responses(some) for some in points.split(1024)], dim=2)
        seen = responses.amax(dim=0)[0] > _LEAST_COVERAGE * stimulus.full_field(points)
        self.points, self._responses = points[seen], responses[..., seen]

    def time_courses(self, operator: torch.Tensor) -> torch.Tensor:
        return unit_length(time_courses(self._responses, operator)[:, 0])[0]


def unit_length(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Rows at length 1, or left at 0, and their lengths."""
    lengths = torch.linalg.vector_norm(x, dim=-1).clamp(min=1e-18)
    return x / lengths[..., None], lengths


def refine(
    stimulus: Stimulus,
    operator: torch.Tensor,
    data: torch.Tensor,
    start: torch.Tensor,
    compressive: bool,
) -> torch.Tensor:
    """From Gaussians on the grid. A compressive pRF starts from the refined one, with n = 1."""
    found = _descend(stimulus, operator, data, start)
    return _descend(stimulus, operator, data, F.pad(found, (0, 1))) if compressive else found


def linearise(
    stimulus: Stimulus, operator: torch.Tensor, data: torch.Tensor, parameters: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The best amplitude (voxels,), the residual (voxels, time), and the Jacobian J.

    J is (voxels, parameters, time), with the amplitude projected out (Kaufman 1975).
    """
    columns = time_courses(stimulus.responses(parameters, derivatives=True), operator)
    course, length = unit_length(columns[:, 0])
    correlation = (course * data).sum(dim=1).clamp(min=0)
    amplitude = correlation / length
    slopes = columns[:, 1:] * amplitude[:, None, None]
    slopes -= (slopes * course[:, None]).sum(dim=2, keepdim=True) * course[:, None]
    return amplitude, data - correlation[:, None] * course, slopes


def _descend(
    stimulus: Stimulus, operator: torch.Tensor, data: torch.Tensor, start: torch.Tensor
) -> torch.Tensor:
    """Levenberg-Marquardt for all voxels at once. No step that raises an error is taken."""

    def linearised(parameters: torch.Tensor, y: torch.Tensor) -> list[torch.Tensor]:
        """The error, JᵀJ and Jᵀe."""
        _, residual, slopes = linearise(stimulus, operator, y, parameters)
        gradient = (slopes * residual[:, None]).sum(dim=2)
        return [(residual**2).sum(dim=1), slopes @ slopes.mT, gradient]

    low, high = bounds(stimulus, start.shape[1])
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
        found = linearised(trial, data[active])
        better = found[0] < error[active]
        for kept, new in zip([best, error, curvature, gradient], [trial, *found], strict=True):
            kept[active[better]] = new[better]
        damping[active] = (damping[active] * torch.where(better, 0.3, 8)).clamp(min=1e-5)
    return best


def improve_hrf(session: Session, hrf: HRF, data: torch.Tensor, parameters: torch.Tensor) -> HRF:
    """The HRF that suits these voxels best, if their pRFs may move a little to meet it."""
    responses = session.stimulus.responses(parameters, derivatives=True)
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


def bounds(stimulus: Stimulus, n: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The lowest and the highest value of the first `n` parameters."""
    far = 2 * max(stimulus.extent)
    low = [-far, -far, math.log(stimulus.pixel / 2), math.log(_LEAST_EXPONENT)]
    return stimulus.tensor(np.array(low[:n])), stimulus.tensor(
        np.array([far, far, math.log(far), 0][:n])
    )
