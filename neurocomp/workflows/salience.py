"""`neurocomp salience`: a density for each image, and its scores against fixations."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocomp.data.files import atomic_buffer, require_space
from neurocomp.data.fixations import load_fixations
from neurocomp.data.images import Images, ImageSource, load_images
from neurocomp.data.result_folder import ResultFolder
from neurocomp.errors import InputError
from neurocomp.progress import Progress, silent
from neurocomp.salience.densities import resized
from neurocomp.salience.maps import MapSource, resolve_map
from neurocomp.salience.metrics import Scores, mean_scores, score
from neurocomp.salience.settings import MapSettings
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result

_MOST_BYTES_RETURNED = 4e9


@dataclass(frozen=True, kw_only=True)
class SalienceResult(Result):
    map: str
    center_bias: bool
    images: tuple[str, ...]
    files: list[str]  # within `out`, for each image
    scores: Scores | None  # against `fixations`
    image_scores: list[Scores]
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)
    stimuli: Images = field(repr=False)
    densities: dict[str, np.ndarray] = field(repr=False)  # unless they were written or scored


def overlay_file(image: str) -> str:
    """Where within `out` the picture of an image's map lies."""
    return f"overlays/{image}.jpg"


def run_salience(
    images: ImageSource,
    map: MapSource = "icf",
    *,
    center_bias: bool = False,
    fixations: Any = None,
    pixels_per_degree: float | None = None,
    contrast_window: float | None = None,
    precision: str = "fp32",
    device: str = "auto",
    cache: bool = True,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> SalienceResult:
    """Each image's density: float32 of the image's size, summing to 1.

    The options are those of `neurocomp salience --help`. The densities go to `out`, or are scored
    against `fixations`. With neither, they are returned.
    """
    settings = MapSettings.checked(
        pixels_per_degree, None, contrast_window, center_bias, precision, device, cache
    )
    model, pictures = resolve_map(map, settings), load_images(images)
    size = sum(4 * width * height for width, height in pictures.sizes)
    fingerprint = model.fingerprint(pictures)
    points, notes = ([], []) if fixations is None else load_fixations(fixations, pictures)
    files = [f"{label}.npy" for label in pictures.labels] if out else []
    if out:
        out.reserve(files + [overlay_file(label) for label in pictures.labels])
        require_space(out.path, size, "Use fewer or smaller images, or another --out.")
    elif not points and size > _MOST_BYTES_RETURNED:
        raise InputError(f"The maps take {size / 1e9:.1f} GB. Give --out to write them to files.")
    if points and not center_bias and not model.folder:
        notes.append("These maps lack the centre bias that they are scored against: --center-bias.")

    bias, densities, scores = model.center_bias(), {}, []
    for k, density in enumerate(model.densities(pictures, progress)):
        if out:
            with atomic_buffer(out.stage / files[k]) as buffer:
                np.save(buffer, density)
        if points:
            baseline, degree = resized(bias, pictures.sizes[k]), settings.degree(pictures.sizes[k])
            scores.append(score(density, baseline, points[k], points[:k] + points[k + 1 :], degree))
        elif not out:
            densities[pictures.labels[k]] = density
    return SalienceResult(
        map=model.name,
        center_bias=center_bias,
        images=pictures.labels,
        files=files,
        scores=mean_scores(scores) if scores else None,
        image_scores=scores,
        notes=notes,
        caveats=[model.caveat] if model.caveat else [],
        provenance=provenance(
            settings=settings, hashes={"images": pictures.digest, "map": fingerprint}
        ),
        stimuli=pictures,
        densities=densities,
    )
