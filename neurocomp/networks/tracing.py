"""Watch forward passes: what each layer returns, and how the layers connect."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import nn

from neurocomp.labelled.layouts import Layout
from neurocomp.networks.axes import AxisEvidence
from neurocomp.networks.lineage import Lineage, Route

type Noise = Callable[[int], torch.Tensor]
"""Makes a network's input for so many images of noise."""


class Finished(Exception):
    """Ends a forward pass after the last layer that is wanted."""


@dataclass(frozen=True)
class Layer:
    """One call of a module. The second call of `relu` is named `relu#2`."""

    name: str
    shape: tuple[int, ...]  # for one image
    largest: int  # values an image in the largest tensor since the layer before
    route: Route | None  # from an earlier layer, if that one's output is all that it needs
    image_axis: int | None  # of its output; None if no axis has one entry for each image
    layout: Layout
    example: torch.Tensor = field(compare=False, repr=False)  # its output for two images of noise

    @property
    def module(self) -> str:
        """The name of the module, without the number of the call."""
        return self.name.partition("#")[0]

    def leads_to(self, other: Layer) -> bool:
        """Whether `other` can be computed from this layer's output alone, as (images, ...)."""
        is_next = other.route is not None and other.route.source == self.name
        return is_next and self.image_axis == other.image_axis == 0

    def per_image(self, output: torch.Tensor, n_images: int) -> torch.Tensor:
        """Arrange an output as (images, *shape), even if a `squeeze` took a lone image's axis."""
        if n_images == 1:
            return output.reshape(1, *self.shape)
        return output.movedim(self.image_axis or 0, 0)


class _Call(NamedTuple):
    """What one pass shows of a layer."""

    name: str
    output: torch.Tensor
    largest: int
    route: Route | None


@contextmanager
def watching(
    modules: Mapping[str, nn.Module], receive: Callable[[str, torch.Tensor], None]
) -> Iterator[None]:
    """During one forward pass, hand `receive` each layer's name and output as it is returned.

    `receive` may end the pass by raising `Finished`.
    """
    calls: Counter[str] = Counter()

    def hook(name: str) -> Callable[..., None]:
        def on_return(module: nn.Module, inputs: Any, output: Any) -> None:
            calls[name] += 1
            if (tensor := _first_tensor(output)) is not None:
                receive(name if calls[name] == 1 else f"{name}#{calls[name]}", tensor)

        return on_return

    with ExitStack() as hooks, suppress(Finished):
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(hook(name)))
        yield


def trace(network: nn.Module, modules: Mapping[str, nn.Module], noise: Noise) -> list[Layer]:
    """Pass noise through the network, and describe each call of `modules`, in order.

    The images usually lie on an output's first axis, but torch's own transformer puts the tokens
    first. Where two images leave any doubt, a pass of three shows which axis grows.
    """
    evidence = AxisEvidence(network)
    calls = _calls(network, modules, noise(2), evidence)
    with_three = {call.name: (3, *call.output.shape[1:]) for call in calls}
    if any(x.output.shape[:1] != (2,) or 2 in x.output.shape[1:] for x in calls):
        with watching(modules, lambda name, output: with_three.update({name: (*output.shape,)})):
            network(noise(3))
    layers = []
    for name, output, largest, route in calls:
        shape = tuple(output.shape)
        grown = [(*shape[:k], 3, *shape[k + 1 :]) if n == 2 else None for k, n in enumerate(shape)]
        axis = grown.index(with_three[name]) if with_three[name] in grown else None
        shape = tuple(n for k, n in enumerate(shape) if k != axis)
        layout = evidence.layout(modules[name.partition("#")[0]], shape)
        layers.append(Layer(name, shape, largest, route, axis, layout, output))
    return layers


def is_bypassed(network: nn.Module, x: torch.Tensor, outer: nn.Module, inner: nn.Module) -> bool:
    """Whether the image still reaches the output of `outer` once its part `inner` is silenced.

    `x` holds two different images.
    """
    outputs: list[torch.Tensor] = []

    def silence(module: nn.Module, inputs: Any, output: Any) -> None:
        for tensor in _tensors(output):
            tensor.zero_()

    def keep(_: str, output: torch.Tensor) -> None:
        outputs.append(output)
        raise Finished

    for image in x.split(1):
        with inner.register_forward_hook(silence), watching({"": outer}, keep):
            network(image)
    return len(outputs) == 2 and not torch.equal(*outputs)


def _calls(
    network: nn.Module, modules: Mapping[str, nn.Module], x: torch.Tensor, evidence: AxisEvidence
) -> list[_Call]:
    """Pass the batch `x` through the network, and show `evidence` every module's call."""
    calls: list[_Call] = []
    lineage, largest = Lineage(), x[0].numel()

    def on_call(module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if (first := _first_tensor([inputs, keywords])) is not None:
            evidence.note_input(first)
        lineage.note_call(module, inputs, keywords)

    def on_return(module: nn.Module, inputs: Any, output: Any) -> None:
        nonlocal largest
        if isinstance(output, torch.Tensor):
            largest = max(largest, output.numel() // len(x))
        if (first := _first_tensor(output)) is not None:
            evidence.note_output(module, first)
        lineage.note_return(output)

    def receive(name: str, output: torch.Tensor) -> None:
        nonlocal largest
        size = output.numel() // len(x)
        route = lineage.note_layer(name, output)
        calls.append(_Call(name, output.to("cpu", copy=True), max(largest, size), route))
        largest = size

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_pre_hook(on_call, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(on_return))
        with watching(modules, receive):
            network(x)
    return calls


def _first_tensor(value: Any) -> torch.Tensor | None:
    return next(_tensors(value), None)


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    """The tensors in a module's input or output, which may be nested in tuples and dicts."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(member)
