"""A CUDA GPU against the CPU, and against itself. Without one, these tests are skipped.

They have not yet been run on a GPU, so their tolerances are estimates from each type's rounding.
"""

import gc
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.encoding_simulation import linear_responses, mean_r
from benchmarks.gpu import JOBS, WRN, classes, rdms
from neurocomp import InputError, run_adversarial, run_encode, run_features, run_train
from neurocomp.encoding import ridge
from tests.training.test_training import same_weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def careless_caller(tmp_path, monkeypatch):
    """Each test runs in an empty folder, for a caller who prefers speed to precision."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@contextmanager
def gpu_memory(gigabytes):
    """Let this process allocate only so much more."""
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + gigabytes * 1e9
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("title", JOBS, ids=lambda title: title.format(n=JOBS[title].small))
def test_a_job_agrees_with_the_cpu_and_repeats_bit_for_bit(title):
    job, random_state = JOBS[title], torch.cuda.get_rng_state()
    run = job.prepare(job.small)
    found = run("cuda")
    np.testing.assert_allclose(found, run("cpu"), rtol=0, atol=job.tolerance)
    np.testing.assert_array_equal(found, run("cuda"))
    assert torch.equal(random_state, torch.cuda.get_rng_state())


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "wrn_cifar", "regularize": True, "precision": "fp32"},
        {"recipe": "allcnn_cpu", "invariance": 0.1, "precision": "bf16"},
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(options, tmp_path):
    def kill(task, done, total):
        if (task, done) == ("Epoch 2 of 2", 2):
            raise KeyboardInterrupt

    options = options | {"data": classes(60), "batch_size": 16, "epochs": 2, "device": "cuda"}
    whole = run_train(**options, out="whole")
    with pytest.raises(KeyboardInterrupt):
        run_train(**options, out="parts", progress=kill)
    parts = run_train(**options, out="parts")
    assert "It went on from step 3." in parts.notes and parts.loss == whole.loss
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize("recipe", ["sae", "cdbn"])
def test_unsupervised_training_repeats(recipe, tmp_path):
    for out in ("first", "second"):
        run_train(recipe, epochs=1, device="cuda", out=out)
    assert same_weights(tmp_path / "first", tmp_path / "second")


class Recurrent(nn.Module):
    """Reads an image row by row. Its gain is neither a parameter nor a buffer."""

    def __init__(self):
        super().__init__()
        self.rows, self.head = nn.LSTM(96, 256, batch_first=True), nn.Linear(256, 2)
        self.gain = torch.linspace(1, 2, 256)

    def forward(self, x):
        return self.head(self.gain * self.rows(x.transpose(1, 2).flatten(2))[0][:, -1])


def test_a_recurrent_network_of_the_users(pictures):
    network, options = Recurrent(), {"images": pictures, "input_size": 32, "export": "activations"}
    found, expected = (
        run_features(network, **options, layers="output", device=device).activations["output"]
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6)
    options = {"images": classes(14), "classes": ["cat", "bird"], "input_size": 32, "steps": 2}
    found, expected = (
        run_adversarial(network, **options, device=device).models[0].correct
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(found, expected)


def test_a_network_that_is_bound_to_the_cpu_is_told_so(pictures):
    class Bound(nn.Identity):
        def forward(self, x):
            return x + torch.ones(x.shape)

    with pytest.raises(InputError, match="use --device cpu"):
        run_features(Bound(), images=pictures)


def test_batches_shrink_until_they_fit():
    run = rdms(WRN, 64)
    expected, failures = run("cuda"), torch.cuda.memory_stats()["num_ooms"]
    with gpu_memory(0.6):
        np.testing.assert_allclose(run("cuda"), expected, rtol=0, atol=1e-5)
    assert torch.cuda.memory_stats()["num_ooms"] > failures


def test_weights_that_do_not_fit_get_a_short_message(cli, folder):
    with gpu_memory(0.05):
        message = cli("features", "--model", WRN, "--images", folder, status=2)
    assert "The GPU has too little free memory" in message


@pytest.mark.parametrize("n_features", [100, 3000])
def test_ridge_and_encode_agree_with_the_cpu(rng, n_features):
    x, y = linear_responses(500, n_features, 300, rng)
    on_gpu, on_cpu = (ridge(x[:400], y[:400], device=d).predict(x[400:]) for d in ("cuda", "cpu"))
    assert mean_r(on_gpu, on_cpu) > 0.9999
    maps = x.reshape(500, -1, 5, 5)
    scores = [
        run_encode(features=maps, responses=y, device=d).results[0].r for d in ("cuda", "cpu")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
