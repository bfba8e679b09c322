import copy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import rsatoolbox
import timm
import torch
import torchvision
from scipy.spatial.distance import pdist
from torch import nn

from neurocomp import InputError, Network, run_cka, run_features
from neurocomp.devices import pick_device
from neurocomp.networks import budget


class Awkward(nn.Module):
    """In-place steps, a module called twice, dropout, batch norm, `view` and `squeeze`."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.norm = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3)
        self.relu, self.drop = nn.ReLU(inplace=True), nn.Dropout()
        self.head = nn.Linear(3 * 32 * 32, 5)
        self.gain = 1.0

    def forward(self, x):
        out = self.relu(self.norm(self.conv(x)))
        out += self.gain * x
        out = self.drop(self.relu(out))
        return self.head(out.view(len(out), -1).squeeze())


def plain(module):
    return Network(module, 32, (0, 0, 0), (1, 1, 1))


def as_batch(pictures):
    return torch.from_numpy(pictures / np.float32(255)).permute(0, 3, 1, 2).contiguous()


def hooked(module, names, x):
    """Activations the obvious way."""
    outputs, module = {}, copy.deepcopy(module).eval()
    for name in names:
        module.get_submodule(name).register_forward_hook(
            lambda _, __, out, name=name: outputs.update({name: out.clone()})
        )
    with torch.no_grad():
        module(x)
    return {name: out.numpy() for name, out in outputs.items()}


def with_learnt_statistics(module):
    torch.manual_seed(0)
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            for tensor in (part.weight, part.running_var):
                nn.init.uniform_(tensor, 0.5, 1.5)
            for tensor in (part.bias, part.running_mean):
                nn.init.normal_(tensor, std=0.1)
    return module


def computed(*arguments, **options):
    """Whether the features had to be computed."""
    tasks = []
    run_features(*arguments, progress=lambda task, *_: tasks.append(task), **options)
    return any(task.startswith("Features") for task in tasks)


@pytest.mark.parametrize("batch_size", [1, 7])
def test_activations_equal_a_direct_call_and_the_model_is_unchanged(pictures, batch_size):
    module = with_learnt_statistics(Awkward()).train()
    before = copy.deepcopy(module.state_dict())
    options = {"export": "activations", "layers": "conv,relu,head", "batch_size": batch_size}
    found = run_features(plain(module), images=pictures, **options).activations

    assert module.training and module.conv.weight.requires_grad and not module.conv._forward_hooks
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    x = as_batch(pictures)
    with torch.no_grad():
        conv = module.eval().conv(x)
        first = module.norm(conv).relu()
        expected = {"conv": conv, "relu": first, "relu#2": (first + x).relu(), "head": module(x)}
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=1e-5)


FAMILIES = {
    "timm ResNet": (lambda: timm.create_model("resnet18"), 8, "layer1.0"),
    "torchvision ResNet": (torchvision.models.resnet50, 16, "layer1.0"),
    "VGG": (lambda: torchvision.models.vgg11_bn().features, 8, "2"),
    "DenseNet": (torchvision.models.densenet121, 4, "features.denseblock1"),
    "timm ViT": (lambda: timm.create_model("vit_tiny_patch16_224", img_size=32), 12, "blocks.0"),
    "torchvision ViT": (
        lambda: torchvision.models.VisionTransformer(32, 8, 3, 2, 16, 32),
        3,
        "encoder.layers.encoder_layer_0",
    ),
    "torchvision MobileNet": (torchvision.models.mobilenet_v3_small, 11, "features.1"),
    "Swin": (
        lambda: timm.create_model("swin_tiny_patch4_window7_224", img_size=32, embed_dim=24),
        12,
        "layers.0.blocks.0",
    ),
    "ConvNeXt": (lambda: timm.create_model("convnext_atto"), 12, "stages.0.blocks.0"),
    "MobileNet": (lambda: timm.create_model("mobilenetv3_small_050"), 11, "blocks.0.0"),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_default_layers_and_tuned_rdms_equal_plain_hooks(pictures, family):
    torch.manual_seed(0)
    create, n_layers, first = FAMILIES[family]
    module = with_learnt_statistics(create())
    rdms = run_features(plain(module), images=pictures, batch_size=5, cache=False).rdms
    assert (len(rdms), rdms.names[0]) == (n_layers, first)
    outputs = hooked(module, rdms.names, as_batch(pictures))
    for name, rdm in zip(rdms.names, rdms.values, strict=True):
        expected = pdist(outputs[name].reshape(14, -1).astype(float), "correlation")
        np.testing.assert_allclose(rdm, expected, rtol=2e-3, atol=1e-9, err_msg=name)


def test_a_convolution_that_is_read_is_not_folded(pictures):
    module, names = with_learnt_statistics(timm.create_model("resnet18")), ["conv1", "layer1.0.bn1"]
    found = run_features(plain(module), images=pictures, layers=names, export="activations")
    for name, expected in hooked(module, names, as_batch(pictures)).items():
        np.testing.assert_allclose(found.activations[name], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("layer4.*", ["layer4.0", "layer4.1"]),
        (["fc", "layer[", "conv1"], "No layer matches 'layer\\['"),
        ("fc, layer?", ["layer1", "layer2", "layer3", "layer4", "fc"]),
        ("layer4.**conv2", ["layer4.0.conv2", "layer4.1.conv2"]),
        ("layer1.0.relu#2", ["layer1.0.relu#2"]),
        ("output", ["output"]),
        ("layer5", "Did you mean layer4"),
    ],
)
def test_layer_patterns(pictures, patterns, expected):
    def run():
        options = {"images": pictures, "layers": patterns, "input_size": 32}
        return run_features("untrained:torchvision:resnet18", **options).rdms.names

    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            run()
    else:
        assert list(run()) == expected


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("layers", [None, "act1,layer2"], ids=["chain", "one pass"])
def test_spilling_to_disk_changes_nothing(pictures, monkeypatch, cache, precision, layers):
    options = {"images": pictures, "input_size": 32, "cache": False, "batch_size": 4}
    options |= {"precision": precision, "layers": layers}
    expected = run_features("untrained:timm:resnet18", **options).rdms.values
    plan = budget.Budget.plan
    monkeypatch.setattr(
        budget.Budget, "plan", lambda *a, **k: replace(plan(*a, **k), storage=150_000)
    )
    spilled = run_features("untrained:timm:resnet18", **options).rdms.values
    np.testing.assert_array_equal(spilled, expected)
    assert list(cache.iterdir()) == []


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's peak memory")
def test_peak_memory_stays_within_the_budget():
    """1.6 GB of activations, and a budget of 1.3 GB that includes Python and torch."""
    script = """
import numpy as np, neurocomp
from torch import nn
images = np.random.default_rng(0).integers(256, size=(250, 8, 8, 3), dtype="u1")
network = nn.Sequential(nn.Conv2d(3, 16, 1), nn.ReLU(), nn.Conv2d(16, 16, 1), nn.ReLU())
assert neurocomp.run_features(network, images=images, memory=1.3, device="cpu").rdms.values.all()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert int(run.stdout) * 1024 < 1.3e9


def test_too_small_a_budget_says_what_is_needed(pictures):
    with pytest.raises(InputError, match=r"it needs 1(\.\d)? GB"):
        run_features("pixels", images=pictures, memory=0.1)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("Invalid buffer size: 12.00 GB"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        MemoryError(),
    ],
)
def test_out_of_memory_shrinks_the_batch(pictures, error):
    class Greedy(Awkward):
        def forward(self, x):
            out = super().forward(x) if len(x) <= 3 else self.relu(self.conv(x))
            if len(x) > 3:  # after one layer has been written
                raise error
            return out

    found = run_features(plain(Greedy()), images=pictures, batch_size=14).rdms.values
    expected = run_features(plain(Awkward()), images=pictures).rdms.values
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_every_change_of_content_misses_the_cache(pictures):
    module = Awkward()
    assert computed(plain(module), images=pictures)
    assert not computed(plain(copy.deepcopy(module)), images=pictures.copy(), batch_size=3)
    changes = [
        {"input_size": 32},
        {"precision": "bf16"},
        {"layers": "head"},
        {"distance": "cosine"},
    ]
    for change in changes:
        assert computed(plain(module), images=pictures, **change)
    assert computed(Network(module, 32), images=pictures)
    module.gain = 2.0
    assert computed(plain(module), images=pictures)
    module.head.weight.data[0, 0] += 1e-3
    assert computed(plain(module), images=pictures)
    pictures[3, 0, 0, 0] ^= 1
    assert computed(plain(module), images=pictures)
    assert not computed(plain(module), images=pictures)


def test_the_cache_follows_files_content_not_their_names(folder):
    assert computed("pixels", images=folder)
    assert computed("pixels", images=folder, input_size=16)
    (folder / "item14.png").rename(folder / "last.png")
    assert not computed("pixels", images=folder)
    assert run_features("pixels", images=folder).rdms.labels[-1] == "last"
    (folder / "last.png").write_bytes((folder / "item1.png").read_bytes())
    assert computed("pixels", images=folder)


@pytest.mark.parametrize("damage", ["cut", "flipped", "emptied"])
def test_a_damaged_cache_entry_is_computed_again(pictures, cache, damage):
    expected = run_features("pixels", images=pictures).rdms.values
    [entry] = (cache / "results").iterdir()
    data = bytearray(entry.read_bytes())
    data[-400] ^= damage == "flipped"
    entry.write_bytes(data[: {"cut": 500, "flipped": None, "emptied": 0}[damage]])
    assert computed("pixels", images=pictures)
    np.testing.assert_array_equal(run_features("pixels", images=pictures).rdms.values, expected)


def test_untrained_weights_follow_the_seed_and_leave_torchs_state(pictures):
    def rdms(seed):
        options = {"images": pictures, "input_size": 32, "seed": seed, "cache": False}
        return run_features("untrained:resnet50_light", **options).rdms.values

    state = torch.get_rng_state()
    first = rdms(0)
    assert (first == rdms(0)).all() and (first != rdms(1)).any()
    assert not np.allclose(first[0], first[1])  # the residual branches are alive
    assert (state == torch.get_rng_state()).all()


def test_fp32_is_fp32_whatever_the_caller_has_set(pictures):
    seen = set()

    class Spy(Awkward):
        def forward(self, x):
            cudnn = torch.backends.cudnn
            assert cudnn.deterministic and not cudnn.allow_tf32  # Some networks read this switch.
            seen.update(
                (part.fp32_precision, self.conv(x).dtype) for part in (cudnn.conv, cudnn.rnn)
            )
            return super().forward(x)

    assert torch.backends.cudnn.conv.fp32_precision == "tf32"  # torch's default
    with torch.autocast("cpu"), torch.inference_mode():
        run_features(plain(Spy()), images=pictures)
    assert seen == {("ieee", torch.float32)}
    assert torch.backends.cudnn.conv.fp32_precision == "tf32" and torch.backends.cudnn.allow_tf32


def test_torchvision_weights_come_from_its_own_cache(pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    module = with_learnt_statistics(torchvision.models.resnet18())
    name = Path(torchvision.models.ResNet18_Weights.DEFAULT.url).name
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(module.state_dict(), tmp_path / "hub/checkpoints" / name)
    found = run_features("torchvision:resnet18", images=pictures, input_size=32).rdms.values
    np.testing.assert_allclose(
        found, run_features(Network(module, 32), images=pictures).rdms.values
    )


def test_pixels_and_a_grey_network(pictures):
    rdms = run_features("pixels", images=pictures, input_size=32, distance="euclidean").rdms
    np.testing.assert_allclose(rdms.values[0], pdist(pictures.reshape(14, -1) / 255), rtol=1e-5)
    grey = Network(nn.Identity(), 32, mean=(0,), std=(1,))
    [found] = run_features(grey, images=pictures, export="activations").activations.values()
    np.testing.assert_allclose(found[:, 0], pictures @ [0.299, 0.587, 0.114] / 255, atol=1e-6)


def test_exports(folder, tmp_path, cli):
    (folder / "item1.png").rename(folder / "bär 顔.png")
    command = ["features", "--model", "untrained:timm:resnet18", "--images", folder]
    command += ["--input-size", 32, "--layers", "layer1.*"]
    cli(*command, "--out", tmp_path)
    cli(*command, "--export", "activations", "--out", tmp_path / "units")
    theirs = rsatoolbox.rdm.load_rdm(str(tmp_path / "rdms.h5"))
    assert theirs.rdm_descriptors["name"] == ["layer1.0", "layer1.1"]
    assert theirs.pattern_descriptors["image"][:2] == ["bär 顔", "item2"]
    with h5py.File(tmp_path / "units/activations.h5") as file:
        assert file["images"].asstr()[0] == "bär 顔"
        assert file["layers/layer1.1"].shape == (14, 64, 8, 8)
        expected = pdist(file["layers/layer1.1"][()].reshape(14, -1), "correlation")
    np.testing.assert_allclose(theirs.dissimilarities[1], expected, rtol=1e-4)


def test_cka_between_networks(pictures, tmp_path):
    rotated = nn.Conv2d(3, 3, 1)
    nn.init.orthogonal_(rotated.weight)
    models = ["pixels", plain(nn.Sequential(rotated, nn.ReLU()))]
    result = run_cka(models, images=pictures, input_size=32, layers="0,1", out=tmp_path)
    [[linear, rectified]] = result.cka
    assert linear == pytest.approx(1) and rectified < 0.999
    assert (tmp_path / "cka.png").stat().st_size > 10_000


def test_auto_prefers_cuda_then_mps(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert str(pick_device("auto")) == "mps"
    with pytest.raises(InputError, match="Here: mps, cpu"):
        pick_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [str(pick_device(name)) for name in ("auto", "cuda:1")] == ["cuda:0", "cuda:1"]


def test_unusable_networks_and_images_are_explained(pictures):
    with pytest.raises(InputError, match="the size that input_size gives"):
        run_features(Awkward(), images=pictures)
    pictures[4] = 128
    with pytest.raises(InputError, match=r"layer pixels: .* image 5 is constant"):
        run_features("pixels", images=pictures)
