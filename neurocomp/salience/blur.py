"""Gaussian blur in the cosine basis, in which it is diagonal and a wide kernel is cheap."""

import math
from functools import lru_cache

import torch

_LEAST_GAIN = 1e-9  # a cosine that is damped further is left out
_REACH = 7  # how many σ the kernel reaches; 3e-12 of a Gaussian lies beyond
_BLOCK = 32  # rows


def gaussian_blur(
    x: torch.Tensor, sigma: float | torch.Tensor, size: tuple[int, int] | None = None
) -> torch.Tensor:
    """Blur (..., H, W) with mirrored borders, as SciPy's `gaussian_filter` with uncut tails does.

    `sigma` is in pixels, at least 0.5, and may be learnt. The result is sampled at the centres of
    `size` cells that cover the image; by default, at its pixels.
    """
    height, width = x.shape[-2:]
    n_rows, n_columns = size or (height, width)
    if isinstance(sigma, float) and not size and _REACH * sigma < min(height, width) / 8:
        return _down_columns(_down_columns(x, sigma).mT, sigma).mT
    sigma = torch.as_tensor(sigma, dtype=x.dtype, device=x.device)
    rows_in, rows_out = _factors(height, n_rows, sigma)
    columns_in, columns_out = _factors(width, n_columns, sigma)
    return (rows_out @ (rows_in @ (x @ columns_in.T))) @ columns_out.T


def _down_columns(x: torch.Tensor, sigma: float) -> torch.Tensor:
    """Blur along the rows' axis, a block of rows at a time, which is quicker for a small σ.

    A narrow kernel keeps most cosines, but each block of rows then needs only its neighbours.
    """
    blocks = _blocks(x.shape[-2], sigma, x.dtype, x.device)
    return torch.cat([weights @ x[..., rows, :] for rows, weights in blocks], dim=-2)


@lru_cache(8)
def _blocks(
    n: int, sigma: float, dtype: torch.dtype, device: torch.device
) -> list[tuple[slice, torch.Tensor]]:
    """For each block of an axis of length n: the rows that it needs, and its weights on them."""
    into, back = _factors(n, n, torch.tensor(sigma, dtype=torch.float64))
    reach = math.ceil(_REACH * sigma)
    near = {k: slice(max(0, k - reach), k + _BLOCK + reach) for k in range(0, n, _BLOCK)}
    return [
        (rows, (back[k : k + _BLOCK] @ into[:, rows]).to(device, dtype)) for k, rows in near.items()
    ]


def _factors(n: int, m: int, sigma: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Factor the blur of n samples into m as two matrices, (k, n) and (m, k).

    The first projects onto the k cosines that survive the blur. The second damps them and sums
    them.
    """
    least_gain = max(torch.finfo(sigma.dtype).eps, _LEAST_GAIN)
    cutoff = math.sqrt(-2 * math.log(least_gain)) / float(sigma.detach())
    k = min(n, math.ceil(cutoff * n / math.pi) + 1)
    frequencies = torch.arange(k).to(sigma) * math.pi / n
    # The spectrum of a sampled Gaussian is that of the continuous one, plus its aliases.
    aliases = frequencies[:, None] + 2 * math.pi * torch.arange(-2, 3).to(sigma)
    gain = torch.exp(-((sigma * aliases) ** 2) / 2).sum(dim=1)
    scale = gain / gain[0] * torch.where(frequencies > 0, 2, 1) / n
    return _cosines(k, n).to(sigma), _cosines(k, m).to(sigma).T * scale


@lru_cache(64)
def _cosines(k: int, n: int) -> torch.Tensor:
    """The first k cosines, (k, n), sampled at the centres of n cells."""
    positions = (torch.arange(n, dtype=torch.float64) + 0.5) / n
    return torch.cos(math.pi * torch.arange(k)[:, None].double() * positions)
