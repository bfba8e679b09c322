"""Accuracy under FGSM and PGD, within ε of each pixel's value in [0, 1] (thesis Table 6.2)."""

from collections.abc import Callable

import torch
from torch.nn import functional as F

Classifier = Callable[[torch.Tensor], torch.Tensor]
"""Images (n, 3, H, W) in [0, 1] to logits (n, classes), differentiably."""


def survives(
    classify: Classifier,
    x: torch.Tensor,
    labels: torch.Tensor,
    start: torch.Tensor,
    epsilon: float,
    steps: int,
) -> torch.Tensor:
    """Find whether each image is classified rightly as it is, under FGSM and under PGD: (n, 3).

    `x` is (n, 3, H, W) in [0, 1], `labels` is (n,), and `start` is like `x` but in [-1, 1]. FGSM is
    x + ε sign ∇L. PGD begins at x + ε `start` and takes `steps` steps of 2.5 ε / steps. An image
    must withstand every step, so those that have fallen are attacked no further.
    """
    clean, uphill = _assess(classify, x, labels)
    with torch.no_grad():
        fgsm = clean & _margins(classify((x + epsilon * uphill).clamp(0, 1)), labels)[0]
    low, high = (x - epsilon).clamp(min=0), (x + epsilon).clamp(max=1)
    standing = clean.nonzero()[:, 0]
    moved = (x + epsilon * start)[standing]
    for _ in range(steps + 1):
        if not len(standing):
            break
        moved = moved.clamp(low[standing], high[standing])
        right, uphill = _assess(classify, moved, labels[standing])
        standing, moved = standing[right], (moved + 2.5 * epsilon / steps * uphill)[right]
    return torch.stack([clean, fgsm, torch.zeros_like(clean).index_fill(0, standing, True)], dim=1)


def nearest_mean(features: Classifier, means: torch.Tensor) -> Classifier:
    """Make a classifier that picks the nearest of `means`, which is (classes, features).

    Its logits are -|f - m|² / 2, less the term that all classes share.
    """
    biases = -means.square().sum(dim=1) / 2
    return lambda x: F.linear(features(x), means, biases)


def _assess(
    classify: Classifier, x: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Whether each image is right, and the sign of the loss's gradient."""
    x = x.detach().requires_grad_()
    with torch.enable_grad():
        right, loss = _margins(classify(x), labels)
        return right, torch.autograd.grad(loss.sum(), x)[0].sign()


def _margins(logits: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Whether each is right, and the log odds against its class.

    Their gradient points as cross-entropy's does, but is not rounded to 0 for a confident network,
    which would then look robust.
    """
    true_logit = logits.gather(1, labels[:, None])[:, 0]
    others = logits.scatter(1, labels[:, None], -torch.inf)
    return true_logit > others.amax(dim=1), others.logsumexp(dim=1) - true_logit
