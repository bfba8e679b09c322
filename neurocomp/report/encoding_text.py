"""An encoding result in words: its tables for the terminal, and its methods paragraph."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from neurocomp.encoding.bases import N_PENALTIES
from neurocomp.encoding.fitting import FIELDS_KEPT, TEMPERATURE
from neurocomp.report.blocks import Block, Heading, Notes, Table, number, p_value, stars
from neurocomp.report.methods import THESIS, and_list, model_notes, on_maps, on_networks, paragraph

if TYPE_CHECKING:
    from neurocomp.commands.encode.result import EncodeResult
    from neurocomp.commands.encode.rows import AreaScore, VariancePart

_MOST_ROWS = 60  # of a table in the terminal


def shown(result: EncodeResult) -> list[Block]:
    """The scores, the layers, and the tests between models."""
    held_out = "the test images"
    if result.n_folds > 1:
        held_out = f"held-out images, in {result.n_folds} folds"
    over = "images, and subjects if there are several" if result.subjects[1:] else "images"
    sizes = dict.fromkeys(x.identification.n_candidates for x in result.results)
    scope = (
        f"r is a mean over {result.units}, with layers combined. Intervals and q (p after FDR "
        f"correction) are over images. Significant: {result.units} with q < 0.05. Identified: "
        f"among {and_list(sizes)} images."
    )
    blocks: list[Block] = [
        Heading(f"{result.title}, {result.n_images:,} images"),
        f"Predicted against measured responses to {held_out}\n",
        *_cut(_table(result, _scores), "results"),
        "",
        *_cut(_table(result, _details), "results"),
    ]
    if means := [
        [x.roi, x.model, str(x.n_subjects), number(x.r), _interval(x.ci), *_verdict(x.q)]
        for x in result.group
    ]:
        columns = ["Area", "Model", "Subjects", "r", "95% interval", "q", ""]
        blocks += [
            "\nMeans, tested over subjects and images",
            *_cut(Table(columns, means, (0, 1, 6)), "group"),
        ]
    if pairs := [
        [
            x.roi,
            f"{x.a} − {x.b}",
            str(x.n_subjects),
            number(x.difference),
            _interval(x.ci),
            *_verdict(x.q),
        ]
        for x in result.comparisons
    ]:
        table = Table(
            ["Area", "Models", "Subjects", "r", "95% interval", "q", ""], pairs, (0, 1, 6)
        )
        blocks += [f"\nDifferences, tested over {over}", *_cut(table, "comparisons")]
    if parts := [
        [x.roi, part_name(x), number(x.r2), _interval(x.ci)] for x in result.variance_parts
    ]:
        table = Table(["Area", "Part", "R²", "95% interval"], parts, (0, 1))
        blocks += ["\nHeld-out variance", *_cut(table, "variance")]
    notes = [scope, *result.notes, *model_notes(result.provenance), *result.caveats]
    return [*blocks, Notes(notes)]


def part_name(part: VariancePart) -> str:
    """A part of the variance in words, such as "unique to icf"."""
    return f"{'shared by' if part.models[1:] else 'unique to'} {and_list(part.models)}"


def _scores(x: AreaScore) -> dict[str, str]:
    return {
        "r": number(x.r),
        "95% interval": _interval(x.ci),
        "q": p_value(x.q),
        "R²": number(x.r2),
        "Ceiling": number(x.noise_ceiling),
        "r / ceiling": number(x.relative_r),
    }


def _details(x: AreaScore) -> dict[str, str]:
    accuracy = x.identification.accuracy
    return {
        "Best layer": max(x.layers, key=lambda layer: layer.r).name if x.layers[1:] else "–",
        "Significant": f"{x.n_significant:,} of {x.n_voxels:,}",
        "Identified": "–" if math.isnan(accuracy) else f"{accuracy:.1%}",
    }


def _table(result: EncodeResult, cells: Callable[[AreaScore], dict[str, str]]) -> Table:
    """A row for each area, model and subject, without the columns that would say nothing."""
    keys = ["Area", "Model", "Subject"][: 3 if result.subjects[1:] else 2]
    scores = [x for roi in result.rois for name in result.models for x in result.select(name, roi)]
    rows = [{"Area": x.roi, "Model": x.model, "Subject": x.subject} | cells(x) for x in scores]
    columns = keys + [name for name in cells(scores[0]) if any(row[name] != "–" for row in rows)]
    return Table(columns, [[row[name] for name in columns] for row in rows], range(len(keys)))


def _cut(table: Table, file: str) -> Iterator[Block]:
    """A table's first rows, and where to find the others."""
    yield Table(table.columns, [*table.rows][:_MOST_ROWS], table.left)
    if len(table.rows) > _MOST_ROWS:
        yield f"{file}.csv has all {len(table.rows):,} rows."


def _interval(ci: tuple[float, float]) -> str:
    return " to ".join(map(number, ci))


def _verdict(q: float) -> list[str]:
    return [p_value(q), stars(q)]


def methods(result: EncodeResult) -> str:
    """A paragraph for a paper."""
    origin, units, each = result.provenance, result.units, result.units.removesuffix("s")
    maps, rdms = origin["maps"], origin["rdm_models"]
    pools = {x["pool"] for x in [*origin["networks"].values(), *maps.values()]}
    fields = (
        f"The Gaussian was the {each}'s measured population receptive field (pRF), or the nearest "
        "of a limited set of such pRFs."
        if origin["measured_prfs"]
        else "A pooled layer was fitted under each of a grid of Gaussians. A "
        f"{each}'s prediction was the mean of its {FIELDS_KEPT} best fits, weighted by "
        f"GCV^(−n/{TEMPERATURE}) for n training images, and its population receptive field (pRF) "
        "was a weighted mean of those Gaussians."
    )
    unit = result.length_unit if result.extent[0] != 1 or result.dataset else "°"
    return paragraph(
        f"We predicted the responses of {units} in {and_list(result.rois)} to "
        f"{result.n_images:,} images ({result.title}) by encoding models.",
        on_networks(origin),
        maps and on_maps(maps, next(iter(maps.values()))["settings"], unit),
        maps and "prf" in {x["pool"] for x in maps.values()} and "Each was pooled under Gaussians.",
        origin["prf_models"]
        and f"The features of {and_list(origin['prf_models'])} were a map under template pRFs.",
        rdms and f"The RDMs of {and_list(rdms)} gave features by classical scaling.",
        origin["removes_run_means"]
        and f"Each run's mean was removed from each {each} and feature.",
        "Repeats of an image were averaged. We fitted ridge regression with an intercept, choosing "
        f"each {each}'s penalty among {N_PENALTIES} by generalised cross-validation (GCV; Golub et "
        "al., 1979).",
        "prf" in pools and fields,
        any(x.layers[1:] for x in result.voxels)
        and f"Each {each}'s layers were averaged with the weights that minimised its leave-one-out "
        "error on the training images (stacking; Lin et al., 2024).",
        _on_splits(result),
        any(not math.isnan(x.noise_ceiling) for x in result.results)
        and "The noise ceiling is the root of the share of the mean responses' variance that is "
        "not due to the variance between repeats.",
        "Intervals and t tests use each held-out image's influence on a score"
        + (", with the variance doubled as folds share images." if result.n_folds > 1 else "."),
        result.subjects[1:]
        and "Tests of means over subjects generalise over subjects and images together (after "
        "Schütt et al., 2023).",
        f"The false discovery rate was controlled over each model's {units}, and over the areas "
        "and models or their pairs (Benjamini & Hochberg, 1995).",
        result.variance_parts
        and "Variance was partitioned by held-out R². A set of models was fitted both with their "
        "features side by side and to each other's residuals, and those fits were stacked.",
        "A held-out image was identified if its own predicted pattern correlated best with the "
        f"measured one, with each {each} z-scored ({THESIS}).",
    )


def _on_splits(result: EncodeResult) -> str:
    origin = result.provenance
    if result.n_folds == 1:
        sizes = and_list(dict.fromkeys(f"{(x > 0).sum():,}" for x in result.folds.values()))
        return f"We scored predictions by Pearson's r on {sizes} test images, which no fit saw."
    what = "Whole runs" if origin["holds_out_runs"] else "The images"
    return (
        f"{what} were split at random into {result.n_folds} folds (seed {origin['seed']}), and "
        "each was held out once. The score is Pearson's r within a fold, averaged over folds."
    )
