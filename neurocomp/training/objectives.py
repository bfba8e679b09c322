"""Cross-entropy, and the invariance of each tapped layer (thesis Eq. 6.3 to 6.6)."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from neurocomp.networks.architectures import Tapped
from neurocomp.training.recipes import Recipe


def pair_weights(groups: torch.Tensor) -> torch.Tensor:
    """(batch, batch): 1 / (groups · |S|²) for two examples of a group S, and 0 for others.

    The thesis prints a sum over groups. Only their mean is independent of the batch's size.
    """
    same = (groups[:, None] == groups).float()
    weights = same / same.sum(dim=1) ** 2
    return weights / weights.sum()


def invariance_loss(activations: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Eq. 6.3 and 6.5: the weighted squared distance of pairs, over the mean of all pairs."""
    if activations.ndim == 4:
        activations = activations.permute(0, 2, 3, 1)  # as they are stored
    gram = _Gram.apply(activations.flatten(1))
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    return (weights * distances).sum() / distances.mean()


def layer_weights(n_layers: int) -> torch.Tensor:
    """They sum to 1, and grow exponentially, so that the last is 10 times the first."""
    weights = torch.logspace(0, 1, n_layers)
    return weights / weights.sum()


class Objective(nn.Module):
    """A network with its loss: (1 - α - β) cross-entropy + Σ_l w_l (α L_DA + β L_C)."""

    def __init__(self, network: Tapped, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        taps = network.taps if recipe.cross_entropy < 1 else ()
        self.layers = dict(zip(taps, layer_weights(len(taps)).tolist(), strict=True))

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss, and the logits. The copies of an image must be neighbours."""
        recipe, losses = self.recipe, []
        sources = torch.arange(len(x), device=x.device) // recipe.group
        pairs = recipe.invariance * pair_weights(sources)
        pairs += recipe.class_invariance * pair_weights(labels)
        for name, stage in self.network.named_children():
            x = stage(x)
            if name in self.layers:
                losses.append(self.layers[name] * invariance_loss(x, pairs))
        return sum(losses, recipe.cross_entropy * F.cross_entropy(x.float(), labels)), x


class _Gram(torch.autograd.Function):
    """x xᵀ, whose gradient takes one product where autograd would take two."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x)
        return (x @ x.T).to(torch.promote_types(x.dtype, torch.float32))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        [x] = ctx.saved_tensors
        return (gradient + gradient.T).to(x.dtype) @ x
