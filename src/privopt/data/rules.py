"""What becomes of each row, and what it weighs. The sensitivity is proved in data/source.py."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Bytes, Flags, Floats, Ints, kernel
from privopt.data.domains import Domain, Fate
from privopt.privacy.meter import UNIT


def clean(
    domain: Domain, values: NDArray[Any], has_text: Flags | None, nobodys: Flags | None
) -> tuple[Floats, Bytes]:
    """The (d, n) unit coordinates of (n, d) values, and each row's Fate."""
    rows = values.view()
    rows.flags.writeable = False  # One array type, so one compilation.
    columns, fates = domain.clean(rows)
    for flags, fate in ((nobodys, Fate.NO_PERSON), (has_text, Fate.TEXT)):
        if flags is not None and flags.any():
            fates[flags] = fate
    return columns, fates


def usable(fates: Bytes) -> Flags:
    return fates <= Fate.CLIPPED.value


@kernel
def whole_weights(fates: Bytes) -> Ints:
    """The weights of rows that are each a different person."""
    weights = np.empty(len(fates), np.int64)
    for row in range(len(fates)):
        weights[row] = UNIT if fates[row] <= Fate.CLIPPED.value else 0
    return weights


def whole_tally(fates: Bytes) -> Ints:
    """The weight by Fate of rows that are each a different person."""
    counts = np.zeros(len(Fate), np.int64)
    for fate in range(fates.max(initial=0) + 1):
        counts[fate] = np.count_nonzero(fates == fate)
    return counts * UNIT


class Headcount:
    """Each person's number of rows. Add every row of theirs before asking what any weighs.

    People are numbered from 0. A row with no person, -1, weighs nothing even in the tally: there
    is no limit to how many of those one person has.
    """

    def __init__(self) -> None:
        # All rows, and then the usable ones.
        self._counts = np.zeros((0, 2), np.int64)

    def add(self, people: Ints, fates: Bytes) -> None:
        if (newcomers := int(people.max(initial=-1)) + 1 - len(self._counts)) > 0:
            self._counts = np.concatenate([self._counts, np.zeros((newcomers, 2), np.int64)])
        _count(people, fates, self._counts)

    def weights(self, people: Ints, fates: Bytes) -> Ints:
        """UNIT // t for each of a person's t usable rows, and 0 for every other row."""
        return _split_evenly(people, fates, self._counts)

    def tally(self, people: Ints, fates: Bytes) -> Ints:
        """Weight by Fate, with each person's UNIT split over all their rows, usable or not."""
        return _tally(people, fates, self._counts, len(Fate))


@kernel
def _count(people: Ints, fates: Bytes, counts: Ints) -> None:
    for row in range(len(people)):
        if people[row] >= 0:
            counts[people[row], 0] += 1
            counts[people[row], 1] += fates[row] <= Fate.CLIPPED.value


@kernel
def _split_evenly(people: Ints, fates: Bytes, counts: Ints) -> Ints:
    weights = np.zeros(len(people), np.int64)
    for row in range(len(people)):
        if fates[row] <= Fate.CLIPPED.value:
            weights[row] = UNIT // counts[people[row], 1]
    return weights


@kernel
def _tally(people: Ints, fates: Bytes, counts: Ints, size: int) -> Ints:
    totals = np.zeros(size, np.int64)
    for row in range(len(people)):
        if people[row] >= 0:
            totals[fates[row]] += UNIT // counts[people[row], 0]
    return totals
