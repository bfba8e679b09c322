"""Blocks and axes of many architectures, with random weights. Counts are those of their papers."""

from functools import partial

import numpy as np
import pytest
import timm
import torch
import transformers
from torch import nn
from torchvision import models

from neurocomp import InputError, Network, run_features, run_layers
from neurocomp.networks.blocks import find_blocks
from neurocomp.networks.runner import Runner
from neurocomp.options.models import Settings

FIRST, LAST = "channels, rows, columns", "rows, columns, channels"
PATCHES, CLASS = "tokens, channels", "tokens (1 class, patches), channels"
REGISTERS = "tokens (1 class, 4 other, patches), channels"
SMALL = {"img_size": 64, "depth": 3}
TINY = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 64}
TINY |= {"intermediate_size": 32, "patch_size": 16}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 2, 3, 1]}


def of_timm(name, **options):
    return partial(timm.create_model, name, **options)


def of_hf(name, options):
    return lambda: getattr(transformers, f"{name}Model")(
        getattr(transformers, f"{name}Config")(**options)
    )


ARCHITECTURES = {
    "timm resnet10t": (of_timm("resnet10t"), 4, FIRST),
    "timm res2net": (of_timm("res2net50_48w_2s", layers=(1, 2, 1, 1)), 5, FIRST),
    "timm regnet": (of_timm("regnety_002"), 13, FIRST),
    "timm efficientnet": (of_timm("efficientnet_b0"), 16, FIRST),
    "timm mobilenetv1": (of_timm("mobilenetv1_100"), 13, FIRST),
    "timm ghostnet": (of_timm("ghostnet_050"), 16, FIRST),
    "timm repvgg": (of_timm("repvgg_a0"), 22, FIRST),
    "timm convnextv2": (of_timm("convnextv2_atto"), 12, FIRST),
    "timm edgenext": (of_timm("edgenext_xx_small"), 12, FIRST),
    "timm poolformer": (of_timm("poolformer_s12"), 12, FIRST),
    "timm mobilevit": (of_timm("mobilevit_xxs"), 10, FIRST),
    "timm pvt": (of_timm("pvt_v2_b0"), 8, PATCHES),
    "timm mixer": (of_timm("mixer_s32_224", img_size=64), 8, PATCHES),
    "timm vit": (of_timm("vit_tiny_patch16_224", **SMALL), 3, CLASS),
    "timm dinov2": (of_timm("vit_small_patch14_reg4_dinov2", img_size=64, depth=3), 3, REGISTERS),
    "timm eva": (of_timm("eva02_tiny_patch14_224", **SMALL), 3, CLASS),
    "timm beit": (of_timm("beit_base_patch16_224", **SMALL, embed_dim=24), 3, CLASS),
    "timm pit": (of_timm("pit_ti_224", img_size=64), 12, CLASS),
    "timm swin": (of_timm("swin_tiny_patch4_window7_224", img_size=64, embed_dim=24), 12, LAST),
    "timm mambaout": (of_timm("mambaout_femto"), 18, LAST),
    "torchvision squeezenet": (models.squeezenet1_1, 8, FIRST),
    "torchvision googlenet": (partial(models.googlenet, init_weights=False), 9, FIRST),
    "torchvision shufflenet": (models.shufflenet_v2_x0_5, 16, FIRST),
    "torchvision mnasnet": (models.mnasnet0_5, 16, FIRST),
    "torchvision mobilenet": (models.mobilenet_v3_small, 11, FIRST),
    "torchvision efficientnet": (models.efficientnet_b0, 16, FIRST),
    "torchvision regnet": (models.regnet_y_400mf, 16, FIRST),
    "torchvision densenet": (partial(models.DenseNet, 4, (2, 3, 2), 8), 3, FIRST),
    "torchvision vit": (partial(models.VisionTransformer, 64, 16, 3, 2, 16, 32), 3, CLASS),
    "torchvision swin": (
        partial(models.SwinTransformer, [4, 4], 8, [2, 2], [1, 2], [4, 4]),
        4,
        LAST,
    ),
    "hf vit": (of_hf("ViT", TINY), 3, CLASS),
    "hf dinov2": (of_hf("Dinov2", TINY), 3, CLASS),
    "hf dinov2 with registers": (of_hf("Dinov2WithRegisters", TINY), 3, REGISTERS),
    "hf dinov3": (of_hf("DINOv3ViT", TINY | {"num_register_tokens": 4}), 3, REGISTERS),
    "hf deit": (of_hf("DeiT", TINY), 3, "tokens (1 class, 1 other, patches), channels"),
    "hf beit": (of_hf("Beit", TINY), 3, CLASS),
    "hf mae": (of_hf("ViTMAE", TINY), 3, CLASS),
    "hf ijepa": (of_hf("IJepa", TINY), 3, PATCHES),
    "hf clip": (of_hf("CLIPVision", TINY), 3, CLASS),
    "hf siglip": (of_hf("SiglipVision", TINY), 3, PATCHES),
    "hf swin": (
        of_hf("Swin", {"embed_dim": 12, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}),
        4,
        PATCHES,
    ),
    "hf resnet": (of_hf("ResNet", STAGES), 7, FIRST),
    "hf regnet": (of_hf("RegNet", STAGES | {"groups_width": 8}), 7, FIRST),
    "hf convnext": (of_hf("ConvNext", STAGES), 7, FIRST),
    "hf segformer": (of_hf("Segformer", STAGES | {"num_attention_heads": [1] * 4}), 7, PATCHES),
    "hf mobilenet": (of_hf("MobileNetV2", {"depth_multiplier": 0.35}), 16, FIRST),
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_blocks_and_their_axes_are_found(name):
    construct, n_blocks, axes = ARCHITECTURES[name]
    module = construct()
    size = 56 if name in ("timm dinov2", "timm eva") else 64
    if size != 64:
        module = construct(img_size=size)
    [model] = run_layers(module, input_size=size).models
    assert len(model.layers) == n_blocks
    assert {layer.axes for layer in model.layers} == {axes}


def test_the_names_of_classes_do_not_matter():
    module = timm.create_model("convnext_atto")
    expected = [layer.name for layer in Runner(Network(module, 32), Settings()).layers]
    aliases = {}
    for part in module.modules():
        if type(part).__module__.startswith("timm"):
            part.__class__ = aliases.setdefault(type(part), type("Thing", (type(part),), {}))
    assert find_blocks(module, lambda *_: False) == expected and len(expected) == 12


class TokensFirst(nn.Module):
    """torch's own transformer, which takes (tokens, images, channels)."""

    def __init__(self, patch):
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Conv2d(3, 8, patch, patch)
        self.cls_token = nn.Parameter(torch.randn(1, 1, 8))
        layer = nn.TransformerEncoderLayer(8, 2, 16)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, x):
        patches = self.embed(x).flatten(2).permute(2, 0, 1)
        tokens = torch.cat([self.cls_token.expand(-1, len(x), -1), patches])
        return self.encoder(tokens)


def activations(module, pictures, **options):
    network = Network(module, 32, (0, 0, 0), (1, 1, 1))
    return run_features(network, images=pictures, export="activations", **options).activations


# With patches of 32 px there are 2 tokens, as many as the images of a trace; and 5 with 16 px.
@pytest.mark.parametrize(("patch", "batch_size"), [(32, 2), (16, 5), (16, 1), (8, 14)])
@pytest.mark.parametrize("pool", ["none", "mean", "cls"])
def test_tokens_before_images_are_read(pictures, patch, batch_size, pool):
    module = TokensFirst(patch).eval()
    found = activations(module, pictures, batch_size=batch_size, pool=pool)
    with torch.no_grad():
        x = torch.from_numpy(pictures / np.float32(255)).permute(0, 3, 1, 2)
        tokens = module(x).transpose(0, 1)
    expected = {"none": tokens, "mean": tokens[:, 1:].mean(dim=1), "cls": tokens[:, 0]}[pool]
    assert [*found] == ["encoder.layers.0", "encoder.layers.1"]
    np.testing.assert_allclose(found["encoder.layers.1"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("construct", "pooled"),
    [
        (
            of_timm("vit_tiny_patch16_224", img_size=32, depth=2, reg_tokens=4),
            lambda x: x[:, 5:].mean(1),
        ),
        # Their first maps are cubes, (8, 8, 8), which do not show where the channels are.
        (
            partial(models.SwinTransformer, [4, 4], 8, [2, 2], [1, 2], [4, 4]),
            lambda x: x.mean((1, 2)),
        ),
        (of_timm("convnext_atto", dims=(8, 16, 24, 32)), lambda x: x.mean((2, 3))),
    ],
    ids=["registers", "channels last", "channels first"],
)
def test_the_mean_is_over_the_image(pictures, construct, pooled):
    module = construct()
    whole, means = (activations(module, pictures, pool=pool) for pool in ("none", "mean"))
    for name, values in whole.items():
        np.testing.assert_allclose(means[name], pooled(values), atol=1e-5)


@pytest.mark.parametrize(
    "construct",
    [
        of_timm("resnet10t"),
        of_timm(
            "vit_tiny_patch16_224",
            img_size=32,
            depth=2,
            reg_tokens=1,
            class_token=False,
            global_pool="avg",
        ),
    ],
)
def test_a_class_token_that_is_not_there_is_refused(pictures, construct):
    with pytest.raises(InputError, match="no class token"):
        activations(construct(), pictures, pool="cls")


def test_tokens_that_are_no_square_and_channels_before_positions(pictures):
    module = TokensFirst((8, 16))
    whole, means = (
        activations(module, pictures, pool=x)["encoder.layers.1"] for x in ("none", "mean")
    )
    np.testing.assert_allclose(means, whole[:, 1:].mean(axis=1), atol=1e-6)

    rows = nn.Sequential(nn.Flatten(1, 2), nn.Conv1d(96, 24, 2, 2), nn.ReLU())
    whole, means = (activations(rows, pictures, pool=x)["2"] for x in ("none", "mean"))
    np.testing.assert_allclose(means, whole.mean(axis=2), atol=1e-6)


def test_a_class_token_that_cannot_be_located_is_never_averaged_in(pictures):
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.cls_token = nn.Conv2d(3, 8, 8, 8), nn.Parameter(torch.ones(8))

        def forward(self, x):
            patches = self.embed(x).flatten(2).transpose(1, 2)
            return torch.cat([patches[:, :1] + self.cls_token, patches], dim=1)

    with pytest.raises(InputError, match="which tokens are patches"):
        activations(Mixed(), pictures, pool="mean", layers="output")


def test_outputs_without_an_axis_of_images_are_named():
    module = timm.create_model("swin_tiny_patch4_window7_224", embed_dim=24, depths=(1, 1, 1, 1))
    everything = run_layers(module, layers="**")
    assert "layers.0.blocks.0.mlp" in [x.name for x in everything.models[0].layers]
    assert "left out: layers.0.blocks.0.attn" in everything.methods()
    with pytest.raises(InputError, match="no axis has one entry for each image"):
        run_layers(module, layers="layers.0.blocks.0.attn")


def test_untrained_torchvision_models_are_built_for_their_weights_size(monkeypatch):
    build = models.vision_transformer._vision_transformer
    slim = {"num_layers": 2, "hidden_dim": 24, "mlp_dim": 8}
    monkeypatch.setattr(
        models.vision_transformer, "_vision_transformer", lambda **x: build(**x | slim)
    )
    [model] = run_layers("untrained:torchvision:vit_b_16.IMAGENET1K_SWAG_E2E_V1").models
    assert (model.input_size, model.layers[0].shape) == (384, (577, 24))
