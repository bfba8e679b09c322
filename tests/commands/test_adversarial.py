import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from neurocomp import InputError, Network, run_adversarial, run_features, run_train
from neurocomp.networks.zoo import resolve


@pytest.fixture
def pixels(rng):
    """Two classes of 8 × 8 images, whose means differ."""
    noise = rng.integers(60, 190, size=(2, 30, 8, 8, 3))
    return (noise + np.reshape([6, -6], (2, 1, 1, 1, 1))).astype(np.uint8)


@pytest.fixture
def classes(tmp_path, pixels):
    for name, own in zip(["light", "dark"], pixels, strict=True):
        (tmp_path / "data" / name).mkdir(parents=True)
        for k, picture in enumerate(own):
            Image.fromarray(picture).save(tmp_path / "data" / name / f"{k}.png")
    return tmp_path / "data"


def linear(gain, *more):
    """It says `light` for a mean above 125."""
    layer = nn.Linear(192, 2, bias=False).requires_grad_(False)
    layer.weight[0], layer.weight[1] = gain, -gain
    return Network(nn.Sequential(nn.Flatten(), layer, *more), 8, (125 / 255,) * 3, (0.2,) * 3)


@pytest.mark.parametrize("model", [linear(0.01), linear(1000), linear(0.1, nn.Softmax(1))])
def test_a_linear_classifier_falls_where_its_margin_is_below_epsilon(classes, pixels, model):
    """Also one too confident for cross-entropy to have a gradient, and one of probabilities."""
    [found] = run_adversarial(model, images=classes, classes=["light", "Dark"], epsilon=0.02).models
    light, dark = (pixels.mean(axis=(2, 3, 4)) - 125) / 255
    margins = np.r_[-dark, light]
    np.testing.assert_equal(found.correct, margins[:, None] > [0, 0.02, 0.02])
    assert 0.2 < found.pgd < 0.8 and found.ci["pgd"][0] < found.pgd < found.ci["pgd"][1]


def test_pgd_is_stronger_than_fgsm_and_independent_of_the_batch(cli, tmp_path, pictures):
    network = resolve("allcnn_light", None, 0)
    logits = network.build().module.eval()(torch.tensor(pictures).permute(0, 3, 1, 2) / 255)
    for k, best in enumerate(logits.argmax(dim=1)):
        (folder := tmp_path / "data" / network.classes[best]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures[k]).save(folder / f"{k}.png")
    command = [
        "adversarial",
        "--model",
        "allcnn_light",
        "--images",
        tmp_path / "data",
        "--steps",
        5,
    ]
    command += ["--epsilon", 0.004, "--json"]
    [a], [b] = (
        cli(*command, "--batch-size", n, "--out", tmp_path / "out")["models"] for n in (3, 50)
    )
    assert a == b and a["clean"] == 1 > a["fgsm"] >= a["pgd"]
    assert len((tmp_path / "out/images.csv").read_text().splitlines()) == 15


def test_a_run_without_cross_entropy_is_read_by_its_class_means(cli, classes, pixels, tmp_path):
    options = {"architecture": "allcnn-shallower", "epochs": 1, "batch_size": 16, "copies": 2}
    run_train(data=classes, invariance=0.5, class_invariance=0.5, out=tmp_path / "run", **options)
    with pytest.raises(InputError, match="--training-images"):
        run_adversarial(tmp_path / "run", images=classes)
    shutil.copytree(
        classes, training := tmp_path / "training", ignore=shutil.ignore_patterns("0.png")
    )
    [found] = run_adversarial(tmp_path / "run", images=classes, training_images=training).models
    images = np.concatenate(pixels[::-1])
    f = run_features(tmp_path / "run", images=images, export="activations").activations["conv6"]
    means = f.reshape(2, 30, -1)[:, 1:].mean(axis=1)
    nearest = ((f.reshape(60, 1, -1) - means) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_equal(found.correct[:, 0], nearest == np.arange(60) // 30)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (None, "Give --classes"),
        (["light", "dim"], "Unknown class 'dark'"),
        (["light", "dark", "grey"], r"shape \(2,\), and 3 classes"),
    ],
)
def test_classes_are_matched_by_name(classes, names, message):
    with pytest.raises(InputError, match=message):
        run_adversarial(linear(1), images=classes, classes=names)
