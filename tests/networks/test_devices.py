"""What differs between devices and callers, as far as a CPU can show it."""

from functools import partial

import pytest
import torch

from benchmarks.gpu import classes
from neurocomp import run_train
from neurocomp.networks.unsupervised import unsupervised


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_training_keeps_the_callers_precision_of_convolutions(
    tmp_path, monkeypatch, request, precision
):
    monkeypatch.chdir(tmp_path)
    conv = torch.backends.cudnn.conv
    request.addfinalizer(partial(setattr, conv, "fp32_precision", conv.fp32_precision))
    conv.fp32_precision = precision
    options = {"architecture": "allcnn-shallower", "image_size": 8, "epochs": 1, "test_views": 0}
    assert run_train("allcnn_cpu", data=classes(28), batch_size=8, out="run", **options).loss
    assert conv.fp32_precision == precision


@pytest.mark.parametrize("architecture", ["sae", "cdbn"])
def test_biases_start_without_an_operation_that_apples_gpus_lack(monkeypatch, architecture):
    monkeypatch.setattr(torch.Tensor, "logit_", None)
    network = unsupervised(architecture, 14, (4,)).requires_grad_(False)
    network.layer1.begin(network.retina(torch.rand(5, 3, 14, 14)), 0.1)
    is_sae = architecture == "sae"
    odds = (network.layer1.encoder if is_sae else network.layer1.filters).bias.exp()
    torch.testing.assert_close(odds * (1 if is_sae else 4), torch.full([4], 1 / 9))
