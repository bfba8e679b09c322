"""Fold batch normalisation into the convolution before it: the same function, in one pass."""

import copy
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import torch
from torch import nn

_NUMBERED = [(f"conv{k}", f"bn{k}") for k in "123"]
_NAMED = [("convolution", "normalization")]
# In each class of these files, such a convolution feeds its batch norm, and nothing else.
_PAIRS = {
    "timm.models.resnet": _NUMBERED,
    "torchvision.models.resnet": _NUMBERED,
    "open_clip.modified_resnet": _NUMBERED,
    "transformers.models.resnet.modeling_resnet": _NAMED,
    "transformers.models.regnet.modeling_regnet": _NAMED,
}
_TUNABLE = ("torch.", "torchvision.", "timm.", "neurocomp.", "transformers.activations", *_PAIRS)
_LIBRARIES = (*_TUNABLE, "transformers.", "open_clip.")


def fold_batch_norm(network: nn.Module, keep: Collection[nn.Module], dtype: torch.dtype) -> None:
    """Merge each batch norm into the convolution that feeds it, in place, for evaluation.

    The merged weights have the type `dtype`. Modules in `keep` stay as they are.
    """
    parents = [module for module in network.modules() if [*module.children()]]
    for parent in parents:
        for first, second in _consecutive(parent):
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


def _consecutive(parent: nn.Module) -> list[tuple[str, str]]:
    """The names of the parts of `parent` of which the first may feed only the second."""
    if type(parent).forward is nn.Sequential.forward:
        return [*pairwise(parent._modules)]
    return _PAIRS.get(type(parent).__module__, [])


def is_tunable(network: nn.Module) -> bool:
    """Whether every part comes from code that we know to allow folding and any memory layout."""
    return all(type(module).__module__.startswith(_TUNABLE) for module in network.modules())


def is_library_code(network: nn.Module) -> bool:
    """Whether every part comes from a library, whose modules keep nothing from call to call."""
    return all(type(module).__module__.startswith(_LIBRARIES) for module in network.modules())
