"""Watch forward passes: what each layer returns, and how the layers connect."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils.weak import WeakTensorKeyDictionary

from neurocomp.errors import InputError


@dataclass(frozen=True)
class Layer:
    """One call of a module. The second call of `relu` is named `relu#2`."""

    name: str
    shape: tuple[int, ...]  # for one image
    largest: int  # values an image in the largest tensor since the layer before
    follows: str | None  # the layer whose output, never altered in place, is its only input


@contextmanager
def watching(
    modules: Mapping[str, nn.Module], receive: Callable[[str, torch.Tensor], None]
) -> Iterator[None]:
    """During one forward pass, hand `receive` each layer's name and output as it is returned."""
    calls: Counter[str] = Counter()

    def hook(name: str) -> Callable[..., None]:
        def on_return(module: nn.Module, inputs: Any, output: Any) -> None:
            calls[name] += 1
            if (tensor := _first_tensor(output)) is not None:
                receive(name if calls[name] == 1 else f"{name}#{calls[name]}", tensor)

        return on_return

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(hook(name)))
        yield


def trace(network: nn.Module, modules: Mapping[str, nn.Module], x: torch.Tensor) -> list[Layer]:
    """Pass the batch `x` through the network, and describe each call of `modules`, in order."""
    layers: list[Layer] = []
    made_by = WeakTensorKeyDictionary()  # tensor -> layer, and the tensor's count of changes then
    fed_by: dict[nn.Module, tuple[str, torch.Tensor, int] | None] = {}
    largest = x[0].numel()

    def on_call(module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        alone = len(inputs) == 1 and isinstance(inputs[0], torch.Tensor) and not keywords
        name, version = made_by.get(inputs[0], (None, 0)) if alone else (None, 0)
        fed_by[module] = (name, inputs[0], version) if name else None

    def on_any_return(module: nn.Module, inputs: Any, output: Any) -> None:
        nonlocal largest
        if isinstance(output, torch.Tensor):
            largest = max(largest, output.numel() // len(x))
        elif module in fed_by:  # it returns more than a tensor, so it cannot stand in a chain
            fed_by[module] = None

    def receive(name: str, output: torch.Tensor) -> None:
        nonlocal largest
        size = per_image(name, output, len(x))[0].numel()
        feed = fed_by.pop(modules[name.partition("#")[0]], None)
        source, given, version = feed or (None, output, -1)
        follows = source if given._version == version else None
        layers.append(Layer(name, tuple(output.shape[1:]), max(largest, size), follows))
        made_by[output] = name, output._version
        largest = size

    with ExitStack() as hooks:
        for module in modules.values():
            hooks.enter_context(module.register_forward_pre_hook(on_call, with_kwargs=True))
        for module in network.modules():
            hooks.enter_context(module.register_forward_hook(on_any_return))
        with watching(modules, receive):
            network(x)
    return layers


def per_image(name: str, output: torch.Tensor, n_images: int) -> torch.Tensor:
    """Return `output` as (images, ...), even if a `squeeze` took that axis from a batch of one."""
    if output.shape[:1] == (n_images,):
        return output
    if n_images == 1:
        return output[None]
    raise InputError(
        f"Layer {name} returns shape {tuple(output.shape)} for {n_images} images, so its first "
        "axis is not the images. Choose other --layers."
    )


def _first_tensor(output: Any) -> torch.Tensor | None:
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return next((t for t in map(_first_tensor, output) if t is not None), None)
    return output if isinstance(output, torch.Tensor) else None
