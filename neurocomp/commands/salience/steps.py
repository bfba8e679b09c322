"""The steps of `neurocomp salience`."""

import numpy as np

from neurocomp.commands.salience import SalienceOptions
from neurocomp.commands.salience.result import SalienceResult, overlay_file
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError
from neurocomp.formats.fixations import load_fixations
from neurocomp.labelled.images import load_images
from neurocomp.salience.densities import resized
from neurocomp.salience.maps import resolve_map
from neurocomp.salience.metrics import mean_scores, score
from neurocomp.salience.settings import MapSettings
from neurocomp.storage.files import atomic_buffer, require_space
from neurocomp.storage.result_folder import ResultFolder

_MOST_BYTES_RETURNED = 4e9


def run(options: SalienceOptions, out: ResultFolder | None) -> SalienceResult:
    """Compute each image's density, and write it, score it or keep it."""
    settings = options.part(MapSettings)
    model, pictures = resolve_map(options.map, settings), load_images(options.images)
    size = sum(4 * width * height for width, height in pictures.sizes)
    fingerprint = model.fingerprint(pictures)
    points, notes = (
        ([], []) if options.fixations is None else load_fixations(options.fixations, pictures)
    )
    files = [f"{label}.npy" for label in pictures.labels] if out else []
    if out:
        out.reserve(files + [overlay_file(label) for label in pictures.labels])
        require_space(out.path, size, "Use fewer or smaller images, or another --out.")
    elif not points and size > _MOST_BYTES_RETURNED:
        raise InputError(f"The maps take {size / 1e9:.1f} GB. Give --out to write them to files.")
    if points and not options.center_bias and not model.folder:
        notes.append("These maps lack the centre bias that they are scored against: --center-bias.")

    bias, densities, scores = model.center_bias(), {}, []
    for k, density in enumerate(model.densities(pictures, options.progress)):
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
        center_bias=options.center_bias,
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
