"""From each subject's validation to the rows of a result, with their intervals and tests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.brains.voxelwise import Prepared
from neurocomp.commands.encode.rows import (
    AreaScore,
    GroupScore,
    Identified,
    LayerPrediction,
    ModelDifference,
    VariancePart,
    VoxelScores,
)
from neurocomp.encoding.inference import Estimates, differences, partition
from neurocomp.encoding.joint import sets_of
from neurocomp.encoding.validation import Validation
from neurocomp.grouping import grouped
from neurocomp.prf.identification import from_correlations
from neurocomp.stats.significance import fdr_adjust

PERMUTATIONS = 10_000
LOWEST_CEILING = 0.1  # of an area, by which its r may be divided
_MOST_DRAWN = 500  # images of a fold whose correlations are kept

type Explained = tuple[str, np.ndarray, np.ndarray]
"""An area of one subject: its name, the R² (sets,) of each set of models, and their influences."""


def voxel_scores(
    model: str, layers: Sequence[str], k: int, subject: Prepared, fit: Validation, radius: float
) -> VoxelScores:
    """The scores of the k-th model of a validation. `radius` is the unit of its fields."""
    targets, measured = subject.voxelwise.targets, subject.voxelwise.prfs

    def usable(values: np.ndarray) -> np.ndarray:
        return np.where(targets.is_usable, values, np.nan)

    r, p = usable(fit.r[k].values), usable(fit.p_values(k))
    return VoxelScores(
        model=model,
        subject=subject.name,
        voxels=subject.voxels,
        rois=subject.rois,
        place=subject.place,
        r=r,
        r2=usable(fit.r2[k].values),
        p=p,
        q=fdr_adjust(p),
        noise_ceiling=np.maximum(targets.ceiling, 0),
        relative_r=r / np.where(targets.is_reliable, targets.ceiling, np.nan),
        layers=tuple(layers),
        layer_r=usable(fit.by_layer[k][0]),
        layer_r2=usable(fit.by_layer[k][1]),
        best_layer=np.where(targets.is_usable, fit.best_layer[k], -1),
        prfs=radius * usable(fit.prfs[k] if measured is None else measured),
    )


def area_scores(
    voxels: VoxelScores, k: int, subject: Prepared, fit: Validation, seed: int
) -> Iterator[AreaScore]:
    """The means of the k-th model's scores over each area. `with_q` then gives them their q."""
    data = subject.voxelwise
    rows = zip(subject.areas, data.members, fit.r[k].influences, fit.matches[k], strict=True)
    for roi, inside, influences, matches in rows:
        alone = Estimates(np.array([[voxels.r[inside].mean()]]), influences[None, None])
        [(r, ci, p)] = alone.test(np.eye(1), "greater")
        ceilings = data.targets.ceiling[inside & np.isfinite(data.targets.ceiling)]
        ceiling = max(float(ceilings.mean()), 0) if len(ceilings) else np.nan
        by_layer = [x[:, inside].mean(axis=1).tolist() for x in (voxels.layer_r, voxels.layer_r2)]
        counts = np.bincount(voxels.best_layer[inside], minlength=len(voxels.layers)).tolist()
        yield AreaScore(
            model=voxels.model,
            subject=subject.name,
            roi=roi,
            n_voxels=int(inside.sum()),
            r=r,
            ci=_as_r(ci),
            p=p,
            q=np.nan,
            r2=float(voxels.r2[inside].mean()),
            noise_ceiling=ceiling,
            relative_r=r / ceiling if ceiling >= LOWEST_CEILING else np.nan,
            n_significant=int((voxels.q[inside] < 0.05).sum()),
            layers=[*map(LayerPrediction, voxels.layers, *by_layer, counts, strict=True)],
            identification=_identified(matches, data.splits.folds, seed),
            influences=influences,
        )


def _as_r(ci: tuple[float, float]) -> tuple[float, float]:
    """An interval cut to the values that a correlation can take."""
    return max(ci[0], -1.0), min(ci[1], 1.0)


def _identified(matches: list[Any], folds: np.ndarray, seed: int) -> Identified:
    """Identify each fold's images from its correlations, as `prf-identify` does."""
    folds = folds[folds >= 0]
    size = len(folds) / len(matches)
    shared: dict[str, Any] = {"n_candidates": round(size), "chance": 1 / size}
    if matches[0] is None:
        nothing: dict[str, Any] = {"confidence": np.empty(0), "correlations": np.empty((0, 0))}
        return Identified(accuracy=np.nan, ci=(np.nan, np.nan), p=np.nan, **shared, **nothing)
    found = from_correlations([(r, np.arange(len(r))) for r in matches], folds, PERMUTATIONS, seed)
    return Identified(
        accuracy=found.accuracy,
        ci=found.ci,
        p=found.p,
        confidence=np.array(found.confidence, np.float32),
        correlations=np.nan_to_num(matches[0][:_MOST_DRAWN, :_MOST_DRAWN]),
        **shared,
    )


def with_q(rows: Sequence[AreaScore]) -> list[AreaScore]:
    """The rows with their p corrected over each subject's models and areas."""
    q = np.empty(len(rows))
    for places in grouped((x.subject, k) for k, x in enumerate(rows)).values():
        q[places] = fdr_adjust(np.array([rows[k].p for k in places]))
    return [replace(row, q=value) for row, value in zip(rows, q.tolist(), strict=True)]


def across_subjects(rows: Sequence[AreaScore]) -> tuple[list[GroupScore], list[ModelDifference]]:
    """Each model's mean over subjects where there are several, and every pair's difference."""
    means, pairs = list[GroupScore](), list[ModelDifference]()
    for roi, in_area in grouped((x.roi, x) for x in rows).items():
        by_model = grouped((x.model, x) for x in in_area)
        names, table = [*by_model], by_model.values()
        scores = Estimates(
            np.array([[x.r for x in row] for row in table]),
            np.array([[x.influences for x in row] for row in table]),
        )
        shared: dict[str, Any] = {"roi": roi, "n_subjects": scores.values.shape[1], "q": np.nan}
        if shared["n_subjects"] > 1:
            tested = zip(names, scores.test(np.eye(len(names)), "greater"), strict=True)
            means += [
                GroupScore(model=x, r=r, ci=_as_r(ci), p=p, **shared) for x, (r, ci, p) in tested
            ]
        *places, contrasts = differences(len(names))
        for a, b, (value, ci, p) in zip(*places, scores.test(contrasts, "two-sided"), strict=True):
            pairs.append(
                ModelDifference(a=names[a], b=names[b], difference=value, ci=ci, p=p, **shared)
            )
    return _corrected(means), _corrected(pairs)


def _corrected[Row: (GroupScore, ModelDifference)](rows: list[Row]) -> list[Row]:
    """The rows with their p corrected as one family."""
    q = fdr_adjust(np.array([x.p for x in rows])).tolist()
    return [replace(row, q=value) for row, value in zip(rows, q, strict=True)]


def explained(subject: Prepared, fit: Validation) -> list[Explained]:
    """What `variance_parts` needs of one subject."""
    values = subject.voxelwise.shares @ np.transpose([x.values for x in fit.r2])
    influences = np.swapaxes([x.influences for x in fit.r2], 0, 1)
    return [*zip(subject.areas, values, influences, strict=True)]


def variance_parts(models: Sequence[str], areas: Sequence[Explained]) -> Iterator[VariancePart]:
    """Split what the models explain together in each area into unique and shared parts."""
    sets = sets_of(len(models))
    for roi, subjects in grouped((name, rest) for name, *rest in areas).items():
        scores = Estimates(*(np.stack(x, axis=1) for x in zip(*subjects, strict=True)))
        for members, (r2, ci, _) in zip(sets, scores.test(partition(sets), "greater"), strict=True):
            names = tuple(models[k] for k in members)
            yield VariancePart(models=names, roi=roi, n_subjects=len(subjects), r2=r2, ci=ci)
