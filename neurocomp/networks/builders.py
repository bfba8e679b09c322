"""Build networks: from the catalogue, timm, torchvision, or a user's module.

Each takes a `seed` that is None for trained weights, and a `size` that is None for the usual one.
"""

import copy
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from safetensors.torch import load_file
from torch import nn

from neurocomp.datasets.catalogue import Checkpoint
from neurocomp.datasets.downloads import fetch_weights, limit_hub_timeout
from neurocomp.errors import InputError, choose
from neurocomp.networks import hubs, own_code
from neurocomp.networks.architectures import ARCHITECTURES
from neurocomp.networks.checkpoints import read_card
from neurocomp.networks.creating import create, seeded
from neurocomp.networks.network import Network
from neurocomp.networks.unsupervised import unsupervised


def pixels(size: int | None) -> Network:
    """Build the baseline whose one layer is the image itself, as RGB in [0, 1]."""
    module = nn.Sequential(OrderedDict(pixels=nn.Identity()))
    return Network(module, size or 224, (0,) * 3, (1,) * 3)


def from_catalogue(name: str, entry: Checkpoint, seed: int | None, size: int | None) -> Network:
    """Build a checkpoint of our catalogue, fetching its weights if they are needed."""

    def construct() -> nn.Module:
        return timm.create_model(entry.architecture)

    if seed is not None:
        module = create(name, construct, seed)
    else:
        # The file stays mapped while any tensor views it. Folding rewrites the convolutions.
        mapped = load_file(fetch_weights(name, entry))
        weights = {key: x if x.ndim == 4 else x.clone() for key, x in mapped.items()}
        with torch.device("meta"):  # spares a second of drawing weights only to replace them
            module = construct()
        if any(key not in weights for key, _ in module.named_buffers()):
            module = create(name, construct, None)
        module.load_state_dict(weights, assign=True)
    return Network(module, size or entry.input_size, entry.mean, entry.std)


def from_file(path: Path, seed: int | None, size: int | None) -> Network:
    """Build the network that `neurocomp train` wrote to `path`."""
    card = read_card(path)

    def construct() -> nn.Module:
        if card.classes:
            return ARCHITECTURES[card.architecture](len(card.classes), 0)
        return unsupervised(card.architecture, card.input_size, card.recipe["units"])

    module = create(path.name, construct, seed)
    if seed is None:
        try:
            module.load_state_dict(load_file(path))
        except RuntimeError as error:
            raise InputError(f"The weights in {path} are not those of its architecture.") from error
    return Network(module, size or card.input_size, (0,) * 3, (1,) * 3)


def timm_name(name: str, trained: bool) -> str:
    """Check a name of timm, which is NAME, or NAME.TAG for other weights than the default."""
    known = timm.list_pretrained() if trained or "." in name else timm.list_models()
    if "." not in name:
        known = sorted({tagged.partition(".")[0] for tagged in known})
    return choose("timm model", name, known)


def from_timm(name: str, seed: int | None, size: int | None) -> Network:
    """Build a model of timm, with the preprocessing that its weights were trained with."""
    limit_hub_timeout()
    fixed = size and timm.get_pretrained_cfg_value(name, "fixed_input_size")
    options: dict[str, Any] = {"img_size": size} if fixed else {}
    module = create(name, lambda: timm.create_model(name, seed is None, **options), seed)
    return _as_configured(module, size)


def torchvision_name(name: str, trained: bool) -> str:
    """Check NAME or NAME.WEIGHTS against torchvision's classifiers, and return NAME.WEIGHTS."""
    architecture, _, tag = name.partition(".")
    classifiers = torchvision.models.list_models(torchvision.models)
    architecture = choose("torchvision model", architecture, classifiers)
    tags = torchvision.models.get_model_weights(architecture).__members__
    return f"{architecture}.{choose('torchvision weights', tag or 'DEFAULT', tags)}"


def from_torchvision(name: str, seed: int | None, size: int | None) -> Network:
    """Build the classifier NAME.WEIGHTS of torchvision, with the preprocessing of its weights."""
    architecture, tag = name.split(".")
    weights = torchvision.models.get_model_weights(architecture)[tag]
    usual = weights.transforms()
    size = size or usual.crop_size[0]
    options: dict[str, Any] = {"weights": weights if seed is None else None}
    if seed is not None:  # Without weights, torchvision does not apply the settings that they need.
        options |= {"image_size": size} if architecture.startswith("vit_") else {}
        if architecture in ("googlenet", "inception_v3"):
            options["init_weights"] = True  # This is the default, which warns unless it is named.
    module = create(name, lambda: torchvision.models.get_model(architecture, **options), seed)
    return Network(module, size, tuple(usual.mean), tuple(usual.std))


def from_code(path: Path, function: str, seed: int, size: int | None) -> Network:
    """Build the module or the `Network` that a function in the user's file returns."""
    with seeded(seed):
        made = own_code.call(path, function)
    if not isinstance(made.module if isinstance(made, Network) else made, nn.Module):
        kind = type(made).__name__
        raise InputError(f"It must return a torch.nn.Module or a neurocomp.Network, not a {kind}.")
    return from_module(made, size)


def from_module(source: Network | nn.Module, size: int | None) -> Network:
    """Copy a user's network, so that theirs keeps its mode, device, type and statistics."""
    if not isinstance(source, Network):
        return _as_configured(_copied(source), size)
    mean, std = (tuple(np.ravel(x).tolist()) for x in (source.mean, source.std))
    if len(mean) not in (1, 3) or len(std) != len(mean):
        raise InputError("A Network's mean and std need three numbers each, or one each for grey.")
    return Network(_copied(source.module), size or source.input_size, mean, std)


def _copied(module: nn.Module) -> nn.Module:
    """A copy of the module itself, without the wrappers that distribute or compile it."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # from under torch.compile
    # Tensors that a forward pass left on the module, with their graph, cannot be deep-copied.
    leftovers = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, leftovers)


def _as_configured(module: nn.Module, size: int | None) -> Network:
    """With the preprocessing that timm, transformers or open_clip know of, or else ImageNet's."""
    if type(module).__module__.startswith("transformers.") and hasattr(module, "name_or_path"):
        return hubs.of_transformers(module, size, str(module.name_or_path))
    if hasattr(tower := getattr(module, "visual", module), "preprocess_cfg"):
        return hubs.of_open_clip(tower, size)
    if not (config := getattr(module, "pretrained_cfg", None)):
        return Network(module, size or Network.input_size)
    built_for = getattr(getattr(module, "patch_embed", None), "img_size", None)
    usual = (built_for or config["input_size"])[-1]
    return Network(module, size or usual, tuple(config["mean"]), tuple(config["std"]))
