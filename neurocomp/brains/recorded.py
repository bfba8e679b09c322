"""Each subject's single trials, from a data set or from a lab's files, as encoding takes them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from neurocomp.brains.subjects import located
from neurocomp.brains.trials import single_trials
from neurocomp.errors import InputError, listing
from neurocomp.formats.arrays.reading import matches, name_splits
from neurocomp.formats.responses.conditions import load_image_list
from neurocomp.formats.responses.participants import Participant
from neurocomp.labelled.alignment import is_counting, label_key
from neurocomp.labelled.grids import Voxels
from neurocomp.labelled.images import SUFFIXES, Images, counting_labels, in_folder
from neurocomp.labelled.patterns import patterns_of
from neurocomp.labelled.prfs import PRFs
from neurocomp.labelled.sources import as_list
from neurocomp.labelled.studies import Subject

_HEADING = re.compile(r"(?i)|\D*(test|held|name|list|set)\D*")


@dataclass(frozen=True, eq=False)
class Recorded:
    """One subject's trials. `values` may be large, so its voxels are chosen without a copy."""

    name: str
    values: np.ndarray  # (trials, all voxels)
    shown: np.ndarray  # (trials,): the place of each one's image
    visits: np.ndarray  # (2, trials): the labels of each one's run and session, or empty text
    # All that follows is of the voxels that are used.
    columns: np.ndarray  # in `values`
    labels: tuple[str, ...]
    rois: tuple[str, ...]
    prfs: np.ndarray | None = None  # (4, voxels)
    place: Voxels | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_subject(cls, subject: Subject) -> Recorded:
        """The trials of a built-in data set."""
        n = subject.responses.shape[1]
        trials = subject.responses, subject.shown, np.full((2, len(subject.shown)), "")
        return cls(
            subject.name, *trials, np.arange(n), counting_labels(n), subject.rois, subject.prfs
        )

    @classmethod
    def of_person(cls, person: Participant, labels: tuple[str, ...], prfs: PRFs | None) -> Recorded:
        """A user's trials, to some or all of the images with these `labels`."""
        voxels = located(person, Images(labels, ()), prfs, may_lack=True)
        trials, shown = single_trials(voxels.patterns)
        names = voxels.patterns.responses.voxels or counting_labels(trials.values.shape[1])
        return cls(
            person.name,
            trials.values,
            shown,
            np.array(
                [x or ("",) * len(shown) for x in (trials.runs, trials.descriptors.get("session"))]
            ),
            voxels.columns,
            voxels.place.labels() if voxels.place else tuple(names[k] for k in voxels.columns),
            voxels.rois,
            voxels.prfs,
            voxels.place,
            voxels.notes,
        )

    def at(self, voxels: np.ndarray) -> Recorded:
        """Use only the voxels at these places among those that are used now."""
        return replace(
            self,
            columns=self.columns[voxels],
            labels=tuple(self.labels[k] for k in voxels),
            rois=tuple(self.rois[k] for k in voxels),
            prfs=None if self.prfs is None else self.prfs[:, voxels],
            place=self.place and self.place[voxels],
        )

    def without_lost_trials(self) -> Recorded:
        """Leave out the trials in which none of the voxels has a value."""
        has_value = np.array([np.isfinite(row[self.columns]).any() for row in self.values])
        if has_value.all():
            return self
        if not has_value.any():
            raise InputError("All of its responses are missing.")
        values, shown = self.values[has_value], self.shown[has_value]
        return replace(self, values=values, shown=shown, visits=self.visits[:, has_value])


def labels_of_rows(
    person: Participant, files: Mapping[str, tuple[str, ...] | None], n_images: int
) -> tuple[str, ...] | None:
    """Name the rows of models' files by a person's responses, where there are no pictures.

    `files` holds each file's own labels, if it has any. The result is None if those will do. An
    order that could be either of two is an error.
    """
    mask, numbers = person.mask(), counting_labels(n_images)
    named = [x for x in files.values() if x and not is_counting(x)]
    labels = named[0] if named else next(filter(None, files.values()), numbers)
    responses = person.responses(Images(labels, ()), mask.place if mask else None, "the mask")
    orders = {tuple(map(label_key, x)) for x in named}
    if not (responses.images and responses.oriented):
        if len(orders) > 1:
            raise InputError(
                "The models' files order the images differently, and the responses have no labels "
                "to say which order they follow. Give --conditions."
            )
        return None
    own = patterns_of(responses, None).labels or ()
    keys = tuple(map(label_key, own))
    if named:
        if len(named) < len(files) and len(keys) == n_images and keys not in orders:
            raise InputError(
                "The responses and a model's file order the images differently, and another file "
                "has no labels to say which order it follows. Label that one too."
            )
        return None
    if len(own) == n_images:
        return own
    for counted in (numbers, ("0", *numbers[:-1])):  # Only an end shows where the count starts.
        is_stated = counted in files.values() or {"0", numbers[-1]} & {*keys}
        if is_stated and {*keys} <= {*counted}:
            return counted
    raise InputError(
        f"The responses are to {len(own)} images, and it is not clear which of the {n_images} rows "
        "of features those are. Name the rows, or give --images."
    )


def named_images(option: Any, labels: Sequence[str]) -> np.ndarray:
    """Mark (images,) those that names, patterns such as `test*`, lists or folders stand for.

    True or False for each image does so too.
    """
    items = option.tolist() if isinstance(option, np.ndarray) else option
    if (values := as_list(items)) and all(isinstance(x, bool | np.bool_) for x in values):
        if len(values) != len(labels):
            raise InputError(
                f"test_images marks {len(values)} images, and there are {len(labels)}."
            )
        return np.array(values)
    keys = [*map(label_key, labels)]
    places = {key: k for k, key in enumerate(keys)}
    is_named, unknown = np.zeros(len(keys), bool), []
    for name in (name for source in values for name in _names_in(source, places)):
        if (key := label_key(name)) in places:
            is_named[places[key]] = True
        elif any(fits := [fnmatchcase(x, key) for x in keys]):
            is_named |= fits
        else:
            unknown.append(name)
    if unknown:
        raise InputError(
            f"--test-images has {listing(unknown, 5)}, which is no file, and matches none of the "
            f"images {listing(labels, 3)}."
        )
    return is_named


def _names_in(source: Any, known: dict[str, int]) -> Iterator[str]:
    """The names that one value gives. A label of the images wins over a path."""
    is_path = isinstance(source, str | Path) and label_key(str(source)) not in known
    if is_path and (folder := Path(source).expanduser()).is_dir():
        yield from (path.stem for path in in_folder(folder))
    elif is_path and len(Path(source).parts) > 1 and not _is_list(source):
        yield from [path.stem for path in matches(source)] or _no_file(source)
    elif (is_path and _is_list(source)) or np.ndim(source) or isinstance(source, range):
        names, first_line = load_image_list(source)
        yield from names
        # The first line of a bare list may be an image, or a heading.
        if label_key(first_line) in known or not _HEADING.fullmatch(first_line):
            yield first_line
    else:
        yield str(source)


def _no_file(pattern: object) -> NoReturn:
    raise InputError(f"--test-images has {pattern}, which matches no file.")


def _is_list(source: str | Path) -> bool:
    return any(x.is_file() and x.suffix.lower() not in SUFFIXES for x, _ in name_splits(source))
