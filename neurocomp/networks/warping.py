"""Resample images, then change their contrast and brightness.

Both functions take uint8 `pixels` (n, H, W, 3); `matrices` [A t], (n, 2, 3), in pixels from the
centre; `tones` (γ, δ), (n, 2); and the `shape` of the result, which is (n, 3, *shape) in [0, 1].
"""

import numpy as np
import torch
from numba import njit
from torch.nn import functional as F

from neurocomp.stats.threads import thread_map

_PIXELS_IN_TASK = 500_000
_RUN = 512  # pixels at a time, so that the scratch arrays stay in the first cache


def warp_with_torch(
    pixels: np.ndarray,
    matrices: np.ndarray,
    tones: np.ndarray,
    shape: tuple[int, int],
    device: torch.device,
) -> torch.Tensor:
    """Warp the images on any device, by bilinear interpolation with repeated borders."""
    n, height, width, _ = pixels.shape
    scaled = matrices * [shape[1], shape[0], 2] / [[width], [height]]  # each image spans -1 to 1
    x = torch.tensor(pixels, device=device).permute(0, 3, 1, 2) / 255
    grid = F.affine_grid(torch.tensor(scaled).to(x), [n, 3, *shape], align_corners=False)
    x = F.grid_sample(x, grid, padding_mode="border", align_corners=False)
    gain, delta = torch.tensor(tones.T).to(x).view(2, n, 1, 1, 1)
    return x.mul(gain).add_(delta + (1 - gain) * x.mean(dim=(1, 2, 3), keepdim=True)).clamp_(0, 1)


def warp_on_cpu(
    pixels: np.ndarray, matrices: np.ndarray, tones: np.ndarray, shape: tuple[int, int]
) -> torch.Tensor:
    """Warp the images as `warp_with_torch` does, which on a CPU is many times slower."""
    out = np.empty((len(pixels), 3, *shape), np.float32)
    pixels = np.require(pixels, requirements=["C", "W"])  # one type, so that it is compiled once
    arrays = [pixels, matrices.astype("f4", "C"), tones.astype("f4", "C"), out]
    step = -(-_PIXELS_IN_TASK // out[0, 0].size)
    [*thread_map(lambda k: _warp(*(x[k : k + step] for x in arrays)), range(0, len(out), step))]
    return torch.from_numpy(out)


@njit(cache=True, nogil=True, fastmath=True)
def _warp(pixels: np.ndarray, matrices: np.ndarray, tones: np.ndarray, out: np.ndarray) -> None:
    """Short loops without branches, which the compiler turns into vector instructions."""
    f4, i4, u4, u8 = np.float32, np.int32, np.uint32, np.uint64
    (n, height, width, _), (rows, columns) = pixels.shape, out.shape[2:]
    words = np.zeros((height + 1) * width + 1, u4)  # a pixel each, with room past the last
    pairs = np.empty((height + 1) * width, u8)  # a pixel, and the one to its right
    across = (np.arange(rows * columns) % columns - (columns - 1) / 2).astype(f4)
    down = (np.arange(rows * columns) // columns - (rows - 1) / 2).astype(f4)
    places, (right, below) = np.empty(_RUN, u4), np.empty((2, _RUN), f4)
    upper, lower = np.empty(_RUN, u8), np.empty(_RUN, u8)
    for k in range(n):
        source, image = pixels[k].ravel(), out[k].reshape(3, -1)
        for i in range(height * width):
            words[i] = u4(source[3 * i]) | u4(source[3 * i + 1]) << 8 | u4(source[3 * i + 2]) << 16
        for i in range(len(pairs)):
            pairs[i] = u8(words[i]) | u8(words[i + 1]) << u8(32)
        (a, b, x0), (c, d, y0) = matrices[k, 0], matrices[k, 1]
        x0, y0 = x0 + f4((width - 1) / 2), y0 + f4((height - 1) / 2)
        for first in range(0, rows * columns, _RUN):
            u, v = across[first : first + _RUN], down[first : first + _RUN]
            for i in range(len(u)):
                x = min(max(a * u[i] + b * v[i] + x0, f4(0)), f4(width - 1))
                y = min(max(c * u[i] + d * v[i] + y0, f4(0)), f4(height - 1))
                right[i], below[i] = x - np.floor(x), y - np.floor(y)
                places[i] = i4(y) * i4(width) + i4(x)
            for i in range(len(u)):
                upper[i], lower[i] = pairs[places[i]], pairs[places[i] + u4(width)]
            for channel in range(3):
                target, shift = image[channel, first : first + _RUN], u8(8 * channel)
                for i in range(len(u)):
                    top = _between(upper[i] >> shift, right[i])
                    bottom = _between(lower[i] >> shift, right[i])
                    target[i] = top + below[i] * (bottom - top)
        values, (gain, delta) = out[k].ravel(), tones[k]
        total = f4(0)
        for i in range(len(values)):
            total += values[i]
        offset = delta + (f4(1) - gain) * total / f4(255 * len(values))
        gain /= f4(255)
        for i in range(len(values)):
            values[i] = min(max(gain * values[i] + offset, f4(0)), f4(1))


@njit(inline="always")
def _between(pair: np.uint64, share: np.float32) -> np.float32:
    """The low bytes of the two halves of `pair`, interpolated."""
    left = np.float32(np.int32(pair & np.uint64(255)))
    return left + share * (np.float32(np.int32(pair >> np.uint64(32) & np.uint64(255))) - left)
