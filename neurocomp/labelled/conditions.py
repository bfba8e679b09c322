"""The image, and the run, of each row of a set of responses."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Conditions:
    """The image and run of each row (or volume) of a set of responses, in the rows' order."""

    images: tuple[str, ...]  # The empty string marks a row that shows no image.
    runs: tuple[str, ...] | None = None
    descriptors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Responses`
    # The positions of the table's empty rows. The fields above leave those rows out.
    empty_rows: tuple[int, ...] = ()
    # The first line of a table of one column, if it could be either a heading or the first image.
    first_line: str = ""

    def fitted_to(self, n_rows: int) -> Conditions:
        """Settle what the table left ambiguous, so that it describes `n_rows` responses if it can.

        An empty row may stand for a response to no image, or may only space the table. Empty rows
        are put back if the count then fits, with or without those at the table's end. Likewise
        `first_line` is put back as the first image if exactly one row is lacking.
        """
        if self.first_line and n_rows == len(self.images) + 1 and not self.empty_rows:
            return Conditions((self.first_line, *self.images))
        n_lines = len(self.images) + len(self.empty_rows)
        filled = np.setdiff1d(np.arange(n_lines), self.empty_rows)
        if not self.empty_rows or n_rows not in (n_lines, filled[-1] + 1):
            return self

        def padded(labels: tuple[str, ...]) -> tuple[str, ...]:
            column = np.full(n_rows, "", dtype=object)
            column[filled] = labels
            return tuple(column)

        descriptors = {name: padded(labels) for name, labels in self.descriptors.items()}
        return Conditions(padded(self.images), self.runs and padded(self.runs), descriptors)
