"""Open one person's BOLD runs, and match each with its events, confounds and apertures."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.bold.confounds import load_confounds
from neurocomp.formats.bold.runs import Runs, load_runs
from neurocomp.formats.finding import find_sources, require_distinct_files
from neurocomp.formats.scans.masks import Mask, load_mask
from neurocomp.formats.scans.sets import map_sources
from neurocomp.labelled.identity import Identity, identity_of_name
from neurocomp.labelled.joining import join
from neurocomp.labelled.people import code_in, words_of
from neurocomp.labelled.sources import Source, as_list, folder_key, shared_identity

# Files that differ only in these BIDS entities are versions of one measurement.
_VERSION = re.compile(r"_(desc|echo|part|rec|res|space)-[a-z0-9]+", re.IGNORECASE)
# SPM puts a letter in front of a name at each step, so run1.nii becomes swrun1.nii.
_SPM_PREFIX = re.compile(r"([aruw]|s\d*)+")
_RUN_MARK = re.compile(r"\d+|run[_ ]?[a-z](?![a-z])", re.IGNORECASE)
# Runs that share a number are distinct if their names differ in these.
_ACQUISITION = re.compile(r"(?<![a-z])(?:acq|ce|dir)-[a-z0-9]+", re.IGNORECASE)
_STIMULUS = re.compile(r"(multi)?bars?|wedges?|rings?|sweeps?|polar|ecc(en)?|c?cw|expand|contract")


def open_runs(
    bold: Any, tr: float | None, mask: Any, uneven: bool = False
) -> tuple[Runs, list[Source], Identity, Mask | None]:
    """Open the runs that `--bold` names, and check that they are distinct runs of one person.

    This returns the runs, the source of each, the identity that all their names share, and the mask
    of `--mask`, or None. `tr` is in seconds, and `tr` and `uneven` are as in `load_runs`.
    """
    files = find_sources(bold, "run", open_folders=True)
    if not files:
        raise InputError("Give the runs, as --bold.")
    require_distinct_files(files, "--bold")
    subjects = {x.identity.key("subject"): x.identity.subject for x in files if x.identity.subject}
    codes = [code_in(x.name) for x in files if x.path and not subjects]
    subjects |= {str(int(code[1])): code[0] for code in codes if code}
    if len(subjects) > 1:
        raise InputError(
            f"The runs are of {listing(subjects.values())}, and people are never pooled. "
            "Run the command for each subject, with an --out of its own. If they are all of one, "
            "name them as in sub-01_ses-1_run-1."
        )
    _refuse_versions(files)
    person = replace(files[0], identity=shared_identity(files), is_keyed=False)
    masks = map_sources(mask, [person], "mask", complete=True)
    [area] = join([person], masks, "--mask", binding=["subject"])
    areas = load_mask(area.value) if area else None
    runs = load_runs([x.value for x in files], tr, areas, uneven)
    # The two hemispheres of a run are two files.
    by_path = {x.path: x for x in files}
    sources = [by_path[run.path] for run in runs.runs] if runs.place else files
    _refuse_runs_of_one_number(sources)
    return runs, sources, person.identity, areas


def for_each_run(option: Any, runs: Sequence[Source], name: str, **how: Any) -> list[Any]:
    """Return, for each run, the one among an option's files or arrays that goes with it.

    `option` is the value of the flag `name`, such as `--events`. If it is None, so is each entry.
    `how` is passed to `join`, which matches by subject, session, task and run.
    """
    partners = join(runs, find_sources(option, name.lstrip("-")), name, what="run", **how)
    return [source and source.value for source in partners]


def confounds_of_runs(
    runs: Runs, sources: Sequence[Source], confounds: Any, regress: Any
) -> tuple[list[np.ndarray], list[str]]:
    """Return each run's confounds, (volumes, confounds), and the names of all that any run has.

    `confounds` and `regress` are the options of those names. A run without a table has 0 columns.
    """
    if regress and confounds is None:
        raise InputError("--regress picks columns of --confounds, which is not given.")
    tables = for_each_run(confounds, sources, "--confounds", shared=False)
    by_run, used = [], dict[str, None]()
    for run, table in zip(runs.runs, tables, strict=True):
        values, names = np.empty((run.n_volumes, 0)), list[str]()
        with about(run.name):
            if table is not None:
                values, names = load_confounds(table, as_list(regress), run.n_volumes)
            if len(values) != run.n_volumes:
                raise InputError(
                    f"It has {run.n_volumes} volumes, but {len(values)} rows of confounds."
                )
        by_run.append(values)
        used |= dict.fromkeys(names)
    return by_run, list(used)


def refuse_copies(runs: Sequence[Source], hashes: Sequence[str]) -> None:
    """Refuse two files with the same values, which would pass for independent measurements.

    `hashes` has a digest of the values of each run that has been read so far.
    """
    seen: dict[str, Source] = {}
    for run, content in zip(runs, hashes, strict=False):
        if run.path and (first := seen.setdefault(content, run)) is not run:
            raise InputError(f"{first.name} and {run.name} hold the same run. Give it once.")


def _refuse_runs_of_one_number(runs: Sequence[Source]) -> None:
    """Two files of run 1 are of two people, as ann_run-1 and bob_run-1, or two versions of it."""
    seen: dict[Hashable, Source] = {}
    for run in runs:
        if not run.path or (run.identity.subject and not run.identity.run):
            continue
        # Within one subject's folder, subfolders such as pre and post may well be sessions.
        is_named = identity_of_name(run.title).subject or not run.identity.subject
        key = (
            *map(run.identity.key, ("session", "task", "run")),
            # Without a stated run, the file's name and the numbers of its folders stand for one.
            None if run.identity.run else (run.title, *_RUN_MARK.findall(run.name)),
            *_ACQUISITION.findall(run.title),
            *filter(_STIMULUS.fullmatch, words_of(run.name)),
            None if is_named else folder_key(run.path),
        )
        if (first := seen.setdefault(key, run)) is not run:
            raise InputError(
                f"{first.name} and {run.name} are named for one run, so they may be of two "
                "people, or two versions of one run. Give one. If they are distinct runs of one "
                "person, name them for their sessions or tasks, as in ses-2 or task-faces."
            )


def _refuse_versions(files: Sequence[Source]) -> None:
    """Refuse names that differ only in how the run was processed, as BIDS or SPM marks that."""
    seen: dict[str, Source] = {}
    by_path = {file.path: file for file in files if file.path}
    for file in files:
        first = file
        if file.identity.subject:
            first = seen.setdefault(_VERSION.sub("", file.name), file)
        if file.path and (prefix := _SPM_PREFIX.match(file.path.name)):
            cuts = range(1, prefix.end() + 1)
            originals = (by_path.get(file.path.parent / file.path.name[k:]) for k in cuts)
            first = next(filter(None, originals), first)
        if first is not file:
            raise InputError(
                f"{first.name} and {file.name} are two versions of one run. Give one of them."
            )
