"""A lab's files of responses, sorted by subject and session, with their masks and conditions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.reading import is_array_file, is_table_file, name_splits
from neurocomp.formats.finding import find_sources, require_distinct_files
from neurocomp.formats.responses.conditions import load_conditions
from neurocomp.formats.responses.reading import load_responses, stated_identity
from neurocomp.formats.scans.masks import Mask, load_mask
from neurocomp.formats.scans.reading import is_hemisphere, is_scan, open_scans
from neurocomp.formats.scans.sets import map_sources
from neurocomp.grouping import grouped
from neurocomp.labelled.conditions import Conditions
from neurocomp.labelled.grids import Voxels
from neurocomp.labelled.identity import (
    identity_of_path,
    identity_of_rows,
    require_one_place_and_time,
)
from neurocomp.labelled.images import Images
from neurocomp.labelled.joining import join
from neurocomp.labelled.patterns import Patterns, patterns_of
from neurocomp.labelled.people import code_in, refuse_group_files, require_people, telling_names
from neurocomp.labelled.pooling import pooled, with_runs
from neurocomp.labelled.prfs import PRFs
from neurocomp.labelled.responses import Responses
from neurocomp.labelled.sources import Source, as_list, bundled, shared_identity
from neurocomp.labelled.subjects import distinct


@dataclass(frozen=True, eq=False)
class Part:
    """One source of responses, such as a session's or a run's, with what describes it."""

    source: Source
    conditions: Conditions | None
    mask: Source | None

    def read(self, within: Voxels | None, what: str) -> Responses:
        """Read and label the trials. `within` and `what` are as in `load_responses`."""
        responses = load_responses(self.source.value, within, what)
        if self.conditions:
            responses = responses.described(self.conditions)
        self.source.stating(identity_of_rows(responses.descriptors), None)
        return with_runs(responses)


@dataclass(frozen=True, eq=False)
class Participant:
    """One person's sources of responses, which are read only when they are asked for."""

    name: str
    parts: list[Part]

    def sessions(self) -> list[Participant]:
        """Split this person's responses into one `Participant` for each session."""
        groups = grouped((part.source.identity.key("session"), part) for part in self.parts)
        return [replace(self, parts=parts) for parts in groups.values()]

    def mask(self) -> Mask | None:
        """Read this person's mask, if there is one. Different masks for the parts are refused."""
        masks = [*dict.fromkeys(part.mask for part in self.parts if part.mask)]
        if len(masks) > 1:
            raise InputError(
                f"The responses of {self.name} are analysed together, which needs one mask, "
                f"not {listing((x.name for x in masks), 4)}."
            )
        return load_mask(masks[0].value) if masks else None

    def responses(self, images: Images | None, within: Voxels | None, what: str) -> Responses:
        """Read and stack all parts' trials. `within` and `what` are as in `load_responses`."""
        parts = {part.source: part.read(within, what) for part in self.parts}
        return pooled(parts, images.labels if images else None)

    def patterns(
        self, images: Images | None, mask: Mask | None, may_lack: bool = False
    ) -> Patterns:
        """Read this person's responses within `mask`, and match their trials with the images.

        With `may_lack`, images to which this person has no response are left out, and not refused.
        """
        responses = self.responses(images, mask.place if mask else None, "the mask")
        if mask and not responses.place:
            raise InputError("--mask goes with brain images. Leave unwanted voxels out of a table.")
        patterns = patterns_of(responses, images.labels if images else None, may_lack)
        return patterns.measured() if may_lack else patterns


def find_participants(responses: Any, conditions: Any, mask: Any) -> list[Participant]:
    """Sort the values of --responses by subject, and give each its --conditions and --mask."""
    sources = _response_sources(responses)
    require_one_place_and_time([x.identity for x in sources], "Analyse one at a time.")
    _require_whole_people(sources)
    tables = join(sources, _condition_sources(conditions), "--conditions")
    areas = map_sources(mask, sources, "mask", complete=True)
    masks = join(sources, areas, "--mask", binding=["subject"])
    people = grouped(
        (source.owner()[0], Part(source, table.value if table else None, area))
        for source, table, area in zip(sources, tables, masks, strict=True)
    )
    for parts in people.values():
        _require_distinct_visits([part.source for part in parts])
    names = distinct(telling_names({key: x[0].source.owner()[1] for key, x in people.items()}))
    return [*map(Participant, names, people.values(), strict=True)]


def prfs_for_each(
    participants: Sequence[Participant], option: Any, load: Callable[[Any], PRFs]
) -> list[PRFs]:
    """Read the values of --prfs with `load`, and return the pRFs of each participant in turn."""
    people = []
    for participant in participants:
        files = [part.source for part in participant.parts]
        people.append(replace(files[0], identity=shared_identity(files)))
    # A dict holds either each subject's pRFs or the columns of one table.
    if isinstance(option, Mapping) and all(map(_is_column, option.values())):
        option = [option]
    sources = []
    for source in map_sources(option, people, "pRFs", complete=False):
        prfs = load(source.value)
        with about(source.name):
            stated = identity_of_rows({"subject": prfs.subjects})
        sources.append(source.stating(stated, prfs))
    partners = join(people, sources, "--prfs", binding=["subject"], shared=False)
    return [source.value for source in partners if source]


def _is_column(value: Any) -> bool:
    """Whether a dict's value is a column of a table, rather than one subject's files or matrix."""
    if np.ndim(value) > 1:
        return False
    if isinstance(value, list | tuple):
        return not any(isinstance(x, str | Path) and is_scan(Path(x)) for x in value)
    return hasattr(value, "shape")


def _response_sources(option: Any) -> list[Source]:
    """List the inputs of --responses, each with the identity that its name or content states.

    Both hemispheres of a scan make one source, and so do a person's files of one volume each.
    """
    files = find_sources(option, "subject", open_folders=True)
    require_distinct_files(files, "--responses")

    scans = {x.path: _name_and_length(x.path) for x in files if x.path and is_scan(x.path)}

    def described(source: Source) -> Source:
        if source.path not in scans:
            with about(source.name):
                stated, value = stated_identity(source.value)
            return source.stating(stated, value)
        # A scan goes by its name less the hemisphere. A file of one volume is named for its image,
        # and goes by its folder.
        name, n_volumes = scans[source.path]
        folder = source.path.parent
        folder = folder.parent if is_hemisphere(folder.name) else folder
        path = folder / name if n_volumes > 1 else folder
        if source.is_keyed:
            return replace(source, path=path, value=source.path)
        identity = identity_of_path(folder / name, bids_only=n_volumes == 1)
        return replace(source, path=path, identity=identity)

    def key(source: Source) -> Hashable:
        if source.is_keyed:
            return source.name, source.path
        return source.owner()[0] if scans[source.value][1] == 1 else source.path

    sources = [*map(described, files)]
    images = bundled([x for x, file in zip(sources, files, strict=True) if file.path in scans], key)
    others = [x for x, file in zip(sources, files, strict=True) if file.path not in scans]
    _refuse_anonymous_patterns(images)
    return sorted([*images, *others], key=lambda source: source.argument)


def _name_and_length(path: Path) -> tuple[str, int]:
    [scan] = open_scans([path])
    return scan.name, scan.n_volumes


def _refuse_anonymous_patterns(sources: Sequence[Source]) -> None:
    """Refuse scans of one pattern or folder that could be one person's runs or several people."""
    if names := _several_owners(_unstated(sources), lambda source: source.argument):
        raise InputError(
            f"{listing(names, 3)} could be subjects, or the runs of one. Name them "
            "as in sub-01 or run-1, or give --responses once for each subject."
        )


def _require_whole_people(sources: Sequence[Source]) -> None:
    """Refuse sources that would count as subjects, though they may be parts of one, or regions."""
    unstated = _unstated(sources)
    refuse_group_files(sources)
    require_people([source.owner()[0] for source in unstated], "")
    variables = [x for x in unstated if x.part and not code_in(x.part)]
    if names := _several_owners(variables, lambda source: source.path):
        raise InputError(
            f"{listing(names, 4)} could be subjects, or regions of one. Give one "
            "region at a time, or name the variables for their subjects, as in sub01."
        )


def _unstated(sources: Sequence[Source]) -> list[Source]:
    """The sources whose subject is stated neither by themselves nor by a dict's key."""
    return [x for x in sources if not x.identity.subject and not x.is_keyed]


def _several_owners(sources: Sequence[Source], key: Callable[[Source], Hashable]) -> list[str]:
    """Find the first group of sources with one `key` that would count as several subjects.

    The result names one source for each of those subjects. It is empty if there is no such group.
    """
    for group in grouped((key(x), x) for x in sources).values():
        if len(owners := {x.owner()[0]: x.name for x in group}) > 1:
            return [*owners.values()]
    return []


def _require_distinct_visits(sources: Sequence[Source]) -> None:
    """Refuse two sources of one person that are not named for different sessions or runs."""
    visits = grouped(((x.identity.key("session"), x.identity.key("run")), x.name) for x in sources)
    if len(twins := max(visits.values(), key=len)) > 1:
        raise InputError(
            f"{listing(twins, 4)} are all of {sources[0].owner()[1]}, and are not named for "
            "different sessions or runs. Give one of them, or name them as in ses-1 or run-1."
        )


def _condition_sources(option: Any) -> list[Source]:
    """Read each table of --conditions. A plain list of images counts as one table."""
    values = as_list(option)
    if len(values) > 2 and all(np.isscalar(x) and not _is_file(x) for x in values):
        option = [np.array(values)]
    if isinstance(option, Mapping):
        option = {
            key: [np.array(x)] if len(as_list(x)) > 2 and not _is_file(x[0]) else x
            for key, x in option.items()
        }
    sources = []
    for source in find_sources(option, "conditions"):
        table = load_conditions(source.value)
        with about(source.name):
            stated = identity_of_rows(table.descriptors)
        sources.append(source.stating(stated, table))
    return sources


def _is_file(value: Any) -> bool:
    """Whether a value names a file of conditions, rather than an image."""
    if not isinstance(value, str | Path):
        return False
    return any(is_table_file(path) or is_array_file(path) for path, _ in name_splits(value))
