"""What each set would gain, as sets are picked. Both ways of finding it give the same integers."""

from functools import partial
from typing import Protocol

import numpy as np

from privopt.cover.matrix import Matrix
from privopt.cover.members import Members
from privopt.numerics.arrays import Ints
from privopt.privacy.primitives.sample import Sample

# A pass also counts the overlaps among this many of the best sets: 2 MB.
WATCHED = 512


class Gains(Protocol):
    """Private."""

    def of(self, sets: Ints, weights: Ints) -> Ints:
        """For each set, the sum of weights[times covered] over its sampled members.

        The last weight, for people who are covered `depth` times or more, must be 0.
        """

    def pick(self, chosen: int) -> None: ...


def track(members: Members, sample: Sample | None, depth: int) -> Gains:
    if isinstance(members.data, Matrix):
        return _InMemory(members.data, sample, depth)
    return _ByPasses(members, sample, depth)


class _InMemory:
    def __init__(self, matrix: Matrix, sample: Sample | None, depth: int) -> None:
        self._matrix, self._depth = matrix, depth
        self._times = matrix.times_covered(np.empty(0, np.int64), depth, sample)

    def of(self, sets: Ints, weights: Ints) -> Ints:
        return self._matrix.gains(sets, self._times, weights)

    def pick(self, chosen: int) -> None:
        self._matrix.cover(self._times, np.array([chosen]), self._depth)


class _ByPasses:
    """Keeps the last pass's tally, and makes another only when a gain cannot be told from it.

    Where a person needs covering once, a set's gain falls by its overlap with each later pick, as
    long as those picks do not overlap one another. Greedy favours picks that do not.
    """

    def __init__(self, members: Members, sample: Sample | None, depth: int) -> None:
        self._members, self._sample, self._depth = members, sample, depth
        self._picks: list[int] = []
        self._recent: list[int] = []  # The picks since the last pass that changed anything.
        self._tally = np.zeros((members.n_sets, depth + 1), np.int64)
        self._make_pass()

    def of(self, sets: Ints, weights: Ints) -> Ints:
        if not self._recent:
            return self._tally[sets] @ weights
        if (lost := self._lost(sets)) is not None:
            return (self._tally[sets, 0] - lost) * weights[0]
        self._make_pass()
        return self._tally[sets] @ weights

    def pick(self, chosen: int) -> None:
        self._picks.append(chosen)
        if self._tally[chosen, :-1].any():
            self._recent.append(chosen)

    def _lost(self, sets: Ints) -> Ints | None:
        """How many people the recent picks took from each set, if the overlaps settle it."""
        gaining = self._tally[sets, :-1].any(axis=1)
        asked, recent = self._places[sets[gaining]], self._places[self._recent]
        if (asked < 0).any() or (recent < 0).any():
            return None
        shared = self._overlaps[np.ix_(asked, recent)]
        clashes = np.triu(self._overlaps[np.ix_(recent, recent)], 1) > 0
        if (((shared > 0) @ clashes) & (shared > 0)).any():
            return None
        lost = np.zeros(len(sets), np.int64)
        lost[gaining] = shared.sum(axis=1)
        return lost

    def _make_pass(self) -> None:
        count = min(WATCHED, self._members.n_sets) if self._depth == 1 else 0
        watched = np.argsort(-self._tally[:, 0], kind="stable")[:count]
        picks, size = np.array(self._picks, np.int64), self._tally.size
        totals = self._members.total(
            partial(_survey, picks, self._depth, self._sample, watched), (size + count**2,)
        )
        self._tally = totals[:size].reshape(self._tally.shape)
        self._overlaps = totals[size:].reshape(count, count)
        self._places = np.full(len(self._tally), -1)
        self._places[watched] = np.arange(count)
        self._recent = []


def _survey(picks: Ints, depth: int, sample: Sample | None, watched: Ints, matrix: Matrix) -> Ints:
    times = matrix.times_covered(picks, depth, sample)
    parts = (matrix.tally(times, depth), matrix.overlaps(watched, times))
    return np.concatenate([part.ravel() for part in parts])
