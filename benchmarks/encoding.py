"""`neurocomp encode` on real V4: its time beside the bare forward pass, and what pooling gains."""

import json
import subprocess
import sys

import numpy as np

import neurocomp
from benchmarks.common import duration, report, timed
from benchmarks.extraction import forward_pass
from neurocomp.datasets.recordings import load_recording

MODEL = "timm:resnet18.a1_in1k"
RECORDINGS = ("201025", "190923", "210225", "210325")


def whole_command():
    command = [sys.executable, "-m", "neurocomp", "encode", "--model", MODEL, "--json"]
    seconds, printed = timed(lambda: subprocess.check_output(command), 1)
    [row], forward = json.loads(printed)["results"], forward_pass(MODEL, 1200)
    remark = (
        f"{seconds / forward:.2f} of the forward pass; r {row['r']:.3f}, "
        f"{row['identification']['accuracy']:.0%} identified"
    )
    report(
        "the command with all defaults, 201025, against the forward pass", seconds, forward, remark
    )


def pooling(recording):
    """Both poolings of one layer, from the same activations."""
    study = load_recording("cowley_v4", recording)
    options = {"images": study.images.sources, "layers": "layer3.0", "export": "activations"}
    maps = neurocomp.run_features(MODEL, **options).activations["layer3.0"]
    scores, times = {}, {}
    for pool in ("prf", "none"):
        spec = neurocomp.ModelSpec(maps, pool=pool) if pool == "none" else MODEL
        times[pool], result = timed(
            lambda spec=spec: neurocomp.run_encode(spec, layers="layer3.0", subject=recording), 1
        )
        [scores[pool]] = result.results
    remark = "; ".join(
        f"{pool}: r {x.r:.3f}, {x.identification.accuracy:.0%} identified"
        for pool, x in scores.items()
    )
    gain = scores["prf"].r - scores["none"].r
    report(f"`layer3.0`, {recording}", times["prf"], None, f"gain {gain:.3f}; {remark}")
    return maps


def shuffles(maps):
    def job(seed):
        return neurocomp.run_encode(features=maps, shuffle=True, seed=seed)

    seconds, results = timed(lambda: [*map(job, range(20))], 1)
    r = np.mean([x.results[0].r for x in results])
    voxels = np.mean([x.voxels[0].p < 0.05 for x in results])
    areas = sum(x.results[0].p < 0.05 for x in results)
    remark = f"mean r {r:.4f}; p < 0.05 in {voxels:.1%} of neurons, and for V4 in {areas} of 20"
    report(f"20 shuffles of 201025, {duration(seconds / 20)} each", seconds, None, remark)


if __name__ == "__main__":
    whole_command()
    first, *_ = map(pooling, RECORDINGS)
    shuffles(first)
