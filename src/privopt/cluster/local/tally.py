"""One round's reports, added up as they arrive."""

import numpy as np

from privopt.cluster.local.messages import Question, Reports
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel

TILE = 512


class ReportCounts:
    """For each group: how many reports came, and how many of them name each item."""

    def __init__(self, question: Question) -> None:
        self.randomiser = question.randomiser
        self.reports = np.zeros(question.query.groups, np.int64)
        self._mentions = np.zeros((question.query.groups, self.randomiser.prime), np.int64)

    def add(self, reports: Reports) -> None:
        """The reports must be in range."""
        _add(*reports, self.randomiser.width, self.reports, self._mentions)

    def counts(self) -> Floats:
        """(groups, items + 1) unbiased counts. The last is of people with no usable row."""
        mentions = self._mentions[:, : self.randomiser.items]
        return self.randomiser.counts(mentions, self.reports[:, None])

    def shares(self, people: int) -> tuple[Floats, Floats]:
        """Each item's share of all the people, and its standard deviation.

        That adds the luck of who was asked to the randomiser's noise.
        """
        heard = self.reports.sum()
        shares = self.counts().sum(axis=0) / heard
        likely = np.clip(shares, 1 / (heard + 1), heard / (heard + 1))
        own, other = self.randomiser.variances
        sampling = likely * (1 - likely) * (1 - heard / people)
        return shares, np.sqrt((own * likely + other * (1 - likely) + sampling) / heard)


@kernel
def _add(groups: Ints, starts: Ints, steps: Ints, width: int, reports: Ints, totals: Ints) -> None:
    prime, flat = totals.shape[1], totals.reshape(-1)
    for report in range(len(groups)):
        reports[groups[report]] += 1
    # A tile of progressions advances together, so that no addition waits for the one before.
    for first in range(0, len(groups), TILE):
        items = starts[first : first + TILE].copy()
        strides, owners = steps[first : first + TILE], groups[first : first + TILE]
        for _ in range(width):
            for at in range(len(items)):
                flat[np.uint64(owners[at] * prime + items[at])] += 1
            for at in range(len(items)):
                item = items[at] + strides[at]
                items[at] = item - prime if item >= prime else item
