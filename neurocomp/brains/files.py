"""Brain RDMs from a lab's files, as one RDM a subject in the images' order."""

from collections.abc import Sequence

from neurocomp.errors import InputError, listing
from neurocomp.formats.finding import find_sources, require_distinct_files
from neurocomp.formats.rdms.reading import load_rdms
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images
from neurocomp.labelled.rdms import RDMs
from neurocomp.labelled.sources import Source
from neurocomp.labelled.subjects import distinct, one_per_subject
from neurocomp.options.types import RDMSource, Several


def rdm_files(
    brain: Several[RDMSource] | None, roi: str | None, images: Images | None
) -> tuple[dict[str, RDMs], list[Source]]:
    """The RDMs of each value of --brain under a short name, and where each came from."""
    if roi is not None:
        raise InputError(f"--roi goes with --dataset. For your own data: --brain FILE:{roi}")
    require_distinct_files(sources := find_sources(brain, "RDMs"), "--brain")
    names = distinct([source.title for source in sources])
    rdms = [load_rdms(source.value, len(images) if images else None) for source in sources]
    return dict(zip(names, rdms, strict=True)), sources


def matched(
    brain: dict[str, RDMs],
    models: dict[str, RDMs],
    images: Images | None,
    origins: Sequence[Source],
    axis: str | None,
) -> tuple[RDMs, dict[str, RDMs], list[str]]:
    """One RDM a subject and the models, in one order of images, and notes on what was assumed."""
    titles = {
        file: f"the brain data {file}" if len(brain) > 1 else "the brain data" for file in brain
    }
    aligned, by_position = align({titles[k]: rdms for k, rdms in brain.items()} | models, images)
    subjects = one_per_subject({file: aligned.pop(x) for file, x in titles.items()}, origins, axis)
    notes = []
    if (n_rdms := sum(map(len, brain.values()))) > len(subjects):
        notes.append(f"Sessions were averaged: {n_rdms} RDMs gave {len(subjects)} subjects.")
    if by_position:
        notes.append(
            f"Taken to be in the order {listing(subjects.labels or (), 4)}, "
            f"for lack of matching labels: {listing(by_position, 4)}."
        )
    return subjects, aligned, notes
