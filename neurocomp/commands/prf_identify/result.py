"""What `neurocomp prf-identify` returns, and how that is shown and written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.formats.arrays.hdf5 import write_arrays
from neurocomp.labelled.images import Images
from neurocomp.prf.identification import Identification
from neurocomp.prf.selection import Rules
from neurocomp.report.blocks import Block, Heading, Notes, Table, number, p_value, percent
from neurocomp.report.methods import THESIS, and_list, counted, on_maps, paragraph
from neurocomp.report.result import Figures, Result, Tables, output_files, table_of
from neurocomp.stats.threads import thread_map
from neurocomp.storage.files import atomic

_RULES = {"invalid": "Invalid", "eccentricity": "Eccentricity", "r2": "R²", "response": "Sign"}


@dataclass(frozen=True, kw_only=True)
class AreaResult(Identification):
    map: str
    roi: str
    subject: str
    n_voxels: int
    removed: dict[str, int]  # by each rule, in turn
    rsa_tau_a: float

    @property
    def mean_confidence(self) -> float:
        """The confidence of the identifications, on average over the images."""
        return float(np.mean(self.confidence))


@dataclass(frozen=True, kw_only=True)
class IdentifyResult(Result):
    dataset: str
    simulated: bool
    n_images: int
    chance: float
    normalize: str
    map_scale: str
    maps: tuple[str, ...]
    rois: tuple[str, ...]
    subjects: tuple[str, ...]
    images: tuple[str, ...]  # those identified, in the order of every list and matrix
    rules: Rules
    results: list[AreaResult]
    notes: list[str]
    caveats: list[str]  # on simulated data and substitutes; they go with every table and figure
    provenance: dict[str, Any] = field(repr=False)
    stimuli: Images | None = field(repr=False)  # unless they are the user's own, or too many
    examples: dict[str, dict[str, np.ndarray]] = field(repr=False)  # by image: picture and maps
    thumbnails: list[str] = field(repr=False)  # of `images`, as data URLs
    units: str = "voxels"  # what was recorded, and what `n_voxels` counts
    folds: tuple[int, ...] = ()  # of `images`, from 1, if each was identified within its fold

    HEADING = "Image identification"
    FILES = ("correlations.h5", *output_files("results images", "maps confidence rsa correlations"))

    @property
    def n_folds(self) -> int:
        """The number of groups within which images were identified."""
        return max(self.folds, default=1)

    @property
    def fold_sizes(self) -> str:
        """The number of images among which each was identified, such as "240" or "12 to 13"."""
        sizes = np.bincount(self.folds)[1:] if self.folds else [self.n_images]
        return " to ".join(dict.fromkeys([f"{min(sizes):,}", f"{max(sizes):,}"]))

    @property
    def title(self) -> str:
        """The data set, with its recording or its number of subjects."""
        if self.units != "voxels":
            return f"{self.dataset}, recording {self.subjects[0]}"
        data, n = "SIMULATED data" if self.simulated else self.dataset, len(self.subjects)
        return f"{data}, {counted(n, 'subjects')}"

    def select(self, map: str, roi: str) -> list[AreaResult]:
        """Each subject's result."""
        return [row for row in self.results if (row.map, row.roi) == (map, roi)]

    def show(self) -> list[Block]:
        ordered = sorted(self.results, key=lambda row: self.rois.index(row.roi))
        scores = [
            [
                *(row.roi, row.map, row.subject, str(row.n_voxels), f"{row.accuracy:.1%}"),
                "{:.1%} to {:.1%}".format(*row.ci),
                *(p_value(row.p), number(row.mean_confidence), number(row.rsa_tau_a)),
            ]
            for row in ordered
        ]
        units = self.units.capitalize()
        columns = ["Area", "Map", "Subject", units, "Accuracy", "95% interval", "p", "Conf.", "τ_A"]
        how = "responses as they are"
        if self.normalize == "voxel":
            how = f"each {self.units.removesuffix('s')} z-scored"
        method = f"Identification by correlation, {how}; chance is {percent(self.chance)}%\n"
        if self.folds:
            method += (
                f"Each image is identified among the {self.fold_sizes} of its fold, with pRFs "
                f"estimated from the other {self.n_folds - 1} folds\n"
            )
        parts: list[Block] = [
            Heading(f"{self.title}, {self.n_images} images"),
            method,
            Table(columns, scores, left=(0, 1, 2)),
            f"\n{units} removed by each rule, in turn",
            _removed(ordered),
        ]
        scope = (
            "The interval and p (by permutation, uncorrected) are over images, for each subject "
            "alone. Conf. is the mean confidence; τ_A compares the measured and predicted RDMs."
        )
        return [*parts, Notes([scope, *self.notes, *self.caveats])]

    def tables(self) -> Tables:
        study = {"dataset": self.dataset, "simulated": self.simulated, "chance": self.chance}
        areas = (
            vars(row)
            | study
            | {"confidence": row.mean_confidence}
            | {f"removed_{rule}": n for rule, n in zip(_RULES, row.removed.values(), strict=True)}
            for row in self.results
        )
        keys, removed = (
            "dataset simulated map roi subject",
            " ".join(f"removed_{x}" for x in _RULES),
        )
        scores = "n_voxels accuracy ci chance p confidence rsa_tau_a"
        yield table_of("results", f"{keys} {scores} {removed}", areas)
        images = (
            vars(row)
            | study
            | {"image": image, "correct": row.correct[k], "confidence": row.confidence[k]}
            | {"fold": self.folds and self.folds[k]}
            for row in self.results
            for k, image in enumerate(self.images)
        )
        fold = "fold" if self.folds else ""
        yield table_of("images", f"{keys} image correct confidence {fold}", images)

    def write_extras(self, out: Path) -> None:
        names = {x: [getattr(row, x) for row in self.results] for x in ("map", "roi", "subject")}
        folds = {"folds": self.folds} if self.folds else {}
        write_arrays(
            out / "correlations.h5",
            {"correlations": [row.correlations for row in self.results], **folds},
            {"images": self.images, **names},
            {"dataset": self.dataset, "simulated": self.simulated},
        )
        if self.stimuli:
            _write_stimuli(self.stimuli, out / "prepared_stimuli")

    def figures(self) -> Figures:
        from neurocomp.report import prf_figures

        return prf_figures.figures(self)

    def explorer(self) -> str:
        from neurocomp.report import linked_plots

        return linked_plots.as_html(self)

    def methods(self) -> str:
        origin, units, each = self.provenance, self.units, self.units.removesuffix("s")
        # Earlier results of miyawaki do not hold their unit.
        unit = " cells" if self.dataset == "miyawaki" else self.rules.length_unit
        radius = origin["settings"]["radius"]
        estimation = (
            "A pRF was the likelihood-weighted mean of a grid of Gaussians. The pRFs, the choice "
            f"of {units} and any z-scores came from other images than those identified."
        )
        return paragraph(
            f"We identified which of {self.n_images:,} images was seen ({self.title}) in "
            f"{and_list(self.rois)} (Zuiderbaan et al., 2017; {THESIS}).",
            on_maps(self.maps, origin["settings"], unit),
            f"Each map's {self.map_scale} was set to 1. A {each}'s predicted response was the mean "
            "of the map under its Gaussian population receptive field (pRF; Dumoulin & Wandell, "
            "2008)"
            + ("." if unit == " half-widths" else f", for images of radius {radius:g}{unit}."),
            origin["estimated_prfs"] and estimation,
            self.folds
            and f"The images were split at random into {self.n_folds} folds, with repeats "
            f"averaged. Each fold was held out once, and its {self.fold_sizes} images were "
            f"identified among themselves (chance {self.chance:.2%}). RDMs and permutations stayed "
            "within folds, and as folds share training images, the permutations' variance was "
            "doubled.",
            _selection(
                replace(self.rules, length_unit=unit), radius, units, origin["estimated_prfs"]
            ),
            self.normalize == "voxel"
            and f"Measured and predicted responses were z-scored in each {each}.",
            "An image was identified if its own prediction correlated best with the measured "
            "pattern; confidence is that correlation less the mean over all predictions. "
            "Accuracies have Wilson's intervals, and uncorrected p from up to "
            f"{origin['permutations']:,} permutations (seed {origin['seed']}). Measured and "
            "predicted RDMs were compared by Kendall's τ_A.",
        )


def _removed(rows: Sequence[AreaResult]) -> Block:
    """A row an area and subject, and a map too where the pRFs were estimated with each."""
    maps: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        maps.setdefault((row.roi, row.subject, *map(str, row.removed.values())), []).append(row.map)
    n_maps = len({row.map for row in rows})
    cells = [
        [roi if len(names) == n_maps else f"{roi}, {', '.join(names)}", *rest]
        for (roi, *rest), names in maps.items()
    ]
    return Table(["Area", "Subject", *_RULES.values()], cells, left=(0, 1))


def _write_stimuli(stimuli: Images, folder: Path) -> None:
    """So that users can make maps of their own for them."""

    def save(k: int) -> None:
        with atomic(folder / f"{stimuli.labels[k]}.png") as partial:
            stimuli.picture(k).convert("L").save(partial, compress_level=1)

    list(thread_map(save, range(len(stimuli))))


def _selection(rules: Rules, radius: float, units: str, estimated: bool) -> str:
    """The rules of selection, less those that are set so that they remove nothing."""
    needs = []
    if rules.min_eccentricity > 0 or rules.max_eccentricity < 2 * radius:
        needs.append(f"an eccentricity of {rules.eccentricities}")
    if rules.min_r2 > 0 or estimated:
        needs.append(f"an R² above {rules.min_r2:g}")
    if rules.positive:
        needs.append("a positive mean response unless the responses were centred")
    return paragraph(
        needs and f"{units.capitalize()} needed {and_list(needs)}.",
        rules.max_voxels
        and f"In each area, at most the {rules.max_voxels} with the highest R² were kept.",
    )
