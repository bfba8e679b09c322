"""Scale a BOLD run to percent of baseline, and find its unsteady volumes and dark voxels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocomp.errors import listing

_SAMPLE = 10_000  # the most voxels that are used to judge the run as a whole
_RAW = 3  # a run still has its baseline if its steadiest voxels have a mean above this many SDs
_MOST_UNSTEADY = 20  # the most leading volumes that can be left out
_LEAST_FALL = 0.02  # a fall between volumes by this share of the baseline marks an unsteady start
_LEAST_FALL_IN_SDS = 3  # the same threshold for a centred run, which has no baseline


@dataclass(frozen=True, eq=False)
class Bold:
    """One run's time courses, scaled for a model to be fitted to them."""

    # Float32 (volumes, voxels), with every volume, in percent change from each voxel's steady mean.
    # A run that came centred only has that mean subtracted. Voxels that are constant, incomplete or
    # dark are NaN.
    values: np.ndarray
    n_unsteady: int  # the leading volumes that came before the steady state; a fit must skip them
    is_dark: np.ndarray  # (voxels,): whether the mean is so near 0 that a percent of it is noise


def scale_bold(values: np.ndarray) -> Bold:
    """Turn a run, float32 (volumes, voxels), into percent signal change. It is changed in place.

    Each voxel becomes 100 (value − mean) / mean, where the mean leaves out the unsteady volumes at
    the start. A run that has no baseline, as after z-scoring, is only centred.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        n_early = min(_MOST_UNSTEADY, len(values) // 4)
        spread = np.ptp(values, axis=0)
        varying = np.flatnonzero(np.isfinite(spread) & (spread > 0))
        sample = values[:, varying[:: len(varying) // _SAMPLE + 1]].astype(float)
        is_raw = _is_raw(sample[n_early:])
        n_unsteady = _count_unsteady(sample, n_early, is_raw)

        steady = values[n_unsteady:]
        mean = steady.mean(axis=0, dtype=float)
        is_usable = np.isfinite(mean) & (np.ptp(steady, axis=0) > 0)
        values -= np.where(is_usable, mean, np.nan).astype(np.float32)
        is_dark = np.zeros_like(is_usable)
        if is_raw and is_usable.any():
            sd = np.sqrt(np.einsum("tv,tv->v", steady, steady, dtype=float) / len(steady))
            is_dark[is_usable] = _is_dark(mean[is_usable], sd[is_usable])
            values *= np.where(is_dark, np.nan, 100 / mean).astype(np.float32)
    return Bold(values, n_unsteady, is_dark)


def omission_notes(
    names: Sequence[str], n_unsteady: Sequence[int], is_dark: Sequence[np.ndarray]
) -> list[str]:
    """Notes for the user on the volumes and voxels that were left out of the runs.

    Each argument has one entry a run: its name, and the fields of its `Bold`.
    """
    notes = []
    if counts := [f"{n} of {name}" for name, n in zip(names, n_unsteady, strict=True) if n]:
        notes.append(f"Volumes before the steady state were left out: {listing(counts, 6)}.")
    if n_dark := np.any(is_dark, axis=0).sum():
        notes.append(
            f"Voxels with a mean near 0, as at the head's edge, were left out: {n_dark:,}."
        )
    return notes


def _is_raw(sample: np.ndarray) -> bool:
    """Whether time courses (volumes, voxels) still have their baseline, and are not centred."""
    steadiness = sample.mean(axis=0) / sample.std(axis=0).clip(1e-30)
    return bool(sample.size and np.quantile(steadiness, 0.95) > _RAW and np.mean(sample < 0) < 0.25)


def _count_unsteady(sample: np.ndarray, n_early: int, is_raw: bool) -> int:
    """Count the leading volumes, up to `n_early`, that precede the scanner's steady state.

    They are too bright, because the magnetisation is still settling. Their mark is that most voxels
    start high and then fall more steeply than they do later on. Drift falls slowly, and a response
    to a stimulus neither starts high nor falls only once.
    """
    mean, sd = sample[n_early:].mean(axis=0), sample[n_early:].std(axis=0)
    if not n_early or not sd.any():
        return 0
    if is_raw:
        voxels, unit = _is_tissue(mean), _LEAST_FALL * mean
    else:
        voxels, unit = sd > 0, _LEAST_FALL_IN_SDS * sd
    # The brightness of each volume, in units of the least fall that counts.
    level = np.median((sample - mean)[:, voxels] / unit[voxels], axis=1)
    falls = -np.diff(level)
    later = np.abs(falls[n_early:])
    jitter = 1.48 * np.median(later)  # the SD of a step, were there no outliers
    steep = max(1, 5 * jitter, 1.5 * np.quantile(later, 0.95))

    count = 0
    for k in np.flatnonzero(falls[:n_early] > steep):
        if level[: k + 1].min() - np.median(level[k + 1 : k + 1 + n_early]) > steep:
            count = int(k) + 1
    while 0 < count < n_early and falls[count] > max(0.15, 3 * jitter):  # the tail of the decay
        count += 1
    return count


def _is_tissue(mean: np.ndarray) -> np.ndarray:
    """A mask of the brighter voxels, which lie in the head however much air surrounds it."""
    return np.asarray(mean >= min(mean.mean(), mean.max()))


def _is_dark(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Whether each voxel is both dim and noisy. Cortex far from a surface coil is dim, but steady.

    A voxel with 1% of the tissue's brightness needs a mean of 10 SDs; one with 10%, of 1 SD.
    """
    brightness, steadiness = mean / np.median(mean[_is_tissue(mean)]), mean / sd
    return np.asarray((mean <= 0) | ((steadiness < 10) & (brightness * steadiness < 0.1)))
