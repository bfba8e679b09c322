"""The pRF models that can be fitted: their parameters, their responses, and derivatives.

A new model is a subclass of `Model` and an entry in `MODELS`. The solver, the checks and the table
of results learn all that they need from it.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch

from neurocomp.prf.mapping import Stimulus

_TAIL = -36.0  # the least exponent, so that no product of two profiles is a denormal float
_SMALLEST = 1e-33  # a response whose logarithm is still finite


class Parameter(NamedTuple):
    """One parameter of a model. Its bounds and start are in its own units, not logarithms."""

    name: str
    low: float
    high: float
    start: float = np.nan  # for a parameter that the simpler model lacks
    is_log: bool = False  # whether the solver works on its natural logarithm
    size_power: float = 0  # A pRF's size is the product of its parameters, each to this power.

    def to_solver(self, value: float) -> float:
        """Convert a value in the parameter's own units to the scale that the solver works on."""
        return np.log(value) if self.is_log else value


class Model(ABC):
    """A family of pRFs, with their responses to the frames of one stimulus.

    The methods take `values`, which is (voxels, parameters) on the solver's scale. Every model's
    first three columns are x and y in degrees, and ln σ.
    """

    parameters: tuple[Parameter, ...]
    simpler: Model | None = None  # whose fit this one starts from; if None, it starts on the grid

    def __init__(self, stimulus: Stimulus) -> None:
        self.stimulus = stimulus

    @abstractmethod
    def responses(self, values: torch.Tensor, derivatives: bool = False) -> torch.Tensor:
        """Predict each pRF's response to each frame, as (frames, 1, voxels).

        With `derivatives`, the result is (frames, 1 + parameters, voxels): the response, then its
        derivative by each column of `values`. A voxel's scale is arbitrary, and `full_field` gives
        it. So a derivative may be off by a multiple of the response, which a fit with a free
        amplitude ignores.
        """

    @abstractmethod
    def full_field(self, values: torch.Tensor) -> torch.Tensor:
        """Predict the response (voxels,) to a frame of ones, on the scale of `responses`."""

    def bounds(self) -> torch.Tensor:
        """Return the lowest and the highest values, as (2, parameters) on the solver's scale."""
        limits = [(p.to_solver(p.low), p.to_solver(p.high)) for p in self.parameters]
        return self.stimulus.tensor(np.transpose(limits))

    def start(self, simpler_values: torch.Tensor) -> torch.Tensor:
        """Extend a fit of the simpler model by the starting values of the added parameters."""
        added = [p.to_solver(p.start) for p in self.parameters[simpler_values.shape[1] :]]
        columns = simpler_values.new_tensor(added).expand(len(simpler_values), -1)
        return torch.cat([simpler_values, columns], dim=1)

    def estimates(self, values: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return each parameter (voxels,) by its name, in its own units."""
        columns = zip(self.parameters, values.T.contiguous(), strict=True)
        return {p.name: column.exp() if p.is_log else column for p, column in columns}

    def sizes(self, values: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the measures of size (voxels,), in degrees, that are reported beside σ."""
        return {}


class Gaussian(Model):
    """The pRF of Dumoulin & Wandell (2008), which sums the frame A under a Gaussian:

        r = Σ_i A_i · exp(-((x_i - x)² + (y_i - y)²) / 2σ²)

    The Gaussian is scaled to 1 at the pixel nearest its centre, so that a pRF far off the frame
    does not round to 0. The derivative by ln σ is that of the scaled Gaussian.
    """

    def __init__(self, stimulus: Stimulus) -> None:
        super().__init__(stimulus)
        far = 2 * max(stimulus.extent)
        sigma = Parameter("sigma", stimulus.pixel / 2, far, is_log=True, size_power=1)
        self.parameters = Parameter("x", -far, far), Parameter("y", -far, far), sigma

    def responses(self, values: torch.Tensor, derivatives: bool = False) -> torch.Tensor:
        across, down = (
            self.stimulus.project(self._profiles(values, axis, derivatives), axis)
            for axis in (0, 1)
        )
        r = self.stimulus.sum_by_frame(across * down[:, :1])
        if not derivatives:
            return r
        by_y = self.stimulus.sum_by_frame(across[:, :1] * down[:, 1:])
        return torch.stack([r[:, 0], r[:, 1], by_y[:, 0], r[:, 2] + by_y[:, 1]], dim=1)

    def full_field(self, values: torch.Tensor) -> torch.Tensor:
        across, down = (self._profiles(values, axis, False).sum(dim=(0, 1)) for axis in (0, 1))
        return across * down

    def _profiles(self, values: torch.Tensor, axis: int, derivatives: bool) -> torch.Tensor:
        """(pixels, 1 or 3, voxels): the Gaussian along one axis, and its slopes by centre, ln σ."""
        sigma = values[:, 2].exp()
        z = (self.stimulus.positions[axis] - values[:, axis]) / sigma
        excess = z**2 - (z**2).amin(dim=0)
        gaussian = torch.exp((-excess / 2).clamp(min=_TAIL))
        if not derivatives:
            return gaussian[:, None]
        return torch.stack([gaussian, gaussian * z / sigma, gaussian * excess], dim=1)


class Compressive(Model):
    """Compressive spatial summation (Kay et al. 2013): a Gaussian's response r becomes rⁿ."""

    simpler: Gaussian

    def __init__(self, stimulus: Stimulus) -> None:
        super().__init__(stimulus)
        self.simpler = Gaussian(stimulus)
        exponent = Parameter("exponent", 0.1, 1, start=1, is_log=True, size_power=-0.5)
        self.parameters = *self.simpler.parameters, exponent

    def responses(self, values: torch.Tensor, derivatives: bool = False) -> torch.Tensor:
        r = self.simpler.responses(values, derivatives)
        n, linear = values[:, 3].exp(), r[:, :1].clamp(min=_SMALLEST)
        power = linear**n * (r[:, :1] > 0)
        if not derivatives:
            return power
        return torch.cat([power, n * power * (r[:, 1:] / linear), n * power * linear.log()], dim=1)

    def full_field(self, values: torch.Tensor) -> torch.Tensor:
        return self.simpler.full_field(values) ** values[:, 3].exp()

    def sizes(self, values: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return σ / √n, the width of the pRF's response to a point."""
        return {"effective_size": values[:, 2].exp() / values[:, 3].exp().sqrt()}


MODELS: dict[str, type[Model]] = {"gaussian": Gaussian, "css": Compressive}
