"""An identification as terminal tables and as files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from neurocomp.data.files import atomic
from neurocomp.data.hdf5 import write_arrays
from neurocomp.data.images import Images
from neurocomp.report.terminal import heading, notes, number, p_value, table
from neurocomp.stats.threads import thread_map
from neurocomp.workflows.prf_results import AreaResult, IdentifyResult
from neurocomp.workflows.result import Figures, Tables

_FIGURES = ("maps", "confidence", "rsa", "correlations")
FILES = (
    *("results.csv", "images.csv", "correlations.h5"),
    *(f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")),
)
_RULES = {"invalid": "Invalid", "eccentricity": "Eccentricity", "r2": "R²", "response": "Sign"}


def percent(chance: float) -> str:
    """A chance level in percent, with a second decimal if it is under 1."""
    return f"{100 * chance:.{1 if chance >= 0.01 else 2}f}"


def show(result: IdentifyResult) -> Group:
    ordered = sorted(result.results, key=lambda row: result.rois.index(row.roi))
    scores = [
        [
            *(row.roi, row.map, row.subject, str(row.n_voxels), f"{row.accuracy:.1%}"),
            "{:.1%} to {:.1%}".format(*row.ci),
            *(p_value(row.p), number(row.mean_confidence), number(row.rsa_tau_a)),
        ]
        for row in ordered
    ]
    units = result.units.capitalize()
    columns = ["Area", "Map", "Subject", units, "Accuracy", "95% interval", "p", "Conf.", "τ_A"]
    how = "responses as they are"
    if result.normalize == "voxel":
        how = f"each {result.units.removesuffix('s')} z-scored"
    method = f"Identification by correlation, {how}; chance is {percent(result.chance)}%\n"
    if result.folds:
        method += (
            f"Each image is identified among the {result.fold_sizes} of its fold, with pRFs "
            f"estimated from the other {result.n_folds - 1} folds\n"
        )
    parts: list[RenderableType] = [
        heading(f"{result.title}, {result.n_images} images"),
        Text(method),
        table(columns, scores, left=(0, 1, 2)),
        Text(f"\n{units} removed by each rule, in turn"),
        _removed(ordered),
    ]
    scope = (
        "The interval and p (by permutation, uncorrected) are over images, for each subject alone. "
        "Conf. is the mean confidence; τ_A compares the measured and predicted RDMs."
    )
    return Group(*parts, *notes([scope, *result.notes, *result.caveats]))


def tables(result: IdentifyResult) -> Tables:
    def rows(cells: Callable[[AreaResult], Sequence[Sequence[object]]]) -> list[list[object]]:
        return [
            [result.dataset, result.simulated, row.map, row.roi, row.subject, *own]
            for row in result.results
            for own in cells(row)
        ]

    def totals(row: AreaResult) -> list[list[object]]:
        accuracy = [row.accuracy, *row.ci, result.chance, row.p]
        return [
            [row.n_voxels, *accuracy, row.mean_confidence, row.rsa_tau_a, *row.removed.values()]
        ]

    keys = ["dataset", "simulated", "map", "roi", "subject"]
    columns = [
        "n_voxels",
        "accuracy",
        "ci_low",
        "ci_high",
        "chance",
        "p",
        "confidence",
        "rsa_tau_a",
    ]
    yield ("results", [*keys, *columns, *(f"removed_{x}" for x in _RULES)], rows(totals))
    by_image: dict[str, Sequence[object]] = {"fold": result.folds} if result.folds else {}
    yield (
        "images",
        [*keys, "image", "correct", "confidence", *by_image],
        rows(
            lambda row: [
                *zip(result.images, row.correct, row.confidence, *by_image.values(), strict=True)
            ]
        ),
    )


def extras(result: IdentifyResult, out: Path) -> None:
    names = {x: [getattr(row, x) for row in result.results] for x in ("map", "roi", "subject")}
    folds = {"folds": result.folds} if result.folds else {}
    write_arrays(
        out / "correlations.h5",
        {"correlations": [row.correlations for row in result.results], **folds},
        {"images": result.images, **names},
        {"dataset": result.dataset, "simulated": result.simulated},
    )
    if result.stimuli:
        _write_stimuli(result.stimuli, out / "prepared_stimuli")


def figures(result: IdentifyResult) -> Figures:
    from neurocomp.report import prf_figures

    return prf_figures.figures(result)


def explorer(result: IdentifyResult) -> str:
    from neurocomp.report import linked_plots

    return linked_plots.as_html(result)


def _removed(rows: Sequence[AreaResult]) -> RenderableType:
    """A row an area and subject, and a map too where the pRFs were estimated with each."""
    maps: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        maps.setdefault((row.roi, row.subject, *map(str, row.removed.values())), []).append(row.map)
    n_maps = len({row.map for row in rows})
    cells = [
        [roi if len(own) == n_maps else f"{roi}, {', '.join(own)}", *rest]
        for (roi, *rest), own in maps.items()
    ]
    return table(["Area", "Subject", *_RULES.values()], cells, left=(0, 1))


def _write_stimuli(stimuli: Images, folder: Path) -> None:
    """So that users can make maps of their own for them."""

    def save(k: int) -> None:
        with atomic(folder / f"{stimuli.labels[k]}.png") as partial:
            stimuli.picture(k).convert("L").save(partial, compress_level=1)

    list(thread_map(save, range(len(stimuli))))
