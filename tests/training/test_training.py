"""Training on simulated classes: small pictures that differ in colour."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

from neurocomp import InputError, run_features, run_regularization, run_rsa, run_train
from neurocomp.datasets.classes import load_classes
from neurocomp.progress import silent
from neurocomp.training import loop
from neurocomp.training.batches import Batches, subset
from neurocomp.training.recipes import load_recipe

SMALL = {
    "architecture": "allcnn-shallower",
    "batch_size": 8,
    "epochs": 2,
    "test_views": 2,
    "device": "cpu",
}
# The default recipe's Muon is slow on many CPUs, so tests that only need some run train with SGD.
QUICK = SMALL | {"recipe": "allcnn_study", "fraction": 1}


@pytest.fixture
def data(tmp_path, rng):
    for split, n in [("train", 8), ("test", 3)]:
        for channel, name in enumerate(["red", "green", "blue"]):
            (folder := tmp_path / "colours" / split / name).mkdir(parents=True)
            for k in range(n):
                pixels = rng.integers(100, size=(8, 8, 3)) + 150 * np.eye(3)[channel]
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{k}.png")
    return tmp_path / "colours"


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def same_weights(a, b):
    first, second = (load_file(x / "model.safetensors") for x in (a, b))
    return all(np.array_equal(first[name], second[name]) for name in first)


def test_a_run_learns_and_serves_as_a_model(cli, data, folder, tmp_path):
    state, out = torch.get_rng_state(), tmp_path / "run"
    result = cli("train", *flags(SMALL | {"epochs": 8, "data": data, "out": out}), "--json")
    assert result["top1"] == 1 and result["loss"][-1] < result["loss"][0] and result["hours"] > 0
    assert torch.equal(state, torch.get_rng_state())
    layers = cli("features", "--model", out, "--images", folder, "--json")["layers"]
    assert [layer["name"] for layer in layers] == [f"conv{k}" for k in range(1, 7)]
    assert layers[-1]["shape"] == [3, 4, 4]
    assert cli("cka", "--model", out / "model.safetensors", "--images", folder)


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "allcnn_cifar", "regularize": True, "precision": "fp32"},
        {"invariance": 0.1, "copies": 2, "precision": "bf16"},
    ],
)
def test_killed_at_any_step_it_resumes_to_the_same_weights(data, tmp_path, monkeypatch, options):
    options = SMALL | options | {"data": data}
    whole = run_train(**options, out=tmp_path / "whole")
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    for stop in [("Epoch 1 of 2", 2), ("Epoch 2 of 2", 1), ("Epoch 2 of 2", 3), ("Testing", 1)]:

        def kill(task, done, total, stop=stop):
            if (task, done) == stop:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            run_train(**options, out=tmp_path / "parts", progress=kill)
    parts = run_train(**options, out=tmp_path / "parts")
    assert same_weights(tmp_path / "whole", tmp_path / "parts")
    assert (parts.loss, parts.top1) == (whole.loss, whole.top1)


def test_a_batch_that_does_not_fit_leaves_the_folder_to_a_smaller_one(data, tmp_path, monkeypatch):
    step = loop.Trainer.step

    def within_memory(self, images, labels, done):
        if len(images) > 4:
            raise torch.OutOfMemoryError("CUDA")
        return step(self, images, labels, done)

    monkeypatch.setattr(loop.Trainer, "step", within_memory)
    options = QUICK | {"data": data, "epochs": 1, "out": tmp_path / "run"}
    with pytest.raises(InputError, match="Lower --batch-size"):
        run_train(**options)
    assert run_train(**options | {"batch_size": 4}).recipe.batch_size == 4


def test_two_processes_under_torchrun(data, tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = SMALL | {
        "epochs": 8,
        "data": data,
        "out": tmp_path / "run",
        "invariance": 0.1,
        "copies": 2,
    }
    run = subprocess.run(
        [*command, "-m", "neurocomp", "train", *flags(options), "--json"], capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
    result = json.loads(run.stdout)
    assert result["provenance"]["processes"] == 2 and result["top1"] == 1


def test_processes_share_out_one_batch_of_copies(data):
    split = load_classes(data, None, silent).training
    recipe = load_recipe("allcnn_cpu", batch_size=8, invariance=0.1, copies=2)
    whole, *halves = (
        Batches(split, recipe, torch.device("cpu"), *x) for x in [(0, 1), (0, 2), (1, 2)]
    )
    images, labels = whole[5]
    torch.testing.assert_close(images, torch.cat([half[5][0] for half in halves]))
    assert torch.equal(labels[::2], labels[1::2]) and not torch.equal(images[0], images[1])
    assert torch.cat([whole[step][1] for step in range(6)]).bincount().tolist() == [16] * 3


def test_fractions_are_balanced_and_nested():
    labels = np.repeat([0, 1], [100, 60])
    tenth, half = subset(labels, 0.1), subset(labels, 0.5)
    assert np.bincount(labels[tenth]).tolist() == [10, 6] and set(tenth) < set(half)


def test_other_layouts_of_folders(data, tmp_path):
    plain = load_classes(data / "train", (10, 12), silent)
    assert plain.training.pixels.shape == (21, 10, 12, 3) and plain.test.labels.tolist() == [
        0,
        1,
        2,
    ]
    assert plain.names == ("blue", "green", "red") and "held out" in plain.notes[0]

    tiny, lines = tmp_path / "download/tiny-imagenet-200", []
    (tiny / "val/images").mkdir(parents=True)
    (tiny / "test/images").mkdir(parents=True)  # it has no labels
    for name in ("red", "blue"):
        shutil.copytree(data / "train" / name, tiny / "train" / name / "images")
        shutil.copy(data / "test" / name / "0.png", tiny / f"val/images/val_{name}.png")
        lines.append(f"val_{name}.png\t{name}\t0\t0\t7\t7\n")
    (tiny / "val/val_annotations.txt").write_text("".join(lines))
    found = load_classes(tiny.parent, None, silent)
    assert found.test.labels.tolist() == [1, 0] and found.test.pixels[0, 0, 0].argmax() == 0


def test_cifar_comes_from_torchvision(monkeypatch, rng):
    class Fake:
        def __init__(self, root, train, download):
            self.data = rng.integers(256, size=(6 if train else 2, 32, 32, 3), dtype=np.uint8)
            self.targets, self.classes = [0, 1] * (len(self.data) // 2), ["a", "b"]

    monkeypatch.setattr("torchvision.datasets.CIFAR100", Fake)
    found = load_classes("CIFAR100", None, silent)
    assert (len(found.training.labels), len(found.test.pixels), found.names) == (6, 2, ("a", "b"))


def test_bad_input_is_named_and_nothing_is_lost(data, tmp_path):
    options = QUICK | {"data": data, "out": (out := tmp_path / "run")}
    run_train(**options)
    before = {path: path.read_bytes() for path in out.iterdir()}
    cases = {
        "another run, with seed 0, not 1": {"seed": 1},
        "multiple of 3": {"invariance": 0.1, "copies": 3},
        "needs augmentation": {"invariance": 0.1, "augmentation": "none"},
        "Did you mean rotation": {"without": "rotate"},
        "would become a class": {"out": data / "train/run"},
        "light has no shear": {"augmentation": "light", "without": "shear"},
        "fraction": {"fraction": 50},
        "fewer than a batch": {"batch_size": 64},
        "Unknown architecture": {"architecture": "resnet"},
    }
    for message, changes in cases.items():
        with pytest.raises(InputError, match=message):
            run_train(**options | changes)
    (data / "train/red/3.png").write_bytes(b"\x89PNG broken")
    with pytest.raises(InputError, match=r"red/3\.png"):
        run_train(**options)
    (data / "train/empty").mkdir()
    with pytest.raises(InputError, match="empty holds no image"):
        run_train(**options)
    assert before == {path: path.read_bytes() for path in out.iterdir()}


def test_a_loss_that_turns_nan_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "neurocomp.training.recipes.Recipe.rate", lambda _, done: 1 if done < 0.5 else np.inf
    )
    with pytest.raises(InputError, match=r"diverged at step 5.*last good state"):
        run_train("allcnn_cifar", **SMALL, data=data, out=tmp_path / "run")
    kept = load_file(tmp_path / "run/checkpoint.safetensors")
    assert all(np.isfinite(x).all() for x in kept.values())
    assert not (tmp_path / "run/model.safetensors").exists()


def test_a_pattern_of_runs_is_one_model_with_seeds(rng, data, pictures, tmp_path):
    for seed in (0, 1, 2):
        run_train(**QUICK | {"epochs": 1}, data=data, seed=seed, out=tmp_path / f"light_{seed}")
    options = {"images": pictures, "brain": rng.random((3, 91)), "bootstrap": 20}
    each = run_rsa([tmp_path / f"light_{seed}" for seed in (0, 1, 2)], **options).models
    together = run_rsa([tmp_path / "light_*", "pixels"], **options)
    assert (
        [model.name for model in together.models] == [*together.model_rdms] == ["light_*", "pixels"]
    )
    assert together.models[0].seed_scores == pytest.approx([model.score for model in each])
    assert together.models[0].score == pytest.approx(np.mean([model.score for model in each]))

    run_train(**QUICK, data=data, seed=3, out=tmp_path / "light_3")
    with pytest.raises(InputError, match="epochs differ"):
        run_rsa(tmp_path / "light_*", **options)
    with pytest.raises(InputError, match="This command takes one"):
        run_features(tmp_path / "light_[01]", images=pictures)


def test_the_study_reads_runs_that_share_a_schedule(data, tmp_path):
    runs = {"bare": ("none", False), "light": ("light", False), "both": ("light", True)}
    options, top1 = SMALL | {"data": data}, {}
    for name, (scheme, regularize) in runs.items():
        result = run_train(
            **options, augmentation=scheme, regularize=regularize, out=tmp_path / name
        )
        top1[name] = result.top1
    [found] = run_regularization([tmp_path / name for name in runs]).analyses
    expected = 100 * top1["bare"] * (1 / top1["both"] - 1 / top1["light"])
    assert found.mean_difference == pytest.approx(expected)
    run_train(**options | {"epochs": 1}, out=tmp_path / "short")
    with pytest.raises(InputError, match="differs from an earlier run"):
        run_regularization([tmp_path / "bare", tmp_path / "short"])


def test_a_run_is_neither_mistaken_for_a_shipped_model_nor_overwritten(data, folder, monkeypatch):
    monkeypatch.chdir(data.parent)
    run_train(**QUICK, data=data, out="allcnn_light")
    with pytest.raises(InputError, match=r"\./allcnn_light"):
        run_features("allcnn_light", images=folder)
    assert len(run_features(Path("allcnn_light"), images=folder).layers) == 6
    with pytest.raises(InputError, match="holds a training run"):
        run_features("pixels", images=folder, out="allcnn_light")


def test_test_images_without_classes_give_way_to_labelled_ones(data):
    (data / "test").rename(data / "valid")
    shutil.copytree(data / "valid/red", data / "test")
    found = load_classes(data, None, silent)
    assert len(found.test.labels) == 9 and not found.notes


def test_energy_is_estimated_for_a_country(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_train(**QUICK, data=data, out="run", country="deu")
    assert 0.1 < result.co2e_kg / result.kwh < 1 and not [*tmp_path.glob("*.csv")]
