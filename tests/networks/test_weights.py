"""A user's own weights and code."""

import argparse
import os
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from neurocomp import InputError, ModelSpec, Network, run_features, run_layers, run_rsa
from neurocomp.datasets import catalogue
from tests.networks.test_networks import with_learnt_statistics

MODEL = "timm:test_resnet"
CODE = """
from torch import nn
from sizes import WIDTH

def build():
    return nn.Sequential(nn.Conv2d(3, WIDTH, 3), nn.ReLU(), nn.Conv2d(WIDTH, 4, 3), nn.ReLU())
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(seed=1, name="test_resnet", **options):
    torch.manual_seed(seed)
    module = timm.create_model(name, **options)
    state = torch.get_rng_state()
    with_learnt_statistics(module)
    torch.set_rng_state(state)
    return module


def outputs(model, pictures, **options):
    options = {"images": pictures, "input_size": 32, "layers": "layer4.0,output"} | options
    return run_features(model, export="activations", **options).activations


def prefixed(prefix, state):
    return {prefix + key: values for key, values in state.items()}


WRAPPINGS = {
    "plain.pt": lambda x: x,
    "plain.safetensors": lambda x: x,
    "parallel.safetensors": lambda x: prefixed("module.", x),
    "nested.pth": lambda x: {"epoch": 3, "model": x, "args": argparse.Namespace(lr=0.1)},
    "compiled.pt": lambda x: prefixed("module._orig_mod.", x),
    "parts.pt": lambda x: {k.replace("layer1.", "layer1._orig_mod."): v for k, v in x.items()},
    "lightning.ckpt": lambda x: {
        "state_dict": prefixed("net.", x) | {"loss.weight": torch.ones(7)},
        "optimizer_states": [{"state": {0: {"momentum_buffer": torch.ones(3)}}}],
    },
    "values.pt": lambda x: {
        "model": x,
        "best": np.float64(0.7),
        "random": np.random.default_rng(0).random(3),
        "history": defaultdict(list, loss=[1.0]),
        "settings": SimpleNamespace(folder=Path("runs"), epochs=range(3)),
        "version": torch.__version__,
    },
    "inner.pt": lambda x: {k.replace("layer1.", "layer1.module."): v for k, v in x.items()},
    "twice.pt": lambda x: {"state_dict": x, "best": x},
    "old.pt": lambda x: {k: v for k, v in x.items() if "num_batches" not in k},
}


@pytest.mark.parametrize("file", WRAPPINGS)
def test_weights_are_found_however_they_were_saved(pictures, file):
    module = trained(num_classes=7)
    (save_file if file.endswith(".safetensors") else torch.save)(
        WRAPPINGS[file](module.state_dict()), file
    )
    found = outputs(MODEL, pictures, weights=file)
    assert found["output"].shape == (14, 7)
    np.testing.assert_equal(found, outputs(module, pictures))


def test_a_backbone_without_its_classifier_gives_no_random_outputs(pictures):
    module = trained(num_classes=0)
    head = {"fc.0.weight": torch.ones(4, 4), "projector.weight": torch.ones(4, 4)}
    torch.save(module.state_dict() | head, "ssl.pt")
    np.testing.assert_equal(outputs(MODEL, pictures, weights="ssl.pt"), outputs(module, pictures))
    methods = run_layers(MODEL, weights="ssl.pt").methods()
    assert "no classifier, so fc was left out" in methods and "not used: fc, projector" in methods


def test_numbered_parts_and_what_lies_beside_them(pictures):
    backbone = nn.Sequential(*[*(module := trained(num_classes=0)).children()][:-1])
    torch.save(
        nn.ModuleDict({"backbone": backbone, "projector": nn.Linear(2, 2)}).state_dict(), "a.pt"
    )
    np.testing.assert_equal(outputs(MODEL, pictures, weights="a.pt"), outputs(module, pictures))
    assert "not used: projector" in str(run_features(MODEL, weights="a.pt", images=pictures))


def test_both_classifiers_of_a_distilled_network_may_be_absent(pictures):
    small = {"img_size": 32, "depth": 2}
    module = trained(name="deit_tiny_distilled_patch16_224", num_classes=0, **small)
    torch.save(module.state_dict(), "a.pt")
    full = trained(2, "deit_tiny_distilled_patch16_224", **small)
    found = outputs(full, pictures, weights="a.pt", layers="output")
    np.testing.assert_equal(found, outputs(module, pictures, layers="output"))


def test_a_network_that_may_rescale_its_input_needs_its_normalisation():
    Path("mine.pt").touch()
    with pytest.raises(InputError, match=r"mean=0\.5 std=0\.5"):
        run_layers("torchvision:googlenet", weights="mine.pt")


@pytest.mark.parametrize(("first", "second"), [("model.", "ema.model."), ("", "ema.")])
def test_each_set_can_be_picked_as_the_error_names_it(pictures, first, second):
    torch.save(
        prefixed(first, trained(1).state_dict()) | prefixed(second, trained(2).state_dict()), "w.pt"
    )
    with pytest.raises(InputError, match="Pick one") as error:
        outputs(MODEL, pictures, weights="w.pt")
    for seed, choice in enumerate(str(error.value).split("Pick one: ")[1][:-1].split(", "), 1):
        np.testing.assert_equal(
            outputs(MODEL, pictures, weights=choice), outputs(trained(seed), pictures)
        )


def test_one_of_several_sets_must_be_picked(pictures):
    torch.save({"model": trained(1).state_dict(), "model_ema": trained(2).state_dict()}, "two.pt")
    with pytest.raises(InputError, match=r"Pick one: two.pt:model, two.pt:model_ema"):
        outputs(MODEL, pictures, weights="two.pt")
    for seed, key in enumerate(["model", "model_ema"], 1):
        found = outputs(MODEL, pictures, weights=f"two.pt:{key}")
        np.testing.assert_equal(found, outputs(trained(seed), pictures))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda x: {k: v for k, v in x.items() if k != "layer2.0.bn1.bias"},
            "lacks layer2.0.bn1.b",
        ),
        (lambda x: {k: v for k, v in x.items() if "running" not in k}, "lacks .*running_mean"),
        (lambda x: x | {"layer1.1.conv1.weight": torch.ones(2)}, "layer1.1.conv1.weight, which"),
        (lambda x: x | {"bn0.weight": torch.ones(3)}, "bn0.weight, which the model lacks"),
        (lambda x: x | {"bn1.bias": torch.ones(2)}, r"bn1.bias is \(2,\), not"),
        (lambda x: x | {"bn1.bias": x["bn1.bias"] * torch.nan}, "holds NaN"),
        (lambda x: {"other": torch.ones(2)}, "None of its keys"),
        (lambda x: trained(), r"object \(timm.models.resnet.ResNet\)"),
    ],
)
def test_other_weights_are_refused(pictures, change, message):
    torch.save(change(trained().state_dict()), "odd.pt")
    with pytest.raises(InputError, match=message):
        outputs(MODEL, pictures, weights="odd.pt")


def test_a_file_never_runs_code(pictures):
    class Maker:
        def __reduce__(self):
            return os.mkdir, ("made",)

    torch.save({"state_dict": trained().state_dict(), "extra": Maker()}, "unsafe.pt")
    with pytest.raises(InputError, match="could run code"):
        outputs(MODEL, pictures, weights="unsafe.pt")
    assert not Path("made").exists()


def test_weights_alone_ask_for_their_architecture(cli):
    torch.save(trained().state_dict(), "mine.pt")
    save_file(trained().state_dict(), "mine.safetensors")
    for words in (
        ["--model", "mine.pt"],
        ["--model", "mine.safetensors"],
        ["--weights", "mine.pt"],
    ):
        assert "--model timm:resnet18" in cli("layers", *words, status=2)
    two = ["--model", MODEL, "timm:resnet18", "--weights", "mine.pt"]
    assert "weights=FILE" in cli("layers", *two, status=2)
    Path("mine.pt").write_bytes(Path("mine.pt").read_bytes()[:999])
    assert "damaged" in cli("layers", "--model", MODEL, "--weights", "mine.pt", status=2)


def test_a_trained_network_opens_whatever_lies_beside_it():
    Path("model.safetensors").write_bytes(catalogue.trained_weights("allcnn_light").read_bytes())
    Path("config.json").write_text("{}")
    assert run_layers("model.safetensors").models[0].layers[0].name == "conv1"


def test_each_file_is_a_model_and_the_cache_follows_its_content(pictures, rng):
    def rdms():
        options = {"images": pictures, "brain": brain, "input_size": 32, "bootstrap": 0}
        return run_rsa([MODEL, "pixels"], weights="*/last.pt", **options).model_rdms

    brain = rng.random((3, 91))
    for seed in (1, 2):
        Path(f"run{seed}").mkdir()
        torch.save(trained(seed).state_dict(), f"run{seed}/last.pt")
    one, two, _ = before = rdms()
    assert [one, two] == [f"{MODEL} (run1/last)", f"{MODEL} (run2/last)"]
    Path("run1/last.pt").write_bytes(Path("run2/last.pt").read_bytes())
    assert (before[one].values != before[two].values).any()
    np.testing.assert_array_equal(rdms()[one].values, before[two].values)


def test_a_models_own_normalisation(pictures):
    torch.save((module := trained()).state_dict(), "mine.pt")
    expected = outputs(Network(module, 32, (0.1, 0.2, 0.3), (2, 2, 2)), pictures)
    for spec in (
        f"{MODEL} weights=mine.pt mean=0.1,0.2,0.3 std=2",
        ModelSpec(MODEL, weights=Path("mine.pt"), mean=(0.1, 0.2, 0.3), std=[2]),
    ):
        np.testing.assert_equal(outputs(spec, pictures), expected)


def test_a_function_in_the_users_file_builds_the_model(pictures):
    for width in (5, 6):
        Path(f"lab{width}").mkdir()
        Path(f"lab{width}/net.py").write_text(CODE)
        Path(f"lab{width}/sizes.py").write_text(f"WIDTH = {width}")
    listed = run_layers(["lab5/net.py:build", "lab6/net.py:build"]).models
    assert [x.layers[0].shape[0] for x in listed] == [5, 6]
    assert listed[0].name.startswith("net.py:build")

    module = nn.Sequential(nn.Conv2d(3, 5, 3), nn.ReLU(), nn.Conv2d(5, 4, 3), nn.ReLU())
    torch.save(module.state_dict(), "mine.pt")
    found = outputs("lab5/net.py:build", pictures, weights="mine.pt", layers="3")
    np.testing.assert_equal(found, outputs(module, pictures, layers="3"))


@pytest.mark.parametrize(
    ("model", "code", "message"),
    [
        ("net.py", "", "Name the function"),
        ("absent.py:build", "", "No such file"),
        ("net.py:biuld", "def build(): ...", "Did you mean build"),
        ("net.py:build", "def build(): ...", "not a NoneType"),
        ("net.py:build", "def build():\n    1 / 0", "fails in line 2: ZeroDivisionError"),
        ("net.py:build", "def build(:", "SyntaxError"),
    ],
)
def test_faults_in_the_users_file_are_named(cli, model, code, message):
    Path("net.py").write_text(code)
    assert message in cli("layers", "--model", model, status=2)
