"""Fold batch normalisation into the convolution before it: the same function, in one pass."""

import copy
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import timm.models.resnet
import torch
import torchvision.models.resnet
from torch import nn

# Classes whose forward pass is known to feed convN to bnN, and to nothing else.
_RESNET_PARTS = {
    getattr(library, name)
    for library in (timm.models.resnet, torchvision.models.resnet)
    for name in ("ResNet", "BasicBlock", "Bottleneck")
}


def fold_batch_norm(network: nn.Module, keep: Collection[nn.Module], dtype: torch.dtype) -> None:
    """Merge each batch norm into the convolution that feeds it, in place, for evaluation.

    The merged weights have the type `dtype`. Modules in `keep` stay as they are.
    """
    parents = [module for module in network.modules() if [*module.children()]]
    for parent in parents:
        for first, second in list(_consecutive(parent)):
            conv, norm = getattr(parent, first, None), getattr(parent, second, None)
            if type(conv) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d:
                continue
            pair = conv, norm
            watched = any(m in keep or m._forward_hooks or m._forward_pre_hooks for m in pair)
            if not watched and norm.affine and norm.track_running_stats:
                setattr(parent, first, _folded(conv, norm, dtype))
                setattr(parent, second, nn.Identity())


def _folded(conv: nn.Conv2d, norm: Any, dtype: torch.dtype) -> nn.Conv2d:
    """W' = sW and b' = s(b - mean) + β, where s = γ / √(variance + ε).

    W' is written straight in its final type and layout: copying weights is most of the start-up.
    """
    scale = norm.weight.float() / (norm.running_var.float() + norm.eps).sqrt()
    offset = (0 if conv.bias is None else conv.bias) - norm.running_mean.float()
    weight = torch.empty_like(conv.weight, dtype=dtype, memory_format=torch.channels_last)
    torch.mul(conv.weight, scale[:, None, None, None], out=weight)
    folded = copy.copy(conv)  # `conv` may serve elsewhere too
    folded._parameters = {
        "weight": nn.Parameter(weight, requires_grad=False),
        "bias": nn.Parameter(scale * offset + norm.bias, requires_grad=False),
    }
    return folded


def _consecutive(parent: nn.Module) -> Iterator[tuple[str, str]]:
    if type(parent) is nn.Sequential:
        yield from pairwise(parent._modules)
    elif type(parent) in _RESNET_PARTS:
        yield from ((f"conv{k}", f"bn{k}") for k in "123")


def is_library_code(network: nn.Module) -> bool:
    """Whether every part comes from torch, torchvision, timm or us, and so behaves well."""
    return all(
        type(module).__module__.partition(".")[0] in ("torch", "torchvision", "timm", "neurocomp")
        for module in network.modules()
    )
