"""A real Dask scheduler, and two worker processes, on loopback. The brain data is simulated."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from distributed import Client, LocalCluster, Security

from benchmarks.encoding_simulation import linear_responses
from neurocomp import run_encode, run_prf_fit, run_searchlight, run_sweep
from neurocomp.commands.shared.cluster import connect, stop_if_cancelled
from neurocomp.rsa import searchlight
from neurocomp.storage.cache import cached
from notebooks.simulation import bars, mapping_bold, save_volume
from tests.commands.test_sweep import study  # noqa: F401


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The address, the workers' cache, and a function that starts another worker."""
    folder = tmp_path_factory.mktemp("dask")
    environment = os.environ | {"NEUROCOMP_CACHE": str(folder / "cache")}
    with ExitStack() as stack:

        def start(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            command += [
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                folder / "address",
            ]
            process = subprocess.Popen(
                command, env=environment, cwd=folder, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        text = wait_for(lambda: (folder / "address").is_file() and (folder / "address").read_text())
        address = json.loads(text)["address"]

        def add_worker():
            start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0")

        add_worker(), add_worker()
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 120)
        yield address, folder / "cache", add_worker


def test_a_sweep_equals_the_local_one(dask, study):  # noqa: F811
    path = study(
        ["pixels", "allcnn_light", "allcnn_heavier", "untrained:wrn_light"],
        'bootstrap = 40\nlayers = "conv2"',
    )
    there, here = run_sweep(path, cluster=dask[0]), run_sweep(path, cache=False)
    assert there.failures == here.failures and [*here.failures] == ["untrained:wrn_light"]
    a, b = (x.to_frame().set_index(["roi", "metric", "dataset", "model"]) for x in (there, here))
    assert a.index.equals(b.index)
    np.testing.assert_allclose(a, b, atol=1e-3)  # one thread rounds unlike two


def test_prf_fit_and_searchlight_equal_the_local_ones(dask, rng, tmp_path, monkeypatch):
    prfs = rng.uniform(-3, 3, 30), rng.uniform(-3, 3, 30), rng.uniform(0.5, 2, 30)
    bold = np.tile(mapping_bold(bars(), 5.5, 2, *prfs), 150)
    bold += rng.normal(0, 0.01, bold.shape)
    options = {"apertures": bars(), "radius": 5.5, "tr": 2}
    there, here = (run_prf_fit(bold, cluster=x, **options).prfs for x in (dask[0], None))
    np.testing.assert_allclose(
        *([x[name] for name in ("x", "y", "r2")] for x in (there, here)), atol=2e-3
    )

    monkeypatch.setattr(searchlight, "_ENTRIES_IN_TASK", 45)
    betas, model = save_volume(tmp_path / "betas.nii", rng.random((12, 12, 12, 10))), rng.random(45)
    there, here = (run_searchlight(betas, model_rdms=model, cluster=x) for x in (dask[0], None))
    np.testing.assert_equal(there.scores, here.scores)


def test_encoding_by_blocks_equals_the_local_one(dask, rng, monkeypatch):
    monkeypatch.setattr("neurocomp.encoding.tasks._BLOCK_BYTES", 1)
    x, y = linear_responses(40, 48, 400, rng)
    options = {"features": x.reshape(40, 3, 4, 4), "responses": y, "folds": 2, "memory": 1e-9}
    there, here = (run_encode(**options, cluster=where) for where in (dask[0], None))
    np.testing.assert_allclose(there.voxels[0].r, here.voxels[0].r, atol=1e-4)


def test_workers_keep_to_their_cores_and_share_a_cache(dask):
    def task(k):
        import torch
        from threadpoolctl import threadpool_info

        from neurocomp.stats.threads import n_cores

        for key in range(30):  # both write and read the same entries
            _, found = cached(f"shared{key}", int, lambda key=key: (key, np.full(200_000, key)))
            assert (found == key).all()
        threads = {
            torch.get_num_threads(),
            n_cores(),
            *(x["num_threads"] for x in threadpool_info()),
        }
        return os.getpid(), threads

    with connect(dask[0]) as workers:
        pids, threads = zip(*workers.map(task, range(8)), strict=True)
    assert len(set(pids)) == 2 and set().union(*threads) == {1}
    assert len([*dask[1].glob("results/shared*")]) == 30 and not [*dask[1].glob("results/.*")]


def test_a_worker_that_is_killed_in_mid_task_loses_nothing(dask, tmp_path):
    def task(k):
        if k == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        return k * k

    with connect(dask[0]) as workers:
        assert dict(workers.attempt(task, {k: k for k in range(8)})) == {k: k * k for k in range(8)}
    assert (tmp_path / "killed").exists()

    def slow(k):
        (tmp_path / f"worker{os.getpid()}").touch()
        time.sleep(1 if len([*tmp_path.glob("worker*")]) < 2 else 0)

    dask[2]()  # it joins once the tasks have been dealt out, and must still get some
    with connect(dask[0]) as workers:
        assert len(dict(workers.attempt(slow, {k: k for k in range(40)}))) == 40
    assert len([*tmp_path.glob("worker*")]) == 2


def test_a_sweep_that_is_killed_resumes(dask, study, cache):  # noqa: F811
    path = study(rsa="bootstrap = 300")
    command = [sys.executable, "-m", "neurocomp", "sweep", path, "--cluster", dask[0]]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: [*cache.glob("results/[!.]*")])
        process.kill()
    finished = len([*cache.glob("results/[!.]*")])
    result = run_sweep(path, cluster=dask[0])
    assert result.n_reused == finished < 4 == len(result.leaderboards[0].models)


def test_a_task_stops_once_its_sweep_has(dask, tmp_path):
    def task(seconds):
        (tmp_path / f"begun{seconds}").touch()
        try:
            for _ in range(seconds * 10):
                stop_if_cancelled("", 0, 1)
                time.sleep(0.1)
        finally:
            (tmp_path / f"ended{seconds}").touch()

    with connect(dask[0]) as workers:
        next(found := workers.attempt(task, {0: 0, 1: 600}))
        wait_for((tmp_path / "begun600").exists)
        found.close()
    assert wait_for((tmp_path / "ended600").exists, 20)


def test_a_wrong_address_is_named(cli, study):  # noqa: F811
    assert "No Dask scheduler" in cli("sweep", study(), "--cluster", "oops://here", status=2)


def test_a_tls_cluster_keeps_its_security():
    pytest.importorskip("cryptography")
    options = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, security=Security.temporary(), **options) as cluster,
        connect(cluster) as workers,
    ):
        assert workers.client.scheduler_info()["address"].startswith("tls://127.0.0.1:")
