"""A network made ready to run: on its device, tuned, with its layers found."""

import marshal
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np
import torch

from neurocomp.data.cache import digest
from neurocomp.data.images import Images
from neurocomp.errors import InputError, about, is_out_of_memory
from neurocomp.networks import layers as naming
from neurocomp.networks.devices import exact_arithmetic, pick_device
from neurocomp.networks.folding import fold_batch_norm, is_library_code
from neurocomp.networks.network import Network
from neurocomp.networks.settings import Settings
from neurocomp.networks.tracing import Layer, per_image, trace, watching

_LUMINANCE = (0.299, 0.587, 0.114)


class _Finished(Exception):
    """Ends a forward pass after the last layer that is wanted."""


class Runner:
    """Takes over `network`, and alters it."""

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network = network
        self.device = pick_device(settings.device)
        self.dtype = torch.bfloat16 if settings.precision == "bf16" else torch.float32
        module = network.module.eval().requires_grad_(False)
        if isinstance(module, torch.jit.ScriptModule):
            raise InputError("A TorchScript module hides its layers. Pass the nn.Module.")

        everything = naming.named_modules(module)
        stems = [pattern.partition("#")[0] for pattern in settings.layers]
        names = naming.matching(stems, [*everything]) if stems else naming.default_modules(module)
        self.modules = {name: everything[name] for name in names if name in everything}
        del everything  # so that folding frees each weight as it goes

        familiar = is_library_code(module)
        if familiar:  # other code may call `view`, or reach into a Sequential
            fold_batch_norm(module, set(self.modules.values()), self.dtype)
        _move(module, self.device, self.dtype)
        self.layout = torch.channels_last if familiar else torch.contiguous_format
        for parameter in module.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=self.layout)

        if settings.input_size:
            _check_patches(module, settings.input_size)
        self.layers = self._find_layers(settings.layers)
        calls = [layer.name for layer in self.layers]
        if not (stems or familiar) and naming.hides_rectifiers(module, calls):
            self.modules = {k: module.get_submodule(k) for k in naming.weighted_modules(module)}
            self.layers = self._find_layers(())
        self.is_chain = familiar and all(
            layer.follows == before.name
            for before, layer in zip(self.layers, self.layers[1:], strict=False)
        )

    @property
    def weight_bytes(self) -> int:
        return sum(parameter.nbytes for parameter in self.network.module.parameters())

    def load(self, images: Images, rows: slice) -> torch.Tensor:
        """Some images, as the network takes them."""
        return self._from_bytes(images.squares(rows, self.network.input_size))

    def prepare(self, x: torch.Tensor) -> torch.Tensor:
        """RGB (n, 3, size, size) in [0, 1], as the network takes it."""
        if len(self.network.mean) == 1:
            x = (x * x.new_tensor(_LUMINANCE)[:, None, None]).sum(dim=1, keepdim=True)
        mean, std = x.new_tensor([self.network.mean, self.network.std])[..., None, None]
        return ((x - mean) / std).contiguous(memory_format=self.layout).to(self.device, self.dtype)

    def run(
        self,
        x: torch.Tensor,
        names: Collection[str],
        receive: Callable[[str, torch.Tensor], None],
        gradients: bool = False,
    ) -> None:
        """Hand `receive` the named layers' outputs. It must copy them before they change."""
        waiting = set(names)

        def on_output(name: str, output: torch.Tensor) -> None:
            if name in waiting:
                receive(name, per_image(name, output, len(x)))
                waiting.remove(name)
            if not waiting:
                raise _Finished

        with (
            exact_arithmetic(self.device),
            torch.set_grad_enabled(gradients),
            watching(self.modules, on_output),
            suppress(_Finished),
        ):
            self.network.module(x)
        if waiting:
            raise InputError(f"Layer {min(waiting)} runs for some images only.")

    def advance(self, layer: Layer, x: torch.Tensor) -> torch.Tensor:
        """In a chain: a layer's output from that of the layer before."""
        with exact_arithmetic(self.device):
            return self.modules[layer.name.partition("#")[0]](x.to(self.device))

    def fingerprint(self) -> str:
        """A hash of weights, settings and code, and for the rest, of the response to noise."""
        module = self.network.module
        parts: list[object] = [self.network.input_size, self.network.mean, self.network.std]
        for name, part in module.named_modules():
            plain = bool | int | float | str | tuple
            parts += [name, {k: v for k, v in vars(part).items() if isinstance(v, plain)}]
            if code := getattr(part.forward, "__code__", None):
                parts.append(marshal.dumps((code.co_code, code.co_consts, code.co_names), 2))
        parts += map(_hash, [*module.parameters(), *module.buffers()])
        return digest(*parts, *map(_hash, self._response_to_noise().values()))

    def _response_to_noise(self) -> dict[str, torch.Tensor]:
        """To one image. It must not depend on chance, or on the other images of the batch."""
        names, x = [layer.name for layer in self.layers], self._noise()
        first: dict[str, torch.Tensor] = {}
        self.run(x, names, lambda name, output: first.update({name: output[0].clone()}))

        def check(name: str, output: torch.Tensor) -> None:
            before = first[name].float()
            if (output[0].float() - before).abs().max() > 1e-3 * before.abs().max():
                raise InputError(
                    f"Layer {name} is random, or depends on the other images of a batch, even in "
                    "evaluation mode. Look for F.dropout, or batch norm without running statistics."
                )

        x = self._noise()
        x[1] *= 0.5
        self.run(x, names, check)
        return first

    def _find_layers(self, patterns: tuple[str, ...]) -> list[Layer]:
        x = self._noise()
        try:
            with exact_arithmetic(self.device):
                layers = trace(self.network.module, self.modules, x)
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
                f"It fails on an input of shape {tuple(x.shape)}: {error!r}\n{advice}."
            ) from error
        if not layers:
            raise InputError(
                "None of the chosen modules is called and returns a tensor. Choose other --layers."
            )
        if patterns:  # `relu` stands for all its calls, and `relu#2` for one
            spelled = [x.name if "#" in x.name else f"{x.name}#1" for x in layers]
            called = [name.partition("#")[0] for name in spelled]
            with about("Among the modules that it calls"):
                wanted = naming.matching([p for p in patterns if "#" in p], spelled)
                wanted += naming.matching([p for p in patterns if "#" not in p], called)
            rows = zip(layers, spelled, called, strict=True)
            layers = [layer for layer, *names in rows if set(names).intersection(wanted)]
        return layers

    def _noise(self) -> torch.Tensor:
        shape = (2, self.network.input_size, self.network.input_size, 3)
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


def _hash(tensor: torch.Tensor) -> str:
    return digest(tensor.shape, tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy())
