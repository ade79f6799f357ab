"""All that reads who belongs to which set.

Neighbours differ by one person with all their sets. The people are held in memory, or reached
through passes that return the same integers.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from privopt.data.formats.matrices import listed_matrix
from privopt.data.inputs import Owners, kind_of
from privopt.data.schema import Schema
from privopt.data.sources.incidence import MAX_DEPTH as MAX_DEPTH
from privopt.data.sources.incidence import Incidence, Indices
from privopt.data.sources.people import People, PeopleSource, open_people
from privopt.data.sources.running_tally import RunningTally
from privopt.errors import InputError
from privopt.measure.probe import run_probe
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.multiplicative_weights import capped
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.greedy import subsampled_greedy
from privopt.privacy.primitives.sample import Sample
from privopt.privacy.primitives.sparse_vector import above_threshold
from privopt.privacy.unsealing import unsealed

MAX_MATRIX_ROWS = 2**31 - 1
NEXT_STAGE = -1
# Keeps scores within the sampler's range.
MAX_PRICE = 2**60
NO_BAR = -2 * MAX_PRICE
# Sets whose gains may be out of date get about e^-MARGIN of the proposals.
MARGIN = 2
FIRST_BATCH = 4
# A running tally is slow to make, so it waits until the non-zeros have been counted this often.
# A hundred picks among thousands of sets count them about twice.
RECOUNTS = 4
# A pass also counts the overlaps among this many of the best sets: 2 MB.
WATCHED = 512
# Dense scores are at most the total weight, so with this limit their floating-point error is far
# less than SLACK.
MAX_TOTAL = 2**30
SLACK = UNIT // 256


def classified(data: Any, owners: Owners, n_sets: int | None) -> tuple[Any, int | None]:
    """A people-by-sets array and its public width, or a table and None."""
    if owners.identified:
        if owners.column is None or scipy.sparse.issparse(data):
            raise InputError(
                "person is the name of a table's column. In a matrix each row is a different "
                "person, so merge each person's rows and leave person out."
            )
        return data, None
    if kind_of(data) == "rows":
        data = listed_matrix(data, n_sets, "person", "set")
    is_array = isinstance(data, np.ndarray) or scipy.sparse.issparse(data)
    if not is_array or data.ndim != 2 or data.dtype.kind not in "biuf":
        raise InputError(
            "Give a sparse or dense array of numbers, with a row for each person and a column for "
            "each set. For a file or data frame with a row for each person and set, set person and "
            "column to those columns' names, and sets to the public list of sets."
        )
    if data.shape[0] > MAX_MATRIX_ROWS:
        raise InputError("A matrix must have fewer than 2³¹ rows. Give a table of people and sets.")
    return data, data.shape[1]


def own_places(people_by_sets: Any, order: Ints, n_sets: int) -> Indices:
    """NOT private: where each row's first set stands in `order`, or len(order) for none."""
    if kind_of(people_by_sets) in ("file", "frame"):
        raise InputError(
            "assign takes no table. Give an array with a row for each person, and a column for "
            "each set in the order of the public list."
        )
    entries, width = classified(people_by_sets, Owners(None), n_sets)
    if width != n_sets:
        raise InputError(f"people_by_sets must have {n_sets} columns, one for each set.")
    return Incidence.of(entries).first_places(order)


@contextmanager
def open_members(
    data: Any, n_sets: int, schema: Schema | None, owners: Owners, meter: Meter
) -> Iterator["Members"]:
    """With a schema, `data` is a table, which is probed."""
    if schema is None:
        yield Members(n_sets, Incidence.of(data), meter)
        return
    with closing(open_people(data, schema, None, owners)) as source:
        findings, whole = run_probe(source, meter).findings, source.whole
        yield Members(n_sets, source if whole is None else _of(whole, n_sets), meter, findings)


@dataclass(frozen=True)
class Stage:
    """Scores here are in units of the noise: one more makes an option e times as likely.

    price: what a set pays for each unit of its cost.
    bar: the score for moving on, or None to stay until the run ends.
    care: from 0 to 1, how much a person counts by the number of times that they are covered.
    whole: whether a set is picked `depth` times at once. People then count for all that they lack.
    """

    price: float = 0
    bar: float | None = None
    care: tuple[float, ...] = (1,)
    whole: bool = False


class Members:
    """The people, as a covering method sees them: sealed counts, and private choices of sets."""

    def __init__(
        self,
        n_sets: int,
        data: Incidence | PeopleSource,
        meter: Meter,
        findings: tuple[str, ...] = (),
    ) -> None:
        self.n_sets, self.meter, self.findings = n_sets, meter, findings
        self._data = data

    def by_times_covered(self, picks: Ints, depth: int) -> Exact:
        """How many people are covered 0, 1, ... `depth` or more times. Each counts in one cell."""
        people = self._total(partial(_by_times_covered, picks, depth), (depth + 1,))
        return Exact.proved(people * UNIT, l1=UNIT)

    def margins(self, order: Ints, fraction: float) -> Exact:
        """For each prefix of an ordering, the people that it covers, less a fraction f of them all.

        One person moves a margin by 1 - f if it covers them and by -f if not, so all their changes
        lie in a range of width 1 around 0. That is all that the primitives ask of monotone scores.
        """
        require(0 <= fraction <= 1, "a fraction from 0 to 1")
        people = self._total(partial(_by_first_place, order), (len(order) + 1,))
        margins = np.cumsum(people[:-1]) * UNIT - people.sum() * math.ceil(fraction * UNIT)
        return Exact.proved(margins, linf=UNIT, monotone=True)

    def dense_picks(self, rounds: int, depth: int, total: float, share: float) -> Ints:
        """Select sets by weight, where a person covered t times has min(1, c·e^-t) of the total.

        A newcomer takes a weight of at most 1 and the others lose at most as much, so each score
        moves by at most one person either way. People are counted exactly by times covered, and
        only then weighted and rounded: rounding each person's weight would add an error that grows
        with their number.

        share: what each round spends.
        """
        picks, running = np.empty(rounds, np.int64), None
        if isinstance(self._data, Incidence):
            running = RunningTally(self._data, self._data.times_covered(picks[:0], depth), depth)
        for turn in range(rounds):
            if running is None:
                count = partial(_tally, picks[:turn], depth)
                tally = self._total(count, (self.n_sets + 1, depth + 1))
            else:
                tally = running.counts
            weights = tally[:-1] @ capped(-np.arange(depth + 1.0), min(total, MAX_TOTAL), tally[-1])
            scores = Exact.proved((weights * UNIT).astype(np.int64), linf=UNIT + SLACK)
            picks[turn] = self.meter.select("choosing sets", scores, share=share)
            if running is not None:
                running.pick(int(picks[turn]))
        return picks

    def greedy_by_selections(self, k: int, share: float) -> Ints:
        """Greedy on everybody. A person adds one to some gains and nothing to the rest."""
        gains, weights = self._gains(None, 1), np.array([UNIT, 0])
        left, chosen = np.arange(self.n_sets), np.empty(k, np.int64)
        for turn in range(k):
            scores = Exact.proved(gains.of(left, weights), linf=UNIT, monotone=True)
            at = self.meter.select("choosing sets", scores, share=share / k)
            chosen[turn], left = left[at], np.delete(left, at)
            gains.pick(int(chosen[turn]))
        return chosen

    def greedy(
        self,
        stages: list[Stage],
        share: float,
        costs: Floats | None = None,
        most: int | None = None,
    ) -> Ints:
        """Up to `most` sets in the order picked. The depth is the length of each stage's care."""
        prices = np.ones(self.n_sets) if costs is None else costs

        def start(sample: Sample, scale: int) -> _LazyGreedy:
            return _LazyGreedy(
                self._gains(sample, len(stages[0].care)), scale, stages, prices, most
            )

        taken = subsampled_greedy(self.meter, "choosing sets", start, share=share)
        moved = taken == NEXT_STAGE
        repeats = np.array([len(stage.care) if stage.whole else 1 for stage in stages])
        return taken[~moved].repeat(repeats[np.cumsum(moved)[~moved]])

    def _gains(self, sample: Sample | None, depth: int) -> "_InMemory | _ByPasses":
        if isinstance(self._data, Incidence):
            return _InMemory(self._data, sample, depth)
        return _ByPasses(self._total, self.n_sets, sample, depth)

    def _total(self, count: Callable[[Incidence], Ints], shape: tuple[int, ...]) -> Ints:
        """`count` may be sent to other machines, so it must pickle."""
        if isinstance(self._data, Incidence):
            return count(self._data)
        return self._data.total(_Pass(count, shape, self.n_sets))


def first_above(meter: Meter, what: str, scores: Exact, bar: int, share: float) -> int | None:
    """The sparse vector technique, against a public bar."""
    margins, bound = unsealed(scores) - bar, scores.linf
    return above_threshold(
        meter, what, margins, sensitivity=bound, share=share, monotone=scores.monotone
    )


class _LazyGreedy:
    """A run through stages that are fixed beforehand. In each, a set scores the weight of its
    sampled members less a public price, and competes with the option of moving on.

    This keeps the promises of privacy/primitives/greedy.py. The offer depends only on what was
    taken. A person adds weights[times covered] ≥ 0 to their own sets and nothing else. And that
    weight is at most UNIT / depth for each time that taking the set covers them, up to `depth`
    times in all.

    Gains only fall within a stage, so old ones serve as bounds until they come near the top.
    """

    def __init__(
        self,
        gains: "_InMemory | _ByPasses",
        scale: int,
        stages: list[Stage],
        costs: Floats,
        most: int | None,
    ) -> None:
        self._gains, self._depth, n_sets = gains, len(stages[0].care), len(costs)
        self._scale, self._stages, self._costs = scale, iter(stages), costs
        self._window = math.ceil(scale * (math.log(n_sets) + MARGIN))
        self._left = self._depth * n_sets if most is None else most
        self._uses = np.zeros(n_sets, np.int64)
        # These four have an entry for each set that is still on offer.
        self._sets = np.arange(n_sets)
        self._bounds, self._prices = np.zeros((2, n_sets), np.int64)
        self._stale = np.zeros(n_sets, np.bool_)
        self._weights = np.empty(0, np.int64)
        self._next_stage()

    def offer(self) -> Ints | None:
        if not self._left:
            return None
        batch, bar = FIRST_BATCH, NO_BAR if self._bar is None else self._bar
        while True:
            scores, near = _stale_near_top(
                self._bounds, self._prices, self._stale, bar, self._window
            )
            if not len(near):
                return scores[:-1] if self._bar is None else scores
            if len(near) > batch:
                near = near[np.argpartition(-scores[near], batch)[:batch]]
            self._refresh(near)
            batch *= 4

    def score(self, option: int) -> int:
        if option == len(self._sets):
            assert self._bar is not None
            return self._bar
        if self._stale[option]:
            self._refresh(np.array([option]))
        return int(self._bounds[option] - self._prices[option])

    def take(self, option: int) -> int:
        if option == len(self._sets):
            self._next_stage()
            return NEXT_STAGE
        chosen = int(self._sets[option])
        for _ in range(min(self._repeats, self._depth - self._uses[chosen])):
            self._gains.pick(chosen)
            self._left -= 1
            self._uses[chosen] += 1
        # At depth 1, a set that gains nobody changes no other gain.
        if self._bounds[option] or self._depth > 1:
            self._stale = self._bounds > 0
        if self._uses[chosen] == self._depth:
            self._sets, self._stale = _without(self._sets, option), _without(self._stale, option)
            self._bounds = _without(self._bounds, option)
            self._prices = _without(self._prices, option)
        return chosen

    def _refresh(self, options: Ints) -> None:
        self._bounds[options] = self._gains.of(self._sets[options], self._weights)
        self._stale[options] = False

    def _next_stage(self) -> None:
        if (stage := next(self._stages, None)) is None:
            self._left = 0
            return
        self._bar = None if stage.bar is None else round(stage.bar * self._scale)
        prices = stage.price * self._scale * self._costs[self._sets]
        self._prices = np.minimum(prices, MAX_PRICE).astype(np.int64)
        self._repeats = self._depth if stage.whole else 1
        # A bound must hold however often people come to be covered, so care never rises.
        care = np.minimum.accumulate(np.clip([*stage.care, 0], 0, 1))
        steps = np.minimum(self._repeats, np.arange(self._depth, -1, -1))
        weights = steps * (care * (UNIT // self._depth)).astype(np.int64)
        if not np.array_equal(weights, self._weights):
            self._weights = weights
            self._refresh(np.arange(len(self._sets)))


@kernel
def _stale_near_top(
    bounds: Ints, prices: Ints, stale: Flags, bar: int, window: int
) -> tuple[Ints, Ints]:
    """Bounds on the scores, then the bar; and the stale ones within `window` of the best known."""
    scores, best = np.empty(len(bounds) + 1, np.int64), bar
    scores[-1] = bar
    for at in range(len(bounds)):
        scores[at] = bounds[at] - prices[at]
        best = max(best, bar if stale[at] else scores[at])
    near, count = np.empty(len(bounds), np.int64), 0
    for at in range(len(bounds)):
        if stale[at] & (scores[at] >= best - window):
            near[count] = at
            count += 1
    return scores, near[:count]


def _without(entries: NDArray[Any], at: int) -> NDArray[Any]:
    """`np.delete`, in place."""
    entries[at:-1] = entries[at + 1 :]
    return entries[:-1]


class _InMemory:
    """What each set would gain, as sets are picked.

    A short run counts the members of the few sets that it asks about. A long one asks about most
    sets after every pick, so it changes to a running tally, which gives the same integers.
    """

    def __init__(self, matrix: Incidence, sample: Sample | None, depth: int) -> None:
        self._matrix, self._depth = matrix, depth
        self._times = matrix.times_covered(np.empty(0, np.int64), depth, sample)
        self._sizes, self._allowance = np.diff(matrix.starts), RECOUNTS * len(matrix.people)
        self._tally: RunningTally | None = None

    def of(self, sets: Ints, weights: Ints) -> Ints:
        """For each set, the sum of weights[times covered] over its sampled members.

        The last weight, for people who are covered `depth` times or more, must be 0.
        """
        if self._tally is None:
            self._allowance -= int(self._sizes[sets].sum())
            if self._allowance >= 0:
                return self._matrix.gains(sets, self._times, weights)
            self._tally = RunningTally(self._matrix, self._times, self._depth)
        return self._tally.counts.take(sets, axis=0) @ weights

    def pick(self, chosen: int) -> None:
        if self._tally is None:
            self._matrix.cover(self._times, np.array([chosen]), self._depth)
        else:
            self._tally.pick(chosen)


class _ByPasses:
    """The same from a pass's tally. It makes another only when a gain cannot be told from that.

    Where a person needs covering once, a set's gain falls by its overlap with each later pick, as
    long as those picks do not overlap one another. Greedy favours picks that do not.
    """

    def __init__(
        self, total: Callable[..., Ints], n_sets: int, sample: Sample | None, depth: int
    ) -> None:
        self._total, self._sample, self._depth = total, sample, depth
        self._picks: list[int] = []
        self._recent: list[int] = []  # The picks since the last pass that changed anything.
        self._tally = np.zeros((n_sets, depth + 1), np.int64)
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
        count = min(WATCHED, len(self._tally)) if self._depth == 1 else 0
        watched = np.argsort(-self._tally[:, 0], kind="stable")[:count]
        picks, size = np.array(self._picks, np.int64), self._tally.size
        counts = partial(_tally_and_overlaps, picks, self._depth, self._sample, watched)
        totals = self._total(counts, (size + count**2,))
        self._tally = totals[:size].reshape(self._tally.shape)
        self._overlaps = totals[size:].reshape(count, count)
        self._places = np.full(len(self._tally), -1)
        self._places[watched] = np.arange(count)
        self._recent = []


def _tally_and_overlaps(
    picks: Ints, depth: int, sample: Sample | None, watched: Ints, matrix: Incidence
) -> Ints:
    times = matrix.times_covered(picks, depth, sample)
    parts = (matrix.tally(times, depth)[:-1], matrix.overlaps(watched, times))
    return np.concatenate([part.ravel() for part in parts])


def _tally(picks: Ints, depth: int, matrix: Incidence) -> Ints:
    return matrix.tally(matrix.times_covered(picks, depth), depth)


def _by_times_covered(picks: Ints, depth: int, matrix: Incidence) -> Ints:
    return np.bincount(matrix.times_covered(picks, depth), minlength=depth + 1)


def _by_first_place(order: Ints, matrix: Incidence) -> Ints:
    """How many people each set in turn is the first to cover, and then how many none does."""
    return np.bincount(matrix.first_places(order), minlength=len(order) + 1)


def _of(chunk: People, n_sets: int) -> Incidence:
    return Incidence.of_pairs(chunk.people, chunk.columns[0], chunk.names, n_sets)


@dataclass(frozen=True, repr=False)
class _Pass:
    count: Callable[[Incidence], Ints]
    shape: tuple[int, ...]
    n_sets: int

    def add(self, chunk: People, totals: Ints) -> None:
        totals += self.count(_of(chunk, self.n_sets))
