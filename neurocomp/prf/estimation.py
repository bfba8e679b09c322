"""pRFs estimated from responses to images, for data without mapping runs: a search over a grid."""

import numpy as np

from neurocomp.prf.identification import z_scores

_SIZES = 0.05 * 2 ** (np.arange(7) / 2)  # of the radius
_VOXELS_AT_ONCE = 2000
_NEGLIGIBLE = -20  # a log likelihood, relative to the best


def candidate_prfs(radius: float, aspect: float = 1) -> np.ndarray:
    """Lay out the pRFs to search among, as (3, candidates): x, y and σ in the units of `radius`.

    There are seven sizes, each on a grid with a step of σ at most. The grids cover an image whose
    half width is `radius` and whose height is `aspect` times its width. Sizes go by its longer
    side.
    """

    def centres(half_side: float, sigma: float) -> np.ndarray:
        n = int(np.ceil(2 * half_side / sigma - 1e-9))
        return half_side * ((2 * np.arange(n) + 1) / n - 1)

    grids = []
    for sigma in _SIZES * max(1, aspect):
        x, y = np.meshgrid(centres(1, sigma), centres(aspect, sigma))
        grids.append([x.ravel(), y.ravel(), np.full(x.size, sigma)])
    return radius * np.hstack(grids)


def fit_prfs(
    predicted: np.ndarray, measured: np.ndarray, shown: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find each voxel's best candidate, that one's R², and its own predictions (images, voxels).

    `predicted` is (images, candidates), and `measured` (trials, voxels) saw the images `shown`.
    Few images leave many candidates about as good as the best, so a voxel's pRF is their mean,
    weighted by their likelihood (1 - r²)^(-trials / 2). A negative r counts as 0.
    """
    a, b = (z_scores(x, x).astype(np.float32) for x in (predicted[shown], measured))
    candidates, parts = predicted.astype(np.float32), []
    for some in np.array_split(b, -(-b.shape[1] // _VOXELS_AT_ONCE), axis=1):
        r2 = (some.T @ a / len(a)).clip(0, 1 - 1e-6) ** 2
        evidence = -len(a) / 2 * np.log1p(-r2)
        evidence -= evidence.max(axis=1, keepdims=True)
        weights = np.exp(evidence, where=evidence > _NEGLIGIBLE, out=np.zeros_like(evidence))
        parts.append((r2.argmax(axis=1), r2.max(axis=1), candidates @ weights.T / weights.sum(1)))
    best, r2, predictions = (np.hstack(x) for x in zip(*parts, strict=True))
    return best, r2, predictions.astype(float)
