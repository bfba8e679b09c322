"""Generalised least squares under AR(1) noise, with a coefficient ρ for each voxel.

Up to a factor, the inverse covariance of such noise is P = (1 + ρ²) I − ρ S − ρ² E, where S adds
the two neighbours of each volume, and E picks the first and the last volume. In an orthonormal
basis Q of the design with QᵀSQ diagonal, QᵀPQ is diagonal but for those two volumes. So all voxels
are solved at once, whatever their ρ.

Real noise is seldom exactly AR(1). That leaves the betas unbiased, but not their variances, which
are therefore corrected by the spectrum of the whitened residuals, as `spectrum.py` explains.
"""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from neurocomp.glm.spectrum import margin, variance_factors
from neurocomp.stats.threads import thread_map

_VOXELS_AT_ONCE = 1000
_COEFFICIENTS = np.linspace(-0.9, 0.9, 37)  # each voxel's ρ is interpolated between these values
# Voxels of similar ρ share a spectrum. They form up to _GROUPS groups, each with at least the first
# number of voxels if there are that many. At most the second number are used for its spectrum.
_GROUPS = 8
_GROUP_SIZES = 100, 500


class RunFit(NamedTuple):
    """The estimates of one run, as float32. A voxel with a missing value is NaN in each."""

    betas: np.ndarray  # (conditions, voxels)
    variances: np.ndarray  # (conditions, voxels): the variance of each β's error
    noise: np.ndarray  # (samples, voxels): whitened residuals, with the SD of the voxel's noise


def fit_run(
    bold: np.ndarray,
    design: np.ndarray,
    n_conditions: int,
    n_samples: int = 0,
    contrasts: np.ndarray | None = None,
    n_runs: int = 1,
) -> RunFit:
    """Estimate each voxel's β for the first `n_conditions` columns of a run's design.

    `bold` is (volumes, voxels), and `design` is (volumes, regressors). Up to `n_samples` residuals
    are kept, spread evenly over the run. With `contrasts`, (rows, conditions), the estimates are of
    those weighted sums of the betas. `n_runs` is the number of runs whose variances will be added
    up: the more there are, the less margin each needs for being only an estimate.
    """
    contrasts = np.eye(n_conditions) if contrasts is None else contrasts
    model = _Model(design, contrasts, n_samples)
    heights = len(contrasts), len(contrasts), len(model.sampled)
    fit = RunFit(*(np.full((n, bold.shape[1]), np.nan, np.float32) for n in heights))
    rho = np.full(bold.shape[1], np.nan)

    def fit_block(voxels: np.ndarray) -> None:
        parts, rho[voxels] = model.fit(bold.take(voxels, axis=1), model.sampled)
        for whole, part in zip(fit, parts, strict=True):
            whole[:, voxels] = part

    valid = np.flatnonzero(np.isfinite(bold).all(axis=0))
    if len(valid) < _VOXELS_AT_ONCE:
        fit_block(valid)
    else:
        with threadpool_limits(1, user_api="blas"):
            list(thread_map(fit_block, np.array_split(valid, len(valid) // _VOXELS_AT_ONCE + 1)))
    _correct_variances(fit.variances, model, bold, rho, n_runs)
    return fit


def _correct_variances(
    variances: np.ndarray, model: _Model, bold: np.ndarray, rho: np.ndarray, n_runs: int
) -> None:
    """Multiply `variances`, (contrasts, voxels), in place by what the residuals' spectra ask for.

    Tissues differ in their noise, so voxels are grouped by `rho`, and each group has factors of its
    own. A voxel's factor is interpolated between the groups. Constant voxels take no part.
    """
    noisy = np.flatnonzero((variances > 0).any(axis=0) & (bold != bold[0]).any(axis=0))
    if not len(noisy):
        return
    fewest, most = _GROUP_SIZES
    n_groups = np.clip(len(noisy) // fewest, 1, _GROUPS)
    centres, factors = [], []
    for group in np.array_split(noisy[np.argsort(rho[noisy], kind="stable")], n_groups):
        sample = group[np.linspace(0, len(group) - 1, min(most, len(group)), dtype=int)]
        residuals = model.fit(bold.take(sample, axis=1), np.arange(len(bold)))[0].noise
        centres.append(centre := rho[sample].mean())
        factor = variance_factors(*model.whitened(centre), residuals)
        factors.append(factor * margin(model.uncertainty(centre) / n_runs))
    for row, by_group in zip(variances, np.transpose(factors), strict=True):
        row[noisy] *= np.interp(rho[noisy], centres, by_group)


class _Model:
    """A run's design, with everything precomputed that is the same for all voxels."""

    def __init__(self, design: np.ndarray, contrasts: np.ndarray, n_samples: int) -> None:
        basis = np.linalg.qr(design)[0]
        self.eigenvalues, rotation = np.linalg.eigh(basis.T @ _neighbours(basis))
        self.basis = basis @ rotation  # Q
        self.neighbours = _neighbours(self.basis)  # SQ
        self.to_betas = contrasts @ np.linalg.inv(self.basis.T @ design)[: contrasts.shape[1]]
        self.dof = len(design) - design.shape[1]
        self.expected = self._expected_autocorrelations()
        # The first volume has none before it, and one with a spike regressor has no residual.
        rows = 1 + np.flatnonzero(np.sum(basis[1:] ** 2, axis=1) < 0.99)
        self.sampled = rows[np.linspace(0, len(rows) - 1, min(n_samples, len(rows)), dtype=int)]

    def _expected_autocorrelations(self) -> np.ndarray:
        """The lag-1 autocorrelation that least-squares residuals show, for each of _COEFFICIENTS.

        It is lower than ρ, as the design absorbs slow noise (Worsley et al., 2002). Given
        R = I − QQᵀ and Σ = ρ^|i − j|, it is tr(RSRΣ) / 2 tr(RΣ), less a ratio's bias, 2ρ / n.
        """
        basis, n = self.basis, len(self.basis)
        powers = _COEFFICIENTS[:, None] ** np.arange(n)
        total = n - powers @ _diagonal_sums(basis, basis)
        absorbed = _diagonal_sums(basis, 2 * self.neighbours - basis * self.eigenvalues)
        lagged = (n - 1) * _COEFFICIENTS - powers @ absorbed / 2
        return np.maximum.accumulate(lagged / total - 2 * _COEFFICIENTS / n)

    def fit(self, bold: np.ndarray, volumes: np.ndarray) -> tuple[RunFit, np.ndarray]:
        """The estimates under AR(1) noise, with the residuals of `volumes`, and each voxel's ρ.

        Start from ordinary least squares, whose residuals e give ρ, and add (QᵀPQ)⁻¹ QᵀPe.
        """
        residuals = bold.astype(float)
        weights = self.basis.T @ residuals
        residuals -= self.basis @ weights
        total = np.einsum("tv,tv->v", residuals, residuals)
        lagged = np.einsum("tv,tv->v", residuals[1:], residuals[:-1])
        rho = np.interp(lagged / (total + 1e-300), self.expected, _COEFFICIENTS)

        ends, basis_ends = residuals[[0, -1]], self.basis[[0, -1]]
        gradient = -rho * (self.neighbours.T @ residuals) - rho**2 * (basis_ends.T @ ends)
        diagonal, updates = self._inverse(rho)
        shift = diagonal * gradient + sum(w * np.sum(w * gradient, axis=0) for w in updates)
        squares = (1 + rho**2) * total - 2 * rho * lagged - rho**2 * np.sum(ends**2, axis=0)
        dispersion = (squares - np.sum(gradient * shift, axis=0)).clip(min=0) / self.dof
        variances = self._variances(diagonal, updates)

        now, before = (residuals[t] - self.basis[t] @ shift for t in (volumes, volumes - 1))
        noise = (now - rho * before) / np.sqrt(1 - rho**2)
        noise[volumes == 0] = now[volumes == 0]  # The first volume has none before it.
        noise /= np.sqrt(self.dof / len(bold))
        return RunFit(self.to_betas @ (weights + shift), variances * dispersion, noise), rho

    def whitened(self, rho: float) -> tuple[np.ndarray, np.ndarray]:
        """The design after whitening with `rho`, and how the estimates follow from whitened data.

        The first array is an orthonormal basis, (volumes, regressors). The second holds the weights
        of the volumes in each estimate, (volumes, contrasts).
        """
        first = np.sqrt(1 - rho**2) * self.basis[:1]
        basis, triangle = np.linalg.qr(np.vstack([first, self.basis[1:] - rho * self.basis[:-1]]))
        return basis, basis @ np.linalg.solve(triangle.T, self.to_betas.T)

    def uncertainty(self, rho: float) -> np.ndarray:
        """For each contrast, the variance of the logarithm of a voxel's estimated variance.

        The residuals' sum of squares adds 2 / dof to it. Their autocorrelation r has a variance of
        (1 − r²) / dof, and acts through ρ, which changes faster than r does.
        """
        nearby = rho + np.array([-0.05, 0.05])
        logs = np.log(self._variances(*self._inverse(nearby)) + 1e-300)
        r = np.interp(nearby, _COEFFICIENTS, self.expected)
        # In a short run r levels off as ρ nears 1, so it is taken to change at least half as fast.
        slopes = (logs[:, 1] - logs[:, 0]) / max(r[1] - r[0], 0.05)
        return np.asarray((2 + slopes**2 * (1 - r.mean() ** 2)) / self.dof)

    def _variances(self, diagonal: np.ndarray, updates: list[np.ndarray]) -> np.ndarray:
        """(contrasts, voxels): the variances if whitened noise has an SD of 1, from `_inverse`."""
        rest = sum((self.to_betas @ w) ** 2 for w in updates)
        return np.asarray(self.to_betas**2 @ diagonal + rest)

    def _inverse(self, rho: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """(QᵀPQ)⁻¹ = diag(d) + Σ wwᵀ, by Sherman and Morrison. d and w are (regressors, voxels)."""
        diagonal = 1 / (1 + rho**2 - rho * self.eigenvalues[:, None])
        updates: list[np.ndarray] = []
        for end in self.basis[[0, -1]]:
            solved = diagonal * end[:, None] + sum(w * (end @ w) for w in updates)
            updates.append(rho * solved / np.sqrt(1 - rho**2 * (end @ solved)))
        return diagonal, updates


def _neighbours(columns: np.ndarray) -> np.ndarray:
    """S @ columns: for each row, the sum of the rows above and below it."""
    padded = np.pad(columns, [(1, 1), (0, 0)])
    return np.asarray(padded[:-2] + padded[2:])


def _diagonal_sums(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each lag k, the sum of the entries of left @ right.T at |i − j| = k, by the FFT."""
    n = len(left)
    spectra = np.fft.rfft([left, right], 2 * n, axis=1)
    sums = np.fft.irfft(np.sum(spectra[0] * spectra[1].conj(), axis=1).real)[:n]
    sums[1:] *= 2
    return sums
