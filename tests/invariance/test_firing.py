"""Goodfellow et al.'s score, against known answers and a slow twin."""

import math
from dataclasses import replace
from importlib.resources import files

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from neurocomp import InputError, Network, run_invariance
from neurocomp.formats.video import load_video
from neurocomp.invariance import firing, trajectories
from neurocomp.models.probes import probe_of
from neurocomp.networks.zoo import resolve
from neurocomp.options.models import Settings
from neurocomp.progress import silent

SIZE = 24
X = (np.arange(SIZE) + 0.5) * 2 * np.pi / SIZE - np.pi
GRATINGS = trajectories.gratings(SIZE)
PARAMETERS = [
    (w, t * np.pi / 20, p * np.pi / 20) for w in (2, 4, 6, 8) for t in range(21) for p in range(21)
]


def grating(omega, theta, phi):
    return 0.5 + 0.5 * np.sin(omega * (X * np.cos(theta) + X[::-1, None] * np.sin(theta)) - phi)


class Cells(nn.Module):
    """A simple cell, the complex cell made of it and its quadrature, and a dead unit."""

    def __init__(self):
        super().__init__()
        window = np.exp(-(X**2 + X[:, None] ** 2) / 3)
        pair = [(grating(4, np.pi / 4, phi) - 0.5) * window for phi in (np.pi / 2, 0)]
        self.filters = torch.tensor(np.array(pair)).float().flatten(1)

    def forward(self, x):
        even, odd = self.filters @ (x[:, 0] - 0.5).flatten(1).T
        return torch.stack([even.relu(), even**2 + odd**2, 0 * even], dim=1)


def test_a_complex_cell_is_far_more_phase_invariant_than_a_simple_one():
    result = run_invariance(Network(Cells(), SIZE, (0, 0, 0), (1, 1, 1)), test="grating", top=0.5)
    phase, orientation = (profile.layers[1] for profile in result.profiles)
    simple, complex_, dead = phase.values
    assert complex_ > 80 and simple < complex_ / 2 and np.isnan(dead)
    assert (phase.n_scored, phase.n_dead, phase.score) == (2, 1, complex_)
    assert orientation.values[1] < 10


@given(k=st.integers(0, 1763))
def test_the_gratings_and_their_trajectories_are_those_of_the_slides(k):
    omega, theta, phi = PARAMETERS[k]

    def shown(row):
        return GRATINGS.load(slice(row, row + 1))[0, 0]

    np.testing.assert_allclose(shown(GRATINGS.chosen[k]), grating(omega, theta, phi), atol=1e-5)
    expected = {
        "phase": [grating(omega, theta, phi + x) for x in np.linspace(-np.pi, np.pi, 41)],
        "orientation": [grating(omega, theta + x, phi) for x in np.linspace(-np.pi, np.pi, 81)],
    }
    for name, means in GRATINGS.trajectories.items():
        row = means[[k]]
        found = sum(weight * shown(j) ** 3 for j, weight in zip(row.indices, row.data, strict=True))
        np.testing.assert_allclose(found, np.mean(np.power(expected[name], 3), axis=0), atol=1e-4)


def video_of(n_frames, n_patches):
    clip = load_video(np.zeros((n_frames, 4, 4, 3), np.uint8), 1)
    return trajectories.patches(clip, [(0, 0, 4, 4)] * n_patches, 4)


@given(
    n_frames=st.integers(34, 90), levels=st.sampled_from([2, 30, 10**5]), seed=st.integers(0, 99)
)
def test_the_score_equals_a_loop_over_stimuli(n_frames, levels, seed):
    h = np.random.default_rng(seed).integers(levels, size=(n_frames, 3))
    scores = []
    for signed in (h, -h):
        fires = signed >= np.sort(signed, axis=None)[-math.ceil(h.size / 100)]
        local = [fires[max(t - 5, 0) : t + 6, k].mean() for t, k in np.argwhere(fires)]
        scores.append(np.mean(local) / fires.mean())
    found = firing.unit_scores(h.reshape(-1, 1).astype("f4"), video_of(n_frames, 3))
    assert found["time"] == pytest.approx([max(scores)], rel=1e-5)


def test_a_random_unit_scores_1_apart_from_the_trajectorys_centre(rng):
    scores = firing.unit_scores(rng.random((8000, 200), "f4"), video_of(2000, 4))["time"]
    centre = 100 / 11  # it always fires there
    assert (scores.mean() - centre) * 11 / 10 == pytest.approx(
        1.2, abs=0.2
    )  # the better of 2 signs


@pytest.mark.parametrize(
    ("shape", "place"),
    [((5, 4, 6), np.s_[:, 2, 3]), ((7, 7, 5), np.s_[3, 3]), ((17, 5), np.s_[11]), ((5,), np.s_[:])],
)
def test_units_are_the_channels_at_the_centre(shape, place):
    output = torch.rand(2, *shape)
    assert torch.equal(firing.central_units(output)[1], output[1][place])


def test_a_cube_has_its_channels_where_the_networks_other_maps_do():
    probe, _ = probe_of(resolve("untrained:torchvision:swin_t", 64, 0), Settings(), silent)
    cube = torch.rand(1, 4, 4, 4)
    assert torch.equal(firing.central_units(cube, probe.channels_last)[0], cube[0, 2, 2])
    assert torch.equal(firing.central_units(cube)[0], cube[0, :, 2, 2])


def test_responses_on_disk_give_the_same_scores():
    probe, _ = probe_of(resolve("pixels", SIZE, 0), Settings(), silent)
    a, b = (firing.layer_scores(replace(probe, storage=x), GRATINGS, int) for x in (1e9, 1e3))
    np.testing.assert_equal(a, b)


def test_a_real_clip_scores_the_same_as_its_frames(tmp_path):
    clip = files("skimage") / "data/no_time_for_that_tiny.gif"
    frames = [*load_video(clip, 11).frames()]
    for k, frame in enumerate(frames):
        frame.save(tmp_path / f"frame{k}.png")
    options = {"test": "video", "input_size": 4}
    file, folder = (run_invariance("pixels", video=x, **options) for x in (clip, tmp_path))
    assert len(frames) == 24 and file.layers[0].score == folder.layers[0].score > 20


def test_a_still_scene_is_invariant_and_noise_is_not(tmp_path, rng):
    noise = rng.integers(256, size=(40, 64, 64, 3), dtype=np.uint8)
    scores = []
    for name, frames in {"still": noise[[0] * 40], "noise": noise}.items():
        with av.open(path := tmp_path / f"{name}.mkv", "w") as container:
            stream = container.add_stream("ffv1", rate=25, width=64, height=64, pix_fmt="bgr0")
            for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
                container.mux(stream.encode(frame))
        result = run_invariance("pixels", test="video", video=path, input_size=8, batch_size=33)
        scores.append(result.layers[0].score)
    assert scores[0] == pytest.approx(49) and scores[1] < 15  # one of 49 places fires throughout


def test_unusable_videos_get_a_message(tmp_path, folder):
    def error(video, **options):
        with pytest.raises(InputError) as caught:
            run_invariance("pixels", test="video", video=video, **options)
        return str(caught.value)

    (tmp_path / "text.mp4").write_text("no video")
    assert "Cannot read the video" in error(tmp_path / "text.mp4")
    assert "this has 1 frame." in error(folder / "item1.png")
    assert "give 686 stimuli. A firing rate of 1% needs 1,100" in error(folder)
    assert "--patch must be 2 to 32" in error(folder, patch=33)
    Image.new("RGB", (9, 9)).save(folder / "item3.png")
    assert "Frame 3 is (9, 9)" in error(folder)
