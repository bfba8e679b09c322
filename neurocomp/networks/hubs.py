"""Build the vision models of transformers and open_clip, which are an extra.

As in `builders`, `seed` is None for trained weights, and `size` is None for the usual one.
"""

import inspect
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import nn

from neurocomp.datasets.downloads import limit_hub_timeout
from neurocomp.errors import InputError, choose, listing
from neurocomp.networks.checkpoints import lacks_processor
from neurocomp.networks.creating import create
from neurocomp.networks.network import IMAGENET_MEAN, IMAGENET_STD, Network

_USE_FEATURES = "Compute its features yourself, and give them with --features."


class ImageTower(nn.Module):
    """The half of a model like CLIP that embeds images. Its parts keep their names."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision_model, self.visual_projection = model.vision_model, model.visual_projection

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.visual_projection(self.vision_model(x).pooler_output)


def from_hf(name: str, seed: int | None, size: int | None) -> Network:
    """Build a model of transformers from the Hub or a folder. Its repository's code never runs."""
    import transformers

    limit_hub_timeout()
    missing: list[str] = []

    def load() -> nn.Module:
        stated, _ = transformers.PreTrainedConfig.get_config_dict(name)
        if "auto_map" in stated and stated.get("model_type") not in transformers.CONFIG_MAPPING:
            raise InputError(
                "It needs its repository's own code, which is never run. If you trust that code, "
                "build the model in a file of your own, and give --model FILE.py:function."
            )
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind: Any = getattr(transformers, next(iter(config.architectures or ()), ""), None)
        kind = kind or transformers.MODEL_MAPPING[type(config)]
        if seed is not None:
            return kind(config)
        model, report = kind.from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
        missing.extend(report["missing_keys"])
        return model

    with _quiet():
        model = create(name, load, seed)
    absent = {id(x) for key, x in model.named_parameters() if key in missing}
    network = of_transformers(model, size, name)
    for part in [*network.module.modules()]:  # Checkpoints often omit a pooler that nothing uses.
        pooler = getattr(part, "pooler", None)
        if isinstance(pooler, nn.Module) and absent & {*map(id, pooler.parameters())}:
            part.pooler = None  # type: ignore[assignment]
    if random := [key for key, x in network.module.named_parameters() if id(x) in absent]:
        raise InputError(f"Its weights lack {listing(random, 4)}, which would be left random.")
    return network if seed is None else replace(network, former_keys=_former_keys(model))


def _former_keys(model: Any) -> dict[str, str]:
    """Map the keys under which transformers stores weights, or once did, to those of today."""
    from transformers.core_model_loading import revert_weight_conversion

    state = model.state_dict()
    today = {values.data_ptr(): key for key, values in state.items()}
    stored = revert_weight_conversion(model, state).items()
    return {key: today[x.data_ptr()] for key, x in stored if x.data_ptr() in today}


def of_transformers(model: Any, size: int | None, name: str) -> Network:
    """Make a network of a model's vision part, with the image processor that `name` has."""
    tower = _vision_tower(model)
    usual, mean, std, is_bgr = _side(tower), IMAGENET_MEAN, IMAGENET_STD, False
    if name and not lacks_processor(name):
        usual, mean, std, is_bgr = _preprocessing(name)
    size = size or usual
    if getattr(tower.config, "mask_ratio", 0):  # A masked autoencoder must see the whole image.
        tower.config.mask_ratio = 0.0
    keywords = {}
    if size != _side(tower) and "interpolate_pos_encoding" in _parameters(tower):
        keywords["interpolate_pos_encoding"] = True
    tower.register_forward_pre_hook(partial(_as_keywords, keywords, is_bgr), with_kwargs=True)
    is_dual = hasattr(model, "visual_projection") and getattr(model, "vision_model", None) is tower
    module = ImageTower(model) if is_dual else tower
    return Network(module, size, mean, std)


def _vision_tower(model: Any) -> Any:
    """The model itself if it takes only images, or else the part of it that does."""
    tower = model.get_encoder(modality="image")
    if tower is model and getattr(model.config, "model_type", "") == "vision-encoder-decoder":
        tower = model.encoder
    if tower is model and type(model).__name__.endswith("ForPreTraining"):
        tower = model.base_model  # without the decoder that served to train it
    if "pixel_values" not in _parameters(tower):
        kind = type(model).__name__
        raise InputError(f"A {kind} has no part that takes images alone. {_USE_FEATURES}")
    return tower


def _as_keywords(
    keywords: dict[str, Any], is_bgr: bool, tower: Any, inputs: tuple[Any, ...], _: Any
) -> tuple[tuple[()], dict[str, Any]]:
    """Turn a call with a batch of images into the call that the model expects."""
    [x] = inputs
    if hasattr(tower.config, "mask_ratio"):  # It sorts its patches by this noise.
        n_patches = (x.shape[-1] // tower.config.patch_size) ** 2
        keywords = keywords | {"noise": torch.arange(n_patches, device=x.device).repeat(len(x), 1)}
    return (), keywords | {"pixel_values": x.flip(1) if is_bgr else x}


def _preprocessing(name: str) -> tuple[int, tuple[float, ...], tuple[float, ...], bool]:
    """A processor's input size, mean and SD of RGB in [0, 1], and whether it gives BGR.

    Processors state these in many ways, so we measure them on a black, a white and a red image.
    """
    import transformers

    def measure() -> torch.Tensor:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        images = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "red")]
        return processor(images=images, return_tensors="pt")["pixel_values"].double()

    with _quiet():
        pixels = create(f"the preprocessing of {name}", measure, None)
    if pixels.ndim < 4:
        raise InputError(f"Its processor gives patches, and not an image. {_USE_FEATURES}")
    side = pixels.shape[-1]
    black, white, red = pixels[..., side // 2, side // 2].reshape(3, -1, pixels.shape[-3])[:, 0]
    std = 1 / (white - black)
    is_bgr = len(red) == 3 and bool(red[2] > black[2])
    mean_and_std = torch.stack([-black * std, std]).round(decimals=6) + 0.0
    means, stds = (mean_and_std.flip(1) if is_bgr else mean_and_std).tolist()
    return side, tuple(means), tuple(stds), is_bgr


def _side(tower: Any) -> int:
    """The side of the input that a model was built for."""
    size = getattr(tower.config, "image_size", 224)
    return size if isinstance(size, int) else size[-1]


def _parameters(tower: nn.Module) -> set[str]:
    return set(inspect.signature(tower.forward).parameters)


def open_clip_name(name: str, trained: bool) -> str:
    """Check NAME or NAME.TAG against open_clip's models. Trained weights always get their tag."""
    import open_clip

    if name.startswith(("hf-hub:", "local-dir:")):
        return name
    architecture, *tag = re.split(r"[./:]", name, maxsplit=1)
    architecture = choose("open_clip model", architecture, open_clip.list_models())
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    if not tag and not trained:
        return architecture
    if not tags:
        raise InputError(f"open_clip has no weights for {architecture}. Give --weights.")
    return f"{architecture}.{choose(f'weights of {architecture}', (tag or tags)[0], tags)}"


def from_open_clip(name: str, seed: int | None, size: int | None) -> Network:
    """Build the image tower of a model of open_clip, with the preprocessing of its weights."""
    import open_clip

    limit_hub_timeout()
    architecture, _, tag = (name, "", "") if ":" in name else name.partition(".")
    stated = open_clip.get_pretrained_cfg(architecture, tag) if tag else {}
    load = partial(
        open_clip.create_model,
        architecture,
        tag or None,
        load_weights=seed is None,
        require_pretrained=seed is None,
        pretrained_text=False,
        force_quick_gelu=stated.get("quick_gelu", False),  # OpenAI's weights need this activation.
        force_image_size=size,
    )
    with _errors_only("open_clip"):
        return of_open_clip(create(name, load, seed).visual, size)


def of_open_clip(tower: Any, size: int | None) -> Network:
    """Make a network of an image tower of open_clip, with the preprocessing that it carries."""
    usual = tower.preprocess_cfg
    side = usual["size"] if isinstance(usual["size"], int) else usual["size"][-1]
    return Network(tower, size or side, tuple(usual["mean"]), tuple(usual["std"]))


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back transformers' reports, and its bars, which would cut into our own progress."""
    from transformers.utils.logging import set_tqdm_hook

    before = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        with _errors_only("transformers"):
            yield
    finally:
        set_tqdm_hook(before)


@contextmanager
def _errors_only(library: str) -> Iterator[None]:
    """Hold back a library's reports on what it loads, since we check that ourselves."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
