"""Networks and images as users hand them over in Python."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

from neurocomp import InputError, Network, run_features


class Functional(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(3, 3, 3) for _ in range(4))
        self.relu, self.unused, self.dropout = nn.ReLU(), nn.Identity(), dropout

    def forward(self, x):
        for conv in self.convs:
            x = F.dropout(F.leaky_relu(conv(x)), self.dropout)
        return self.relu(x + 1)


def test_a_network_of_functional_relus_gives_its_convolutions(pictures):
    rdms = run_features(Network(Functional(), 32), images=pictures).rdms
    assert rdms.names == ("convs.0", "convs.1", "convs.2", "convs.3")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Functional(dropout=0.5), {}, "convs.1 is random"),
        (nn.Sequential(nn.BatchNorm2d(3, track_running_stats=False)), {}, "other images"),
        (Functional(), {"layers": "relu,unused"}, "it calls: No layer matches 'unused'"),
        (nn.Sequential(nn.Conv2d(3, 3, 16, 16)), {"input_size": 40}, "patch size, 16"),
        (Functional, {}, "not a type"),
        (Network(Functional().state_dict()), {}, "not a OrderedDict"),
    ],
)
def test_what_would_give_wrong_features_is_refused(pictures, model, options, message):
    with pytest.raises(InputError, match=message):
        run_features(model, images=pictures, **options)


def test_lists_of_pictures_plain_numbers_and_integer_layers(pictures):
    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU())
    expected = run_features(Network(module, 32, (0.5,), (0.2,)), images=pictures, layers="0").rdms
    for images in ([*pictures], [*map(Image.fromarray, pictures)]):
        found = run_features(Network(module, 32, 0.5, 0.2), images=images, layers=[0]).rdms
        np.testing.assert_array_equal(found.values, expected.values)


def test_a_layer_that_holds_only_rounding_noise_has_no_pattern(pictures):
    faint = nn.Conv2d(3, 8, 1)
    faint.weight.data *= 1e-7
    faint.bias.data = torch.arange(8.0)
    assert not run_features(Network(faint, 32), images=pictures).rdms.values.any()


def test_untrained_blocks_are_not_scaled_away(pictures):
    rdms = run_features("untrained:timm:convnext_atto", images=pictures, input_size=32).rdms
    assert np.abs(rdms.values[0] - rdms.values[1]).max() > 1e-5
