"""Recognise the folders of 0.1.0 and 0.2.0, which have no manifest, by their result.json.

This describes what those releases wrote, so it does not change when a command gains a file.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from neurocomp.errors import InputError
from neurocomp.labelled.subjects import distinct
from neurocomp.networks.checkpoints import CHECKPOINT_FILE, MODEL_FILE, read_card
from neurocomp.storage.manifest import Manifest, is_file_within
from neurocomp.storage.records import is_record
from neurocomp.storage.result_folder import JSON_FILE, RECORD_FILE, REPORT_FILE

Summary = dict[str, Any]  # the content of a result.json

# Each command's result class, and keys that together occur only in its result.json.
_RESULTS = {
    "rsa": ("RSAResult", {"noise_ceiling_cv", "models", "provenance"}),
    "prf-identify": ("IdentifyResult", {"chance", "rois", "provenance"}),
    "glm": ("GLMResult", {"statistic", "confounds", "provenance"}),
    "prf-fit": ("PRFFitResult", {"n_fitted", "median_r2", "provenance"}),
    "searchlight": ("SearchlightResult", {"n_spheres", "maps", "provenance"}),
    "salience": ("SalienceResult", {"center_bias", "image_scores", "provenance"}),
    "salience-train": ("TrainingResult", {"training_gain", "map", "provenance"}),
    "global-salience": ("GlobalSalienceResult", {"share_left", "anovas", "provenance"}),
    "invariance": ("InvarianceResult", {"profiles", "test", "provenance"}),
    "adversarial": ("AdversarialResult", {"epsilon", "steps", "provenance"}),
    "train": ("TrainResult", {"recipe", "n_parameters", "provenance"}),
    "regularization": ("RegularizationResult", {"analyses", "n_runs", "provenance"}),
    "features": ("FeaturesResult", {"export", "layers", "provenance"}),
    "cka": ("CKAResult", {"cka", "layers_a", "provenance"}),
    "sweep": ("SweepResult", {"leaderboards", "n_reused", "provenance"}),
    "list": ("Listing", {"other_models", "identification_datasets"}),
    "fetch": ("Fetched", {"files", "folder"}),
    "cache": ("CacheResult", {"parts", "cleared", "folder"}),
}
_COPY_SECONDS = 600  # Copying a folder can make its files this much newer than its result.json.


class Stored(NamedTuple):
    command: str
    class_name: str
    summary: Summary


def read_summary(folder: Path) -> Stored | None:
    """The folder's result.json and whose it is, or None if neurocomp did not write one."""
    try:
        summary = json.loads((folder / JSON_FILE).read_bytes())
    except OSError, ValueError:
        return None
    if isinstance(summary, dict) and summary.get("format_version") == 1:
        for command, (kind, keys) in _RESULTS.items():
            if keys <= summary.keys():
                return Stored(command, kind, summary)
    return None


def infer_manifest(folder: Path) -> Manifest | None:
    """The manifest that the folder would have had, or None if it holds no result of ours.

    Both releases wrote result.json last, so a file that is newer has been edited or added since.
    """
    if not (recognised := read_summary(folder)):
        return _unfinished_training(folder)
    command, _, summary = recognised
    try:
        names = [JSON_FILE, *_files_of(command, summary, folder)]
    except KeyError, TypeError:
        return None
    if comes_with_record(summary):
        names += [RECORD_FILE, REPORT_FILE]
    latest = (folder / JSON_FILE).stat().st_mtime + _COPY_SECONDS
    present = [name for name in names if is_file_within(folder, name)]
    unedited = [name for name in present if (folder / name).stat().st_mtime <= latest]
    return Manifest.of(command, folder, unedited)


def comes_with_record(summary: Summary) -> bool:
    """Whether result.npz and report.html were written with this result.json."""
    match summary:
        case {"provenance": {"versions": {"neurocomp": version}}}:
            return version != "0.1.0"
    return False


def map_stems(models: Iterable[str]) -> list[str]:
    """The name of each model's searchlight map, without its suffix."""
    return distinct([re.sub(r"[^\w.-]+", "_", name).strip(".").casefold() for name in models])


def _unfinished_training(folder: Path) -> Manifest | None:
    """A run that was stopped may have left its model, and in a sweep its result.npz."""
    if not (folder / CHECKPOINT_FILE).is_file():
        return None
    names = [RECORD_FILE] if is_record(folder / RECORD_FILE) else []
    with suppress(InputError, OSError):
        read_card(folder / MODEL_FILE)
        names.append(MODEL_FILE)
    return Manifest.of("train", folder, names)


def _files_of(command: str, summary: Summary, folder: Path) -> list[str]:
    """The files that the command wrote beside this result.json, but for the report and record."""

    def tables(names: str) -> list[str]:
        return [f"{name}.csv" for name in names.split()]

    def figures(*names: str) -> list[str]:
        return [f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")]

    def brain_images(prefix: str, name: str) -> list[str]:
        if (folder / (volume := f"{prefix}{name}.nii.gz")).exists():
            return [volume]
        return [f"{prefix}{side}{name}.func.gii" for side in ("", "lh.", "rh.")]

    match command:
        case "rsa":
            names = tables("scores comparisons layers subjects seeds")
            return names + figures("rdms", "scores", "layers")
        case "prf-identify":
            names = [*tables("results images"), "correlations.h5"]
            if summary["dataset"] in ("simulated", "miyawaki", "kay2008"):
                names += [f"prepared_stimuli/{image}.png" for image in summary["images"]]
            return names + figures("maps", "confidence", "rsa", "correlations")
        case "glm":
            names = ["responses.h5", "responses_by_run.h5", "responses_conditions.tsv"]
            return names + brain_images("", "responses")
        case "prf-fit":
            parameters = ["x", "y", "sigma", "r2", "amplitude", "eccentricity", "angle"]
            parameters += ["cvr2"] if summary["n_runs"] > 1 else []
            parameters += ["exponent"] if summary["model"] == "css" else []
            maps = [file for name in parameters for file in brain_images("maps/", name)]
            return ["prfs.csv", *maps, *figures("prfs")]
        case "searchlight":
            stems = map_stems(dict.fromkeys(row["model"] for row in summary["maps"]))
            return ["peaks.csv", *(f"maps/{x}.nii.gz" for x in stems), *figures("searchlight")]
        case "salience":
            overlays = [f"overlays/{image}.jpg" for image in summary["images"]]
            return summary["files"] + overlays + (["scores.csv"] if summary["scores"] else [])
        case "salience-train":
            return ["training.csv", f"{summary['map']}.safetensors"]
        case "global-salience":
            names = tables("scores evaluation subjects categories anovas correlations")
            measures = (row["measure"] for row in summary["correlations"])
            return names + figures("scores", "side_bias", *measures)
        case "invariance":
            return tables("layers values") + figures("invariance", "class_rdms", "against_brain")
        case "adversarial":
            return tables("accuracy images")
        case "train":
            return [MODEL_FILE, "training.csv", *figures("training")]
        case "regularization":
            return tables("runs differences") + figures(*(x["name"] for x in summary["analyses"]))
        case "features":
            return ["layers.csv", f"{summary['export']}.h5"]
        case "cka":
            return ["cka.csv", *figures("cka")]
        case "sweep":
            names = tables("failures runs" if summary["runs"] else "failures")
            if summary["leaderboards"]:
                names += tables("scores comparisons layers") + figures("leaderboard")
            return names
        case "list":
            return ["catalogue.csv"]
    return []
