"""One round's reports, added up as they arrive."""

import numpy as np

from privopt.arrays import Floats, Ints, kernel
from privopt.cluster.local.messages import Question, Reports


class Tally:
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
    prime = totals.shape[1]
    for report in range(len(groups)):
        reports[groups[report]] += 1
        mentions, item, step = totals[groups[report]], starts[report], steps[report]
        for _ in range(width):
            mentions[np.uint32(item)] += 1
            item += step - prime
            item += prime & (item >> 63)
