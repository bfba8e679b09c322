"""The thesis's SGD, and Muon, which gets much further in a few epochs (Jordan et al. 2024)."""

from typing import Any

import torch
from torch import nn

from neurocomp.training.recipes import Recipe


class Optimizer:
    """SGD, or Muon together with AdamW, behind one interface. Only kernels get weight decay."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        decay = recipe.weight_decay if recipe.regularize else 0.0
        rate = recipe.learning_rate
        self.recipe, self.parameters = recipe, [*network.parameters()]
        kernels = [p for p in self.parameters if p.ndim > 1]
        scalars = [p for p in self.parameters if p.ndim == 1]
        self.matrices: dict[torch.Tensor, torch.Tensor] = {}
        self.parts: list[torch.optim.Optimizer]
        decayed = kernels if recipe.optimizer == "sgd" else [kernels[0], kernels[-1]]
        groups: list[dict[str, Any]] = [{"params": decayed, "weight_decay": decay}]
        groups.append({"params": scalars, "weight_decay": 0})
        if recipe.optimizer == "sgd":
            self.parts = [torch.optim.SGD(groups, rate, momentum=0.9, nesterov=True)]
        else:  # Muon takes the hidden kernels, as matrices that share their memory
            self.matrices = {p: _as_matrix(p.detach()) for p in kernels[1:-1]}
            self.parts = [
                torch.optim.Muon([*self.matrices.values()], rate, decay, momentum=0.9),
                torch.optim.AdamW(groups, rate),
            ]

    def step(self, done: float) -> None:
        """Apply and clear the gradients, once the fraction `done` of the run has passed."""
        for kernel, matrix in self.matrices.items():
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = self.recipe.learning_rate * self.recipe.rate(done)
            part.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> dict[str, torch.Tensor]:
        """The optimisers' state, such as momentum, as named tensors for a checkpoint."""
        return {
            f"{k}.{parameter}.{name}": values
            for k, part in enumerate(self.parts)
            for parameter, tensors in part.state_dict()["state"].items()
            for name, values in tensors.items()
        }

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Take up the state that `state` returned."""
        saved = [part.state_dict() for part in self.parts]
        for key, values in state.items():
            k, parameter, name = key.split(".")
            if values.ndim == 4:  # as its parameter is laid out, so that sums round alike
                values = values.contiguous(memory_format=torch.channels_last)
            saved[int(k)]["state"].setdefault(int(parameter), {})[name] = values
        for part, state_dict in zip(self.parts, saved, strict=True):
            part.load_state_dict(state_dict)


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """View a kernel, stored with its channels last, as a matrix (output channels, the rest)."""
    return kernel.movedim(1, -1).view(len(kernel), -1)
