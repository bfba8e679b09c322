"""The stimuli of Goodfellow et al.'s tests, and the trajectories around each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from PIL import Image
from scipy import sparse

from neurocomp.errors import InputError
from neurocomp.formats.video import Video

RATE = 0.01  # G, the share of stimuli that a unit fires for
FREQUENCIES = (2, 4, 6, 8)  # cycles an image
LAG = 5  # frames either way
MIN_STIMULI = round((2 * LAG + 1) / RATE)  # with fewer, no unit could fire along a trajectory
MAX_STIMULI = 1_000_000

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Stimuli:
    """The n stimuli of a test, and for each kind of change, the trajectories through them."""

    n: int
    load: Callable[[slice], np.ndarray]  # float32 (rows, 3, size, size) in [0, 1]; in rising order
    chosen: np.ndarray  # the rows that make up the global distribution
    trajectories: dict[str, sparse.csr_array]  # (chosen, n): takes the mean along each


def gratings(size: int) -> Stimuli:
    """Make the grating test's stimuli, of `size` pixels a side.

    A grating is 0.5 + 0.5 sin(ω (x cos θ + y sin θ) - φ), with x and y from -π to π across the
    image. θ and φ run from 0 to π in 20 steps. A trajectory moves φ by up to ±π in steps of π/20,
    or θ in steps of π/40. All of these lie on one grid, so each grating is shown only once.
    """
    if size <= 2 * max(FREQUENCIES):
        raise InputError(f"Gratings of {max(FREQUENCIES)} cycles do not fit an input of {size} px.")
    omega, theta, phi = np.mgrid[:4, :41:2, :21].reshape(3, -1, 1)

    def code(theta: np.ndarray, phi: np.ndarray) -> np.ndarray:
        turned = theta % 80 >= 40  # (θ + π, φ) is the grating (θ, π - φ)
        return (omega * 40 + theta % 40) * 40 + np.where(turned, 20 - phi, phi) % 40

    paths = {
        "phase": code(theta, phi + np.r_[-20:21]),
        "orientation": code(theta + np.r_[-40:41], phi),
    }
    shown = np.union1d(*paths.values())
    x = (np.arange(size) + 0.5) * 2 * np.pi / size - np.pi

    def load(rows: slice) -> np.ndarray:
        k, theta, phi = np.array(np.unravel_index(shown[rows], (4, 40, 40)))[..., None, None]
        omega, theta = np.take(FREQUENCIES, k), theta * np.pi / 40
        across = omega * x * np.cos(theta) - phi * np.pi / 20
        up = -omega * x[:, None] * np.sin(theta)
        grey = 0.5 + 0.5 * np.sin(across.astype("f4") + up.astype("f4"))
        return grey[:, None].repeat(3, axis=1)

    means = {name: _means(shown.searchsorted(path), len(shown)) for name, path in paths.items()}
    return Stimuli(len(shown), load, shown.searchsorted(code(theta, phi)[:, 0]), means)


def patches(video: Video, boxes: list[Box], size: int) -> Stimuli:
    """Make the video test's stimuli: the `boxes` of every frame, resized to `size` pixels a side.

    A trajectory is the same place up to LAG frames earlier and later, as far as the clip goes.
    """
    n, bilinear = len(boxes) * video.n_frames, Image.Resampling.BILINEAR
    frames, position = video.frames(), 0

    @lru_cache(1)
    def frame(k: int) -> Image.Image:
        nonlocal frames, position
        if k < position:  # a batch is tried again
            frames, position = video.frames(), 0
        picture, position = next(islice(frames, k - position, None)), k + 1
        return picture

    def load(rows: slice) -> np.ndarray:
        places = (divmod(k, len(boxes)) for k in range(n)[rows])
        cut = (frame(t).crop(boxes[k]).resize((size, size), bilinear) for t, k in places)
        return np.array([*cut]).transpose(0, 3, 1, 2) / np.float32(255)

    paths = np.arange(n)[:, None] + len(boxes) * np.r_[-LAG : LAG + 1]
    return Stimuli(n, load, np.arange(n), {"time": _means(paths, n)})


def patch_boxes(video: Video, side: int | None, most: int | None) -> list[Box]:
    """Lay an even grid of at most `most` squares, of `side` pixels, over the video's frame.

    Each is (left, top, right, bottom), and they overlap by half at most.
    """
    side = int(side or max(2, min(video.size) // 4))
    if not 2 <= side <= min(video.size):
        raise InputError(f"--patch must be 2 to {min(video.size)} px for this video, not {side}.")
    boxes = _grid(video.size, side, most or max(36, 2 * MIN_STIMULI // video.n_frames))
    if not MIN_STIMULI <= (n := len(boxes) * video.n_frames) <= MAX_STIMULI:
        raise InputError(
            f"{video.n_frames:,} frames × {len(boxes)} of {side} px give {n:,} stimuli. A firing "
            f"rate of {RATE:.0%} needs {MIN_STIMULI:,}, and the limit is {MAX_STIMULI:,}. "
            "Change the clip's length, --patch or --patches."
        )
    return boxes


def _grid(frame: tuple[int, int], side: int, most: int) -> list[Box]:
    counts = [min(most, 2 * length // side - 1) for length in frame]
    while math.prod(counts) > most:
        is_denser_down = counts[1] > 1 and counts[1] / frame[1] > counts[0] / frame[0]
        counts[1 if counts[0] == 1 or is_denser_down else 0] -= 1
    xs, ys = (
        np.linspace(0, length - side, n).astype(int).tolist() if n > 1 else [(length - side) // 2]
        for length, n in zip(frame, counts, strict=True)
    )
    return [(x, y, x + side, y + side) for y in ys for x in xs]


def _means(paths: np.ndarray, n: int) -> sparse.csr_array:
    """(paths, n), from the rows that each path visits. Those outside 0 to n are left out."""
    inside = (paths >= 0) & (paths < n)
    rows = inside.nonzero()[0]
    weights = 1 / inside.sum(axis=1, dtype="f4")[rows]
    return sparse.csr_array((weights, (rows, paths[inside])), shape=(len(paths), n))
