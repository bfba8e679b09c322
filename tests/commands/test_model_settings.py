"""Settings for each model, and the control models, from the shell and in sweeps."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from neurocomp import InputError, load_rdms, run_features, run_fetch, run_rsa, run_sweep
from tests.networks.test_weights import CODE, trained

CNN = "untrained:timm:test_resnet layers=layer3.*, layer4.* pool=mean input-size=32 name=A CNN"
VIT = "untrained:timm:test_vit pool=cls layers=blocks.5 input_size=32"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    np.save("brain.npy", rng.random((3, 91)))


def test_each_model_has_its_own_layers_pooling_and_name(cli, folder):
    words = ["--model", CNN, VIT, "pixels", "--images", folder, "--brain", "brain.npy"]
    result = cli("rsa", *words, "--pool", "mean", "--bootstrap", 0, "--json")
    layers = {x["name"]: [layer["name"] for layer in x["layers"]] for x in result["models"]}
    assert layers == {
        "A CNN": ["layer3.0", "layer4.0"],
        "untrained:timm:test_vit": ["blocks.5"],
        "pixels": ["pixels"],
    }
    assert [x["pool"] for x in result["provenance"]["networks"].values()] == ["mean", "cls", "none"]
    listing = cli("layers", "--model", CNN, VIT)
    assert "A CNN at 32 px: 2 layers" in listing and "blocks.5" in listing
    invariance = cli("invariance", "--model", CNN, VIT, "--images", folder, "--json")
    assert [len(x["layers"]) for x in invariance["profiles"]] == [3, 2]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("pixels layer=a", "Did you mean layers"),
        ("pixels pool=max", "Unknown pool"),
        ("pixels name=a name=b", "name= twice"),
        ("pixels name=", "needs a value"),
        ("pixels input_size=big", "Expected `int`"),
        ("pixels std=0", "above 0"),
        ("pixels mean=1,2", "one for each channel"),
        ("untrained:timm:test_vit weights=brain.npy", "takes no weights"),
        ("animacy pool=mean", "cannot take pool="),
        ("prf:contrast layers=V1", "cannot take layers="),
    ],
)
def test_a_setting_is_never_passed_over(cli, real_data, model, message):
    real_data("kriegeskorte92")
    assert message in cli("rsa", "--model", model, status=2)


def test_an_input_named_in_a_setting_is_never_overwritten(cli, folder):
    run_features("pixels", images=folder, export="activations", input_size=4, out="out")
    words = ["--features", "out/activations.h5 name=mine", "--out", "out"]
    assert "--out" in cli("features", *words, status=2)
    assert Path("out/activations.h5").exists()


def test_a_sweep_takes_every_kind_of_model_and_notices_changes(folder, rng, monkeypatch):
    def sweep():
        result = run_sweep(study / "study.toml")
        assert not result.failures
        return {x.name: x.score for x in result.leaderboards[0].models}, result.n_reused

    study = Path.cwd()
    Path("net.py").write_text(CODE)
    Path("sizes.py").write_text("WIDTH = 5")
    np.save("words.npy", rng.random((14, 5)))
    for seed in (1, 2):
        torch.save(trained(seed).state_dict(), f"epoch{seed}.pt")
    Path("study.toml").write_text(f"""[rsa]
model = ["{CNN}", "net.py:build", {{model = "timm:test_resnet", weights = "epoch*.pt", name = "R"}}]
features = "words.npy"
images = "images"
brain = "brain.npy"
input_size = 32
bootstrap = 0
""")
    monkeypatch.chdir(folder)
    before, _ = sweep()
    assert set(before) == {"A CNN", "net.py:build", "R (epoch1)", "R (epoch2)", "words"}
    monkeypatch.chdir(study)
    options = {"images": folder, "brain": "brain.npy", "input_size": 32, "bootstrap": 0}
    together = run_rsa([CNN, "timm:test_resnet weights=epoch1.pt"], features="words.npy", **options)
    expected = [before[x] for x in ("A CNN", "R (epoch1)", "words")]
    assert [x.score for x in together.models] == pytest.approx(expected)
    assert sweep() == (before, 5)

    Path("sizes.py").write_text("WIDTH = 16")
    np.save("words.npy", rng.random((14, 5)))
    torch.save(trained(3).state_dict(), "epoch2.pt")
    after, n_reused = sweep()
    assert {x for x in before if before[x] == after[x]} == {"A CNN", "R (epoch1)"} and n_reused == 2


def test_control_models_by_name(real_data, folder):
    data = real_data("kriegeskorte92", "cichy92")
    result = run_rsa(
        ["animacy", "monkeyIT name=Monkey"], model_rdms="Judgments", dataset="cichy92", bootstrap=0
    )
    scores = {x.name: x.score for x in result.models}
    assert [scores["animacy"], scores["Monkey"]] == pytest.approx([0.1470, 0.1855], abs=1e-4)
    people = load_rdms(data / "92_behavRDMs.mat").values
    np.testing.assert_allclose(result.model_rdms["judgments"].values[0], people.mean(axis=0))
    with pytest.raises(InputError, match="describes the 92 images of kriegeskorte92"):
        run_rsa("animacy", images=folder, brain="brain.npy")
    Path("study.toml").write_text(
        '[rsa]\nmodel = ["silhouettes"]\nmodel_rdms = "hmax"\nbootstrap = 0'
    )
    assert {x.name for x in run_sweep("study.toml").leaderboards[0].models} == {
        "silhouettes",
        "hmax",
    }


def test_exported_images_are_the_data_sets(real_data):
    real_data("kriegeskorte92", "miyawaki")
    run_fetch(["kriegeskorte92", "miyawaki"], export="images", out="data")
    assert len([*Path("data/miyawaki/images").iterdir()]) == 10
    options = {"input_size": 16, "bootstrap": 0}
    found = run_rsa(["pixels", "animacy"], images="data/kriegeskorte92/images", **options)
    expected = run_rsa(["pixels", "animacy"], **options)
    assert [x.score for x in found.models] == [x.score for x in expected.models]

    run_fetch("kriegeskorte92", export="images", out="data")
    Image.new("RGB", (175, 175)).save(mine := Path("data/kriegeskorte92/images/07.png"))
    with pytest.raises(InputError, match="would be overwritten"):
        run_fetch("kriegeskorte92", export="images", out="data")
    assert not np.asarray(Image.open(mine)).any()
