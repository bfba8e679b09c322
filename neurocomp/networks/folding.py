"""Fold batch normalisation into the convolution before it: the same function, in one pass."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import timm.models.resnet
import torchvision.models.resnet
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# Classes whose forward pass is known to feed convN to bnN, and to nothing else.
_RESNET_PARTS = {
    getattr(library, name)
    for library in (timm.models.resnet, torchvision.models.resnet)
    for name in ("ResNet", "BasicBlock", "Bottleneck")
}


def fold_batch_norm(network: nn.Module, keep: Collection[nn.Module]) -> None:
    """Alter `network`, which is in evaluation mode. Modules in `keep` stay as they are."""
    parents = [module for module in network.modules() if [*module.children()]]
    for parent in parents:
        for first, second in list(_consecutive(parent)):
            conv, norm = getattr(parent, first, None), getattr(parent, second, None)
            if type(conv) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d:
                continue
            watched = any(
                m in keep or m._forward_hooks or m._forward_pre_hooks for m in (conv, norm)
            )
            if not watched and norm.track_running_stats:
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())


def _consecutive(parent: nn.Module) -> Iterator[tuple[str, str]]:
    if type(parent) is nn.Sequential:
        yield from pairwise(parent._modules)
    elif type(parent) in _RESNET_PARTS:
        yield from ((f"conv{k}", f"bn{k}") for k in "123")


def is_library_code(network: nn.Module) -> bool:
    """Whether every part comes from torch, torchvision or timm, and so behaves as theirs do."""
    return all(
        type(module).__module__.partition(".")[0] in ("torch", "torchvision", "timm")
        for module in network.modules()
    )
