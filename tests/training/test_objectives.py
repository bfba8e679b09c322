import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from neurocomp.datasets import catalogue
from neurocomp.networks.architectures import ARCHITECTURES
from neurocomp.training.objectives import Objective, invariance_loss, pair_weights
from neurocomp.training.recipes import load_recipe


def by_pairs(x, groups):
    """Eq. 6.3, with a mean over the groups."""
    d = ((x.flatten(1)[:, None] - x.flatten(1)) ** 2).mean(dim=2)
    return (
        torch.stack([d[groups == k][:, groups == k].mean() for k in groups.unique()]).mean()
        / d.mean()
    )


@given(
    groups=st.lists(st.integers(0, 4), min_size=2, max_size=12),
    copies=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_the_loss_and_its_gradient_equal_the_sum_over_pairs(groups, copies, seed):
    x = np.random.default_rng(seed).random((len(groups) * copies, 3, 2, 4))
    x, groups = torch.tensor(x, requires_grad=True), torch.tensor(groups)
    ours = invariance_loss(x, pair_weights(groups))
    expected = by_pairs(x, groups.repeat_interleave(copies))
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, x)[0] for loss in (ours, expected)))


def test_in_bf16_the_loss_stays_close(rng):
    sources = torch.tensor(rng.normal(size=(16, 1, 5000)))
    x = (sources + 0.3 * torch.tensor(rng.normal(size=(16, 4, 5000)))).relu().flatten(0, 1)
    groups = torch.arange(64) // 4
    assert invariance_loss(x.bfloat16(), pair_weights(groups[::4])).item() == pytest.approx(
        by_pairs(x, groups).item(), rel=0.03
    )


@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (0.1, 0), (0.4, 0.6)])
def test_the_objective_is_eq_6_4_and_6_6(rng, alpha, beta):
    network = ARCHITECTURES["allcnn-shallower"](3, 0)
    x, labels = (
        torch.tensor(rng.random((8, 3, 8, 8), np.float32)),
        torch.tensor([0, 0, 1, 1, 0, 0, 2, 2]),
    )
    recipe = load_recipe("allcnn_cifar", invariance=alpha, class_invariance=beta, copies=2)
    loss, logits = Objective(network, recipe)(x, labels)
    expected, shares = (
        (1 - alpha - beta) * F.cross_entropy(logits, labels),
        10 ** (np.arange(6) / 5),
    )
    stages = (stage for name, stage in network.named_children() if name in network.taps)
    for share, stage in zip(shares / shares.sum(), stages, strict=True):
        x = stage(x)
        expected += share * (alpha * by_pairs(x, torch.arange(8) // 2) + beta * by_pairs(x, labels))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "n_classes", "millions", "n_taps", "last_side"),
    [
        ("allcnn", 10, 1.37, 9, 16),
        ("allcnn-shallower", 10, 0.375, 6, 32),
        ("allcnn-deeper", 10, 2.37, 12, 8),
        ("allcnn-imagenet", 1000, 9.38, 12, 4),
        ("wrn", 10, 36.5, 12, 16),
        ("wrn-imagenet", 10, 36.5, 12, 8),
        ("densenet", 10, 0.77, 4, 16),
    ],
)
def test_architectures_have_the_thesiss_sizes(name, n_classes, millions, n_taps, last_side):
    with torch.device("meta"):
        network, shapes = ARCHITECTURES[name](n_classes, 0.5), []
        network.get_submodule(network.taps[-1]).register_forward_hook(
            lambda *x: shapes.append(x[2].shape)
        )
        assert network(torch.empty(2, 3, 64, 64)).shape == (2, n_classes)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, rel=0.004)
    assert len(network.taps) == n_taps and shapes[0][-1] == last_side


def test_every_recipe_loads_and_schedules_scale_with_the_run():
    used = {load_recipe(name).architecture for name in catalogue.recipes()}
    assert used <= {*ARCHITECTURES, "sae", "cdbn"}
    for recipe in (load_recipe("allcnn_cifar"), load_recipe("allcnn_cifar", epochs=7)):
        rates = [recipe.rate(epoch / 350) for epoch in (0, 199, 200, 250, 349)]
        assert rates == pytest.approx([1, 1, 0.1, 0.01, 0.001])
