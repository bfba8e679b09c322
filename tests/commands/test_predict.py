"""Fitted encoding models: saved, opened again, and applied to new images. All is simulated."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.encoding_simulation import linear_responses, mean_r, responses_under_prfs
from neurocomp import InputError, Network, load_result, run_encode, run_predict
from neurocomp.commands.encode.result import EncodeResult
from neurocomp.formats.responses.reading import load_responses
from neurocomp.report.output import to_json
from tests.commands.test_encode import PRFS, maps_of, smooth_images, trials

TEST = range(1, 21)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(EncodeResult, "figures", lambda _: {})


def assert_scores_again(fit, predicted, measured):
    """The saved model must be the very one that was scored."""
    baseline = np.nanmean(measured[20:], axis=0)
    errors, totals = (((measured[:20] - x) ** 2).sum(axis=0) for x in (predicted, baseline))
    assert mean_r(predicted, measured[:20]) == pytest.approx(fit.results[0].r, abs=1e-4)
    np.testing.assert_allclose(1 - errors / totals, fit.voxels[0].r2, atol=1e-3)


def small_network(seed):
    torch.manual_seed(seed)
    layers = nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.Conv2d(4, 70, 3, 2, 1), nn.ReLU()
    return Network(nn.Sequential(*layers), 24)


@pytest.mark.parametrize(
    ("width", "n_voxels", "is_dual"),
    [(7, 9, False), (90, 9, False), (5001, 9, False), (5001, 70, True)],
)
def test_features_of_any_width_are_saved_in_the_smaller_form(
    rng, tmp_path, width, n_voxels, is_dual
):
    x, y = linear_responses(60, width, n_voxels, rng)
    x, y = x + 3, 40 * y + 1000
    fit = run_encode(features=x, responses=y, test_images=TEST, out=tmp_path)
    assert_scores_again(fit, run_predict(tmp_path, features=x[:20]).responses, y)
    with h5py.File(tmp_path / "fitted/features.h5") as file:
        assert ("layers/0/training" in file) == is_dual


@pytest.mark.parametrize("pool", ["prf", "mean", "none"])
def test_a_module_is_needed_again_and_another_is_refused(rng, tmp_path, pool):
    images = smooth_images(80, rng)
    y = responses_under_prfs(maps_of(images), PRFS, rng)
    options = {"images": images, "responses": y, "test_images": TEST, "out": tmp_path}
    fit = run_encode(small_network(0), pool=pool, **options)
    predicted = run_predict(tmp_path, images[:20], model=small_network(0))
    assert_scores_again(fit, predicted.responses, y)
    with pytest.raises(InputError, match="Give that for the new images, by --model"):
        run_predict(tmp_path, images)
    with pytest.raises(InputError, match="another model or has other weights"):
        run_predict(tmp_path, images, model=small_network(1))


@pytest.mark.parametrize(
    "model",
    [
        {"model": "untrained:allcnn_light layers=conv3 input_size=16 mean=0.3", "seed": 4},
        {"map": "contrast", "radius": 2, "contrast_window": 0.2},
        {"model": "prf:luminance", "radius": 2},
    ],
    ids=["network", "map", "prf"],
)
def test_a_named_model_is_rebuilt_with_its_settings(rng, tmp_path, model):
    images = smooth_images(50, rng, (16, 24))
    y = responses_under_prfs(maps_of(images), PRFS, rng)
    fit = run_encode(**model, images=images, responses=y, test_images=TEST, out=tmp_path)
    assert_scores_again(fit, run_predict(tmp_path, images[:20]).responses, y)
    assert run_predict(tmp_path, images[:1]).responses.shape == (1, 10)


@pytest.mark.parametrize("width", [7, 90, 5001])
def test_a_model_that_was_fitted_within_runs_predicts_from_raw_features(rng, tmp_path, width):
    x, y = linear_responses(80, width, 9, rng)
    run = np.arange(80) // 20
    x, conditions = x + x[:4][run], trials(np.arange(80), run)
    fit = run_encode(features=x, responses=y, conditions=conditions, test_images=TEST, out=tmp_path)
    predicted = run_predict(tmp_path, features=x).responses
    assert mean_r(predicted[:20], y[:20]) == pytest.approx(fit.results[0].r, abs=1e-4)
    np.testing.assert_allclose(predicted[20:].mean(axis=0), y[20:].mean(axis=0), atol=1e-3)


def test_the_command_writes_responses_that_we_can_read(rng, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = linear_responses(60, 4, 5, rng)
    y[:, 2] = 0
    for name, values in {"a": x, "b": x[:, :2], "new": x[:7], "y": y}.items():
        np.save(name, values)
    cli(
        "encode",
        "--features",
        "a.npy",
        "--features",
        "b.npy",
        "--responses",
        "y.npy",
        "--out",
        "fit",
    )
    command = "predict", "--features", "new.npy", "--out", "new"
    assert "Name one: fitted/a.h5, fitted/b.h5" in cli(*command, "fit", status=2)
    assert "shape (2,), and has (4,)" in cli(*command, "fit/fitted/b.h5", status=2)
    assert "is not a model that" in cli(*command, "y.npy", status=2)
    cli("predict", "fit/fitted/a.h5", *command[1:])
    table, arrays = (load_responses(f"new/predictions.{x}").values for x in ("csv", "h5"))
    np.testing.assert_allclose(table, arrays, rtol=1e-6)
    assert np.isnan(arrays).any(axis=0).tolist() == [False, False, True, False, False]


def test_without_saving_there_is_nothing_to_predict_from(rng, tmp_path):
    x, y = linear_responses(30, 4, 5, rng)
    run_encode(features=x, responses=y, out=tmp_path, save=False)
    with pytest.raises(InputError, match="holds no fitted model"):
        run_predict(tmp_path, features=x)


def test_a_released_model_still_predicts_what_it_did():
    folder = Path(__file__).parents[1] / "stored/0.4.0"
    images, expected = (np.load(folder / "predict/new.npz")[x] for x in ("images", "responses"))
    np.testing.assert_allclose(
        run_predict(folder / "encode", images).responses, expected, atol=1e-3
    )
    stored = json.loads((folder / "encode/result.json").read_text("utf-8"))
    assert json.loads(to_json(load_result(folder / "encode"))) == stored
