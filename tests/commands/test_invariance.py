"""The augmentation invariance score (Eq. 6.2), and the command around it."""

import csv

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.distance import cdist
from torch import nn

from neurocomp import InputError, Network, run_invariance, run_rsa
from neurocomp.invariance.augmentation import half_extremes
from neurocomp.networks.augmentation import RANGES, transform
from neurocomp.report import invariance_figures

HEAVIER = [name for name in RANGES if name != "crop"]


def plain(*modules):
    return Network(nn.Sequential(*modules), 32, (0, 0, 0), (1, 1, 1))


@pytest.fixture
def network():
    torch.manual_seed(0)
    relu = nn.ReLU(inplace=True)
    return plain(nn.Conv2d(3, 4, 3, 2), relu, nn.Conv2d(4, 5, 3, 2), nn.Tanh())


@pytest.fixture
def classes(tmp_path, pictures):
    for k, picture in enumerate(pictures):
        (folder := tmp_path / "classes" / "aabbbccccccccc"[k]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{k}.png")
    return tmp_path / "classes"


def features(module, pictures, drawn):
    with torch.no_grad():
        return module(transform(pictures, drawn, torch.device("cpu"))).flatten(1).double().numpy()


@pytest.mark.parametrize("batch_size", [1, 20, 500])
def test_the_score_is_eq_6_2_with_every_pair(network, pictures, batch_size):
    result = run_invariance(network, images=pictures, seed=3, batch_size=batch_size)
    views = half_extremes(HEAVIER, len(pictures), 3)
    assert [layer.name for layer in result.layers] == ["pixels", "1", "3"]
    for layer, depth in zip(result.layers, (0, 2, 4), strict=True):
        f, *others = (
            features(network.module[:depth], pictures, {k: x[..., t] for k, x in views.items()})
            for t in range(6)
        )
        np.testing.assert_allclose(f, features(network.module[:depth], pictures, {}))
        to_views = np.mean([((x - f) ** 2).sum(axis=1) for x in others], axis=0)
        expected = 1 - to_views / cdist(f, f, "sqeuclidean").mean(axis=1)
        np.testing.assert_allclose(layer.values, expected, atol=1e-4)
        assert layer.score == pytest.approx(expected.mean(), abs=1e-4)


def test_each_parameter_is_half_its_extreme_with_either_sign():
    views = half_extremes(HEAVIER, 200, 0)
    expected = {"rotation": np.radians(11.25), "scale": 0.075, "shift": 0.05, "brightness": 0.125}
    for name, size in expected.items():
        np.testing.assert_allclose(abs(views[name][..., 1:]), size, rtol=1e-6)
    assert all(abs((x[..., 1:] < 0).mean() - 0.5) < 0.06 for x in views.values())
    assert (half_extremes(["flip"], 3, 0)["flip"][..., 1:] < 0).all()


def test_a_mean_over_space_is_invariant_to_flips_but_not_to_brightness(pictures):
    options = {"images": pictures, "transformation": ["FLIP", "brightness"]}
    flip, brightness = run_invariance(plain(nn.AdaptiveAvgPool2d(1)), **options).profiles
    assert flip.layers[1].score == pytest.approx(1)
    assert flip.layers[0].score < 0.3 and brightness.layers[1].score < 0


def test_an_offset_changes_nothing(network, pictures):
    shifted = nn.Conv2d(3, 3, 1)
    nn.init.dirac_(shifted.weight), nn.init.constant_(shifted.bias, 300)
    pixels, layer = run_invariance(plain(shifted), images=pictures).layers
    np.testing.assert_allclose(layer.values, pixels.values, atol=1e-3)


def test_the_class_rdm_is_the_mean_over_pairs(network, pictures, classes):
    result = run_invariance(network, images=classes, batch_size=4)
    d = cdist(*[features(network.module, pictures, {})] * 2, "sqeuclidean")
    groups = np.split(np.arange(14), [2, 5])
    expected = [[d[a][:, b].mean() / d.mean() for b in groups] for a in groups]
    assert result.classes == ("a", "b", "c") and result.images[2] == "b/2.png"
    np.testing.assert_allclose(result.profiles[0].class_rdm, expected, rtol=1e-3)
    drawn = invariance_figures.plot_class_rdm(result, result.profiles[0]).images[0].get_array()
    np.testing.assert_allclose(drawn, expected, rtol=1e-3)


@pytest.mark.parametrize("test", ["augmentation", "grating"])
def test_a_constant_layer_gets_a_message(pictures, test, tmp_path):
    silent = nn.Conv2d(3, 2, 1)
    nn.init.zeros_(silent.weight), nn.init.constant_(silent.bias, 0.3)
    images = pictures if test == "augmentation" else None
    result = run_invariance(plain(silent), test=test, images=images, out=tmp_path)
    assert result.layers[1].n_scored == 0 and "without a score: 0." in result.notes[0]
    assert "nan" not in (tmp_path / "layers.csv").read_text()


def test_the_contract_and_the_files(cli, classes, tmp_path):
    command = ["invariance", "--model", "allcnn_light", "--model", "pixels", "--images", classes]
    result = cli(*command, "--json", "--out", tmp_path / "out")
    assert (result["model"], result["test"]) == ("allcnn_light", "augmentation")
    assert [x["name"] for x in result["layers"]] == ["pixels", *(f"conv{k}" for k in range(1, 10))]
    rows = [*csv.DictReader((tmp_path / "out/values.csv").read_text().splitlines())]
    last = [float(row["score"]) for row in rows if row["layer"] == "conv9"]
    assert np.mean(last) == pytest.approx(result["layers"][-1]["score"], abs=1e-5)
    assert (tmp_path / "out/class_rdms.pdf").is_file() and str(tmp_path) not in str(result)
    assert f"{result['layers'][-1]['score']:.3f}" in cli(*command)
    assert "would become a class" in cli(*command, "--out", classes / "results", status=2)


def test_each_layer_stands_beside_its_rsa_score(real_data):
    real_data("kriegeskorte92", "cichy92")
    models = ["allcnn_invariant", "prf:luminance"]
    result = run_invariance(models, against="cichy92", input_size=32)
    for center, column in (("none", "tau_a"), ("units", "tau_a_centered")):
        rsa = run_rsa(models, dataset="cichy92", input_size=32, bootstrap=0, center=center)
        np.testing.assert_allclose(
            result.to_frame().query("layer != 'pixels'")[column], rsa.to_frame("layers").score
        )
    line = invariance_figures.plot_against_brain(result).lines[0]
    assert [*line.get_xdata()] == [layer.score for layer in result.layers]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": np.zeros((3, 8, 8, 3), np.uint8)}, "2 that differ"),
        ({"test": "gratings"}, "Did you mean grating"),
        ({"transformation": "phase"}, "Choose from: heavier, light"),
        ({"test": "video"}, "needs --video"),
        ({"video": "clip.mp4"}, "go with --test video"),
        ({"test": "grating", "input_size": 16}, "do not fit"),
        ({"test": "grating", "top": 20}, "proportion"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        run_invariance("pixels", **options)
