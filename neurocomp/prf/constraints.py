"""Which fitted pRFs are measurements: an optimiser returns numbers for any time course.

Time courses are (voxels, time) at unit length. Standard errors come from the Jacobian J, as the
root of v · (JᵀJ)⁻¹, where v is the variance of the noise. J sees only the fit's neighbourhood,
so we also look at its rivals: the grid's candidates that fit about as well as the grid's best.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit

from neurocomp.prf.flags import Flag
from neurocomp.prf.models import Gaussian, Model
from neurocomp.prf.solvers import SIZE_STEP, linearise

_FALSE_ALARMS = 0.05  # the chance that noise passes for a pRF, by Bonferroni over the grid
# A centre's standard error may be half the pRF's size, within these shares of the frames' larger
# half side.
_WORST_CENTRE = 1 / 5, 1 / 3
_WORST_SIZE = 0.5  # the standard error of ln σ: two of them then span a factor of e
_RIVALRY = 4  # a rival's error exceeds the best by less than this times v: two standard errors
_TIE = 1e-5  # in R²: candidates this close differ by rounding error
_NEAR_BOUND = 0.05  # in ln σ
_MOST_AUTOCORRELATION = 0.95
_LEAST_NOISE = 1e-8  # of the data's variance: float32 cannot fit more closely


class Problem(NamedTuple):
    """What the fits of all voxels share."""

    model: Model
    operator: torch.Tensor  # (frames, time)
    points: torch.Tensor  # (candidates, 3): the grid
    n_free: int  # the degrees of freedom of a time course


class Evidence(NamedTuple):
    """The fits of some voxels. `residual` and `slopes` are those of `linearise`."""

    data: torch.Tensor  # (voxels, time)
    parameters: torch.Tensor  # (voxels, parameters)
    residual: torch.Tensor
    slopes: torch.Tensor
    correlations: torch.Tensor  # (voxels, candidates): of the data with the grid
    best: torch.Tensor  # (voxels,): the highest of those correlations


def judge(problem: Problem, fits: Evidence) -> tuple[torch.Tensor, torch.Tensor]:
    """Decide how much of each voxel's fit is a measurement.

    Returns two arrays (voxels,): the `Flag`, and for `Flag.SIZE`, a size in degrees that the pRF's
    does not exceed.
    """
    n_free = problem.n_free - len(problem.model.parameters) - 1
    error = (fits.residual**2).sum(dim=1).clamp(min=_LEAST_NOISE)
    r2, variance = 1 - error, error / n_free * _inflation(fits.residual, error)
    least_t = -float(stdtrit(n_free, _FALSE_ALARMS / len(problem.points)))
    responsive = (r2 > least_t**2 * variance).nonzero()[:, 0]  # The fit's t is √(R² / v).

    flags, size_bound = torch.full_like(error, Flag.NOISE), torch.full_like(error, torch.nan)
    if len(responsive):
        fits = Evidence(*(x.index_select(0, responsive) for x in fits))
        verdict = _judge_responsive(problem, fits, r2[responsive], variance[responsive])
        flags[responsive], size_bound[responsive] = verdict
    return flags, size_bound


def _judge_responsive(
    problem: Problem, fits: Evidence, r2: torch.Tensor, variance: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """What `judge` returns, for voxels whose fit beats noise."""
    model, stimulus = problem.model, problem.model.stimulus
    parameters, half_side = fits.parameters, max(stimulus.extent)
    centre_error, sigma_error, size_error = _standard_errors(model, fits.slopes, variance)
    log_size = parameters @ parameters.new_tensor([p.size_power for p in model.parameters])
    scatter, largest, size_gap = _rivals(problem.points, fits, r2, log_size, variance)
    size_error = torch.maximum(size_error, size_gap / _RIVALRY**0.5)

    log_sigma, (low, high) = parameters[:, 2], model.bounds()
    is_inside_bounds = (low[2] + _NEAR_BOUND < log_sigma) & (log_sigma < high[2] - _NEAR_BOUND)
    has_sigma = is_inside_bounds & (sigma_error < _WORST_SIZE)
    has_size = is_inside_bounds & (size_error < _WORST_SIZE)
    size_bound = SIZE_STEP * torch.maximum(largest, log_size).exp()

    # A pRF that is far smaller than the bars has no useful Jacobian: it may move within a bar
    # and respond the same. So its centre is judged at the largest size that it may have.
    if (unsized := ~has_size).any():
        widened = torch.column_stack([parameters[unsized, :2], size_bound[unsized].log()])
        gaussian = Gaussian(stimulus)
        wide_slopes = linearise(gaussian, problem.operator, fits.data[unsized], widened)[2]
        centre_error[unsized] = _standard_errors(gaussian, wide_slopes, variance[unsized])[0]
    tolerance = (log_size.exp() / 2).clamp(*(share * half_side for share in _WORST_CENTRE))
    has_centre = torch.maximum(centre_error, scatter) < tolerance

    # A later flag takes the place of an earlier one.
    flags = torch.full_like(r2, Flag.MEASURED)
    flags[~has_sigma] = Flag.EXPONENT
    flags[~has_size] = Flag.SIZE
    flags[stimulus.distance_outside(parameters[:, :2]) > 0] = Flag.OUTSIDE
    flags[~has_centre] = Flag.CENTRE
    is_bounded = (flags == Flag.SIZE) & (size_bound < half_side)
    return flags, size_bound.where(is_bounded, torch.nan)


def _inflation(residual: torch.Tensor, error: torch.Tensor) -> torch.Tensor:
    """(1 + ρ) / (1 - ρ): how many volumes of AR(1) noise are worth one, for a slow signal."""
    rho = (residual[:, 1:] * residual[:, :-1]).sum(dim=1) / error
    rho = rho.clamp(0, _MOST_AUTOCORRELATION)
    return (1 + rho) / (1 - rho)


def _standard_errors(model: Model, slopes: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """(3, voxels): of the centre in degrees, of ln σ, and of ln size. A singular J makes them huge.

    JᵀJ is inverted on the CPU, since that needs float64, which Apple's GPUs lack.
    """
    curvature = (slopes @ slopes.mT).cpu().double()
    ridge = torch.diag_embed(1e-6 * curvature.diagonal(dim1=1, dim2=2) + 1e-14)
    inverse = torch.linalg.inv_ex(curvature + ridge)[0]
    weights = inverse.new_tensor([p.size_power for p in model.parameters])
    factors = [inverse[:, 0, 0] + inverse[:, 1, 1], inverse[:, 2, 2], inverse @ weights @ weights]
    return (torch.stack(factors).float().to(variance.device) * variance).sqrt()


def _rivals(
    points: torch.Tensor,
    fits: Evidence,
    r2: torch.Tensor,
    log_size: torch.Tensor,
    variance: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Three arrays (voxels,) that describe the rivals of fits with `r2` and `log_size`.

    They are the SD of the rivals' centres in degrees; their largest ln σ; and the farthest that
    ln σ lies from `log_size`, among those that also fit about as well as the refined pRF.
    """
    correlations, best = fits.correlations, fits.best
    least = (best**2 - _RIVALRY * variance - _TIE).clamp(min=0).sqrt().minimum(best)
    if correlations.is_cpu:  # There, NumPy finds them several times as fast as torch.
        places = np.flatnonzero(correlations.numpy() >= least.numpy()[:, None])
        voxel, rival = map(torch.from_numpy, np.divmod(places, len(points)))
    else:
        voxel, rival = (correlations >= least[:, None]).nonzero().T

    def over_rivals(values: torch.Tensor, how: str) -> torch.Tensor:
        return torch.empty_like(best).scatter_reduce_(0, voxel, values, how, include_self=False)

    x, y, log_sigma = points.index_select(0, rival).T
    spread = over_rivals(x**2 + y**2, "mean")
    spread -= over_rivals(x, "mean") ** 2 + over_rivals(y, "mean") ** 2
    is_close = correlations[voxel, rival] ** 2 > (r2 - _RIVALRY * variance)[voxel]
    size_gap = over_rivals(is_close * (log_sigma - log_size[voxel]).abs(), "amax")
    return spread.clamp(min=0).sqrt(), over_rivals(log_sigma, "amax"), size_gap
