"""The sparse autoencoder and the convolutional deep belief network."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import rel_entr

from neurocomp import InputError, run_features, run_train
from neurocomp.datasets.rdms import sample_photographs
from neurocomp.networks.unsupervised import ConvolutionalRBM
from neurocomp.training.greedy import sparsity_penalty


def test_the_sparsity_penalty_is_a_sum_of_kl_divergences():
    means = np.array([0.01, 0.05, 0.7])
    expected = (rel_entr(0.05, means) + rel_entr(0.95, 1 - means)).sum()
    assert sparsity_penalty(0.05, torch.tensor(means)).item() == pytest.approx(expected)


def test_a_pooling_unit_is_on_if_one_of_its_block_is():
    torch.manual_seed(0)
    machine, v = ConvolutionalRBM(1, 2, True), 20 * torch.randn(1, 1, 12, 12)
    with torch.no_grad():
        odds, pooled = machine.filters(v)[0].exp(), machine(v)[0]
    for unit, row, column in product(range(2), repeat=3):
        total = odds[unit, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2].sum().item()
        assert pooled[unit, row, column].item() == pytest.approx(total / (1 + total), rel=1e-5)


def recipe(tmp_path, architecture, patch, batch_size):
    (path := tmp_path / "small.toml").write_text(
        f'architecture = "{architecture}"\npatch = {patch}\npatches = 1500\nunits = [16, 16]\n'
        f"epochs = 4\nbatch_size = {batch_size}\nlearning_rate = 0.02\n"
        "sparsity = 0.1\nsparsity_weight = 10"
    )
    return path


@pytest.mark.parametrize(("architecture", "patch"), [("sae", 8), ("cdbn", 28)])
def test_each_layer_learns_a_sparse_code_and_the_run_is_a_model(tmp_path, architecture, patch):
    result = run_train(recipe(tmp_path, architecture, patch, 50), out=tmp_path / "run")
    first, second = np.reshape(result.loss, (2, 4))
    assert first[-1] < first[0] and second[-1] < second[0]
    photographs = sample_photographs()
    patches = [photographs.picture(k % 7).crop((k, k, k + patch, k + patch)) for k in range(280)]
    found = run_features(tmp_path / "run", images=patches, export="activations").activations
    assert [*found] == ["layer1", "layer2"]
    assert all(0.05 < x.mean() < 0.2 and x.std(axis=0).min() > 1e-4 for x in found.values())


def test_a_run_repeats_and_keeps_its_folder(cli, tmp_path, folder):
    command = ["train", "--recipe", recipe(tmp_path, "sae", 8, 500), "--data", folder, "--depth", 1]
    assert "Squared error" in cli(*command, "--out", tmp_path / "a")
    assert cli(*command, "--out", tmp_path / "b", "--json")["recipe"]["units"] == [16]
    a, b = (run_features(tmp_path / x, images=folder).rdms.values for x in "ab")
    assert np.array_equal(a, b)
    assert "holds another run" in cli(*command, "--sparsity", 0, "--out", tmp_path / "a", status=2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sae", {"augmentation": "light"}, "takes no augmentation"),
        ("sae", {"depth": 4}, "depth must be 1 to 3"),
        ("allcnn_cpu", {"sparsity": 0.1}, "takes no sparsity"),
        ("allcnn_cpu", {"weight_decay": 0.1}, "only with regularize"),
        ("cdbn", {"data": "images"}, "smaller than a patch of 40"),
    ],
)
def test_mistakes_are_named(tmp_path, folder, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run_train(name, out="run", **options)
    assert not (tmp_path / "run").exists()
