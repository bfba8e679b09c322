"""Comparators and the two-factor bootstrap against rsatoolbox, and the repeated command."""

import subprocess
import sys
import warnings

import numpy as np
import rsatoolbox

import neurocomp
from benchmarks.common import report, timed
from benchmarks.peers import dual_bootstrap
from benchmarks.simulation import new_images_and_subjects
from neurocomp.rsa import compare, evaluate, noise_ceiling


def comparators(brain):
    rng = np.random.default_rng(0)
    many, large = rng.random((200, brain.shape[1])), rng.random((9, 499_500))
    jobs = {
        "τ_A, 200 × 15 RDMs of 92 images": (many, brain, "tau-a"),
        "the same with 5 distinct values": (np.floor(5 * many), brain, "tau-a"),
        "τ_A, 4 × 5 RDMs of 1,000 images": (large[:4], large[4:], "tau-a"),
        **{f"{m}, 200 × 15": (many, brain, m) for m in ("tau-b", "spearman", "rho-a", "pearson")},
    }
    for name, (a, b, metric) in jobs.items():
        method = "corr" if metric == "pearson" else metric
        compare(a, b, metric)
        ours, mine = timed(lambda: compare(a, b, metric), 9)  # noqa: B023
        peer, theirs = timed(lambda: rsatoolbox.rdm.compare(a, b, method), 3)  # noqa: B023
        np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-9)
        report(name, ours, peer, "equal to 1e-9")

    rdms = rsatoolbox.rdm.RDMs(brain)
    ours, mine = timed(lambda: noise_ceiling(brain))
    peer, theirs = timed(lambda: rsatoolbox.inference.boot_noise_ceiling(rdms, "tau-a"))
    np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-9)
    report("noise ceiling, cichy92", ours, peer, "equal to 1e-9")


def bootstrap(models, brain, peer_draws=100):
    """Our time is that of the whole evaluation, scores and ceilings included, over its draws."""
    ours, mine = timed(lambda: evaluate(models, brain, bootstrap=1000), 3)
    peer, theirs = timed(lambda: dual_bootstrap(models, brain, peer_draws, 5, 3, seed=0), 1)
    errors = np.array([row.se_bootstrap for row in [*mine.models, *mine.comparisons]])
    their_errors = np.sqrt([*theirs.model_var, *theirs.diff_var])
    # The draws differ, so the results agree within the sampling error of the peer's few draws.
    np.testing.assert_allclose(
        [model.score for model in mine.models], theirs.get_means(), atol=0.02
    )
    np.testing.assert_allclose(errors, their_errors, rtol=0.35)
    remark = f"standard errors {errors.round(3)} against {their_errors.round(3)}"
    report(
        "bootstrap with NNLS, two models, cichy92, a draw", ours / 1000, peer / peer_draws, remark
    )


def ten_times():
    for n_subjects, n_images in [(150, 92), (15, 920)]:
        rng = np.random.default_rng(0)
        models, brain = new_images_and_subjects(rng, n_subjects, 16, n_images)
        del models["useless"]
        seconds, _ = timed(lambda: evaluate(models, brain), 1)  # noqa: B023
        report(
            f"whole evaluation, simulated: {n_subjects} subjects, {n_images} images", seconds, None
        )


def repeated_command():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "neurocomp",
        "rsa",
        "--model",
        "wrn_heavier",
    ]
    subprocess.run(command, check=True, capture_output=True)
    seconds, run = timed(
        lambda: subprocess.run(command, check=True, capture_output=True, text=True)
    )
    assert " torch" not in run.stderr
    report("the default command, repeated", seconds, None, "torch is not imported")
    seconds, _ = timed(lambda: subprocess.run([*command, "--no-cache"], capture_output=True), 3)
    report("the default command with --no-cache", seconds, None)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Noise ceiling for tau")
    result = neurocomp.run_rsa(["wrn_light", "wrn_heavier"], dataset="cichy92", bootstrap=0)
    comparators(result.brain.values)
    bootstrap({name: x.values for name, x in result.model_rdms.items()}, result.brain.values)
    repeated_command()
    ten_times()
