"""Where people looked: from a table with a row a fixation, or from OSIE's MAT file."""

import os
from typing import Any

import numpy as np

from neurocomp.errors import InputError, about, listing
from neurocomp.formats.arrays.reading import is_table_file, read_variables, split_name
from neurocomp.formats.tables.columns import read_columns
from neurocomp.formats.tables.reading import is_frame
from neurocomp.grouping import grouped
from neurocomp.labelled.alignment import label_key, label_keys, positions
from neurocomp.labelled.images import Images

_SPELLINGS = {"image": ("img", "stimulus", "filename"), "x": ("fixx",), "y": ("fixy",)}
_MOST_OUTSIDE = 0.1  # the largest share of fixations that may lie outside their image


def load_fixations(source: Any, images: Images) -> tuple[list[np.ndarray], list[str]]:
    """Read the fixations on each image from a file or a DataFrame, with notes for the user.

    The source gives x and y in pixels from the image's top left corner. The result has an array
    (fixations, 2) for each image, with x and y as fractions of its width and height. Fixations that
    are missing or lie off their image are left out.
    """
    if is_frame(source):
        return _on_images(_from_table(source), images)
    if not isinstance(source, str | os.PathLike):
        raise InputError("Fixations are a file or a DataFrame with the columns image, x and y.")
    with about(path := split_name(source)[0]):
        points = _from_table(source) if is_table_file(path) else _from_osie(read_variables(path))
        return _on_images(points, images)


def _from_table(source: Any) -> dict[str, np.ndarray]:
    """Read a table's fixations, (fixations, 2) in pixels, by the key of their image's label."""
    columns = read_columns(source, _SPELLINGS, tuple(_SPELLINGS))
    columns.require_unit(["x", "y"], "pixels")
    points, labels = columns.numbers(["x", "y"]).T, columns.text("image")
    if "" in labels:
        raise InputError(f"{labels.count('')} fixations name no image. Fill in every row.")
    rows = grouped((label_key(label), row) for row, label in enumerate(labels))
    return {key: points[its_rows] for key, its_rows in rows.items()}


def _from_osie(variables: dict[str, Any]) -> dict[str, np.ndarray]:
    """Read OSIE's `fixations{i}.subjects{j}.fix_x` and `fix_y`, as `_from_table` reads a table.

    OSIE puts the first pixel's centre at 1, and we put it at 0.5.
    """
    try:
        return {
            label_key(image["img"]): -0.5
            + np.vstack([np.column_stack([x["fix_x"], x["fix_y"]]) for x in image["subjects"]])
            for image in variables["fixations"]
        }
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(
            "It is not laid out as OSIE's fixations.mat. Give a table of image, x and y."
        ) from error


def _on_images(
    by_image: dict[str, np.ndarray], images: Images
) -> tuple[list[np.ndarray], list[str]]:
    """Order fixations as the images are, scale them to fractions, and check that they fit."""
    keys = label_keys(images.labels, "the folder")
    positions(list(by_image), "the fixation table", keys, "the images")
    fractions = [by_image[key] / size for key, size in zip(keys, images.sizes, strict=True)]
    inside = [points[((points >= 0) & (points <= 1)).all(axis=1)] for points in fractions]
    n_given = sum(np.isfinite(points).all(axis=1).sum() for points in fractions)
    n_inside = sum(map(len, inside))
    advice = "x and y must be pixels of the image, from its top left corner."
    if n_given - n_inside > _MOST_OUTSIDE * n_given:
        raise InputError(f"{n_given - n_inside} of {n_given} fixations miss their image. {advice}")
    if bare := [label for label, x in zip(images.labels, inside, strict=True) if not len(x)]:
        raise InputError(f"No fixation lies on {listing(bare)}.")
    if np.concatenate(inside).max() < 0.1:
        raise InputError(f"All fixations lie in one corner, as fractions or degrees do. {advice}")
    n_left_out = sum(map(len, fractions)) - n_inside
    notes = []
    if n_left_out:
        notes.append(f"{n_left_out} fixations are missing or off their image.")
    if n_others := len(by_image) - len(keys):
        notes.append(f"Fixations on {n_others} other images were not used.")
    return inside, notes
