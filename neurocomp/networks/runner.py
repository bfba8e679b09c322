"""A network made ready to run: on its device, tuned, with its layers found."""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import pairwise
from types import CodeType

import numpy as np
import torch

from neurocomp.devices import exact_arithmetic, pick_device
from neurocomp.errors import InputError, about, is_out_of_memory, listing
from neurocomp.labelled.images import Images
from neurocomp.networks import layers as naming
from neurocomp.networks.folding import fold_batch_norm, is_library_code, is_tunable
from neurocomp.networks.network import Network
from neurocomp.networks.patterns import matching
from neurocomp.networks.tracing import Finished, Layer, is_bypassed, trace, watching
from neurocomp.options.models import Settings
from neurocomp.storage.cache import digest

_LUMINANCE = (0.299, 0.587, 0.114)

Receive = Callable[[str, torch.Tensor], None]
"""Takes a layer's name and its output (images, ...) during a forward pass."""


class Runner:
    """A network on its device, ready to give the outputs of the layers that `settings` names.

    It takes over `network`, and alters it. `layers` lists the chosen layers in the order in which
    they run, and `is_chain` says whether each one follows from the output of the one before alone.
    `shapes` gives each layer's shape for one image, after pooling.
    """

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.pool, self.notes = network, settings.pool, [*network.notes]
        self.layout = torch.contiguous_format
        self.device = pick_device(settings.device)
        self.dtype = torch.bfloat16 if settings.precision == "bf16" else torch.float32
        module = network.module.eval().requires_grad_(False)
        if isinstance(module, torch.jit.ScriptModule):
            raise InputError("A TorchScript module hides its layers. Pass the nn.Module.")

        everything = naming.named_modules(module)
        stems = [pattern.partition("#")[0] for pattern in settings.patterns]
        names = (
            matching(stems, [*everything])
            if stems
            else naming.default_modules(module, self._is_bypassed)
        )
        self.modules = {name: everything[name] for name in names if name in everything}
        del everything  # so that folding frees each weight as it goes

        familiar = is_tunable(module)
        if familiar:  # other code may call `view`, or reach into a Sequential
            fold_batch_norm(module, set(self.modules.values()), self.dtype)
        _move(module, self.device, self.dtype)
        if familiar:
            self.layout = torch.channels_last
        for parameter in module.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=self.layout)

        if settings.input_size:
            _check_patches(module, settings.input_size)
        self.layers = self._find_layers(settings.patterns)
        calls = [layer.name for layer in self.layers]
        if not (stems or familiar) and naming.hides_rectifiers(module, calls):
            self.modules = {k: module.get_submodule(k) for k in naming.weighted_modules(module)}
            self.layers = self._find_layers(())
        is_linked = all(a.leads_to(b) for a, b in pairwise(self.layers))
        self.is_chain = is_library_code(module) and is_linked and self.pool == "none"
        self.shapes = {}
        for layer in self.layers:
            with about(f"layer {layer.name}"):
                self.shapes[layer.name] = layer.layout.pooled_shape(layer.shape, self.pool)

    @property
    def held_bytes(self) -> int:
        """The memory that the network's parameters and each layer's example take."""
        tensors = [*self.network.module.parameters(), *(layer.example for layer in self.layers)]
        return sum(tensor.nbytes for tensor in tensors)

    def load(self, images: Images, rows: slice) -> torch.Tensor:
        """Read the images `rows` as the network's input, (rows, channels, size, size)."""
        return self._from_bytes(images.squares(rows, self.network.input_size))

    def prepare(self, x: torch.Tensor) -> torch.Tensor:
        """Turn RGB (n, 3, size, size) in [0, 1] into the network's normalised input."""
        if len(self.network.mean) == 1:
            x = (x * x.new_tensor(_LUMINANCE)[:, None, None]).sum(dim=1, keepdim=True)
        mean, std = x.new_tensor([self.network.mean, self.network.std])[..., None, None]
        return ((x - mean) / std).contiguous(memory_format=self.layout).to(self.device, self.dtype)

    def run(
        self, x: torch.Tensor, names: Collection[str], receive: Receive, gradients: bool = False
    ) -> None:
        """Pass the prepared batch `x` through the network, as far as the last layer in `names`.

        `receive` is handed each named layer's pooled output as it is computed, and must copy what
        it keeps.
        """
        waiting = {layer.name: layer for layer in self.layers if layer.name in names}

        def on_output(name: str, output: torch.Tensor) -> None:
            if layer := waiting.pop(name, None):
                receive(name, layer.layout.pooled(layer.per_image(output, len(x)), self.pool))
            if not waiting:
                raise Finished

        with (
            exact_arithmetic(self.device),
            torch.set_grad_enabled(gradients),
            watching(self.modules, on_output),
        ):
            self.network.module(x)
        if waiting:
            raise InputError(f"Layer {min(waiting)} runs for some images only.")

    def advance(self, layer: Layer, x: torch.Tensor) -> torch.Tensor:
        """Compute a layer's output from `x`, that of the layer before. It needs `is_chain`."""
        assert layer.route
        with exact_arithmetic(self.device):
            return layer.route.follow(x.to(self.device))

    def fingerprint(self) -> str:
        """Hash all that decides the features: the weights, the attributes and the code.

        The response to a noise image is hashed too, to catch whatever those miss.
        """
        module = self.network.module
        parts: list[object] = [self.network.input_size, self.network.mean, self.network.std]
        for name, part in module.named_modules():
            plain = bool | int | float | str | tuple
            parts += [name, {k: v for k, v in vars(part).items() if isinstance(v, plain)}]
            if code := getattr(part.forward, "__code__", None):
                parts += _described(code)
        parts += map(_hash, [*module.parameters(), *module.buffers()])
        return digest(*parts, *map(_hash, self._response_to_noise().values()))

    def _response_to_noise(self) -> dict[str, torch.Tensor]:
        """Return each layer's output for one image. Chance and the batch must not affect it."""
        first = {
            x.name: x.layout.pooled(x.per_image(x.example, 2), self.pool)[0] for x in self.layers
        }

        def check(name: str, output: torch.Tensor) -> None:
            before = first[name].float()
            if (output[0].float().cpu() - before).abs().max() > 1e-3 * before.abs().max():
                raise InputError(
                    f"Layer {name} is random, or depends on the other images of a batch, even in "
                    "evaluation mode. Look for F.dropout, or batch norm without running statistics."
                )

        x = self._noise()
        x[1] *= 0.5
        self.run(x, first, check)
        return first

    def _find_layers(self, patterns: tuple[str, ...]) -> list[Layer]:
        try:
            with exact_arithmetic(self.device):
                layers = trace(self.network.module, self.modules, self._noise)
        except InputError:
            raise
        except Exception as error:  # whatever its forward method raises
            if is_out_of_memory(error):
                raise InputError(
                    f"There is not enough memory on {self.device} for two images. "
                    "Try a smaller --input-size, or another --device."
                ) from error
            advice = "It must take one batch of images, of the size that input_size gives"
            if self.device.type != "cpu":
                advice += f", and keep its tensors on {self.device}. If it cannot, use --device cpu"
            raise InputError(
                f"It fails on an input of shape {tuple(self._noise().shape)}: {error!r}\n{advice}."
            ) from error
        if not layers:
            raise InputError(
                "None of the chosen modules is called and returns a tensor. Choose other --layers."
            )
        if patterns:  # `relu` stands for all its calls, and `relu#2` for one
            spelled = [x.name if "#" in x.name else f"{x.name}#1" for x in layers]
            called = [name.partition("#")[0] for name in spelled]
            with about("Among the modules that it calls"):
                wanted = matching([p for p in patterns if "#" in p], spelled)
                wanted += matching([p for p in patterns if "#" not in p], called)
            rows = zip(layers, spelled, called, strict=True)
            layers = [layer for layer, *names in rows if set(names).intersection(wanted)]
        return self._readable(layers, patterns)

    def _readable(self, layers: list[Layer], patterns: tuple[str, ...]) -> list[Layer]:
        """Leave out what only a wildcard chose, if its output is not one pattern for each image."""
        readable = [layer for layer in layers if layer.image_axis is not None]
        others = [layer for layer in layers if layer.image_axis is None]
        for layer in others:
            if not (patterns and readable) or {layer.name, layer.module} & {*patterns}:
                raise InputError(
                    f"Layer {layer.name} returns shape {layer.shape} for 2 images, and no axis has "
                    "one entry for each image. Choose other --layers."
                )
        if others:
            names = listing((layer.name for layer in others), 4)
            self.notes.append(f"Modules without an axis of images were left out: {names}.")
        return readable

    def _is_bypassed(self, outer: torch.nn.Module, inner: torch.nn.Module) -> bool:
        """`tracing.is_bypassed`, for the network as it is before it has been moved."""
        weight = next(self.network.module.parameters())
        # If the network fails on this input, tracing it will say why.
        with exact_arithmetic(weight.device), suppress(Exception):
            x = self._noise().to(weight)
            return is_bypassed(self.network.module, x, outer, inner)
        return False

    def _noise(self, n_images: int = 2) -> torch.Tensor:
        shape = (n_images, self.network.input_size, self.network.input_size, 3)
        return self._from_bytes(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))

    def _from_bytes(self, pictures: np.ndarray) -> torch.Tensor:
        return self.prepare(torch.from_numpy(pictures / np.float32(255)).permute(0, 3, 1, 2))


def _move(module: torch.nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """`module.to`, which alone would leave behind the tensors that are plain attributes."""
    module.to(device, dtype)
    for part in module.modules():
        tensors = {name: x for name, x in vars(part).items() if isinstance(x, torch.Tensor)}
        vars(part).update({name: x.to(device) for name, x in tensors.items()})
        if isinstance(part, torch.nn.RNNBase) and device.type == "cuda":
            # cuDNN gives their gradients only in training mode, which differs in dropout alone.
            part.train().dropout = 0.0


def _check_patches(module: torch.nn.Module, size: int) -> None:
    """A network that cuts its input into patches would drop the last rows and columns."""
    stem = next((part for part in module.modules() if isinstance(part, torch.nn.Conv2d)), None)
    if stem and stem.kernel_size == stem.stride and not any(stem.padding) and size % stem.stride[0]:
        raise InputError(f"input_size must be a multiple of its patch size, {stem.stride[0]}.")


def _described(code: CodeType) -> list[object]:
    """A function's bytecode, names and constants, in a form that is the same in every process."""
    parts: list[object] = [code.co_code, code.co_names]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            parts += _described(constant)
        elif isinstance(constant, frozenset):
            parts.append(sorted(map(repr, constant)))
        else:
            parts.append(constant)
    return parts


def _hash(tensor: torch.Tensor) -> str:
    return digest(tensor.shape, tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy())
