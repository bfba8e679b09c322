"""Cross-entropy, and the invariance of each tapped layer (thesis Eq. 6.3 to 6.6)."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from neurocomp.networks.architectures import Tapped
from neurocomp.training.recipes import Recipe


def pair_weights(groups: torch.Tensor) -> torch.Tensor:
    """Weights (images, images) that average over the pairs within each group of images.

    `groups` gives each image's group. Two images of a group S get 1 / (number of groups · |S|²),
    and other pairs get 0. The thesis prints a sum over groups, but only their mean is independent
    of the batch's size.
    """
    same = (groups[:, None] == groups).float()
    weights = same / same.sum(dim=1) ** 2
    return weights / weights.sum()


def invariance_loss(activations: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The weighted squared distance between activations, over its mean (Eq. 6.3 and 6.5).

    `activations` is (images · copies, ...), with the copies of each image next to each other.
    `weights` is (images, images), from `pair_weights`.
    """
    if activations.ndim == 4:
        activations = activations.permute(0, 2, 3, 1)  # as they are stored
    squares, products = _Products.apply(activations.flatten(1).unflatten(0, (len(weights), -1)))
    distances = squares[:, None] + squares - 2 * products  # the mean over both images' copies
    return (weights * distances).sum() / distances.mean()


def layer_weights(n_layers: int) -> torch.Tensor:
    """Each layer's weight in the loss. They sum to 1 and grow exponentially, tenfold in all."""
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
        """Run a batch, and return its loss and its logits. An image's copies must be neighbours."""
        recipe, losses = self.recipe, []
        classes = labels[:: recipe.group]
        pairs = recipe.invariance * pair_weights(torch.arange(len(classes), device=x.device))
        pairs += recipe.class_invariance * pair_weights(classes)
        for name, stage in self.network.named_children():
            x = stage(x)
            if name in self.layers:
                losses.append(self.layers[name] * invariance_loss(x, pairs))
        return sum(losses, recipe.cross_entropy * F.cross_entropy(x.float(), labels)), x


class _Products(torch.autograd.Function):
    """From x, (images, copies, D): each image's mean |x|², and the products of the images' means.

    Its own gradient spares the products of all copies, and the temporaries that autograd would
    keep.
    """

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        sums, wide = x.sum(dim=1, dtype=x.dtype), torch.promote_types(x.dtype, torch.float32)
        ctx.save_for_backward(x, sums)
        squares = torch.linalg.vector_norm(x, dim=2).to(wide) ** 2
        return squares.mean(dim=1), (sums @ sums.T).to(wide) / x.shape[1] ** 2

    @staticmethod
    def backward(ctx: Any, of_squares: torch.Tensor, of_products: torch.Tensor) -> torch.Tensor:
        x, sums = ctx.saved_tensors
        shared = ((of_products + of_products.T) / x.shape[1] ** 2).to(x.dtype) @ sums
        scale = (2 * of_squares / x.shape[1]).to(x.dtype)
        return (x * scale[:, None, None]).add_(shared[:, None])
