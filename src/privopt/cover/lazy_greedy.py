"""The one greedy loop behind every kind of cover.

A run goes through stages that are fixed beforehand. In each, a set scores the weight of its sampled
members less a public price, and competes with the option of moving on to the next stage.

This keeps the promises of privacy/primitives/greedy.py. The offer depends only on what was taken.
A person adds weights[times covered] ≥ 0 to their own sets and nothing else. And that weight is at
most UNIT / depth for each time that taking the set covers them, up to `depth` times in all.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from privopt.cover.gains import track
from privopt.cover.members import Members
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.greedy import subsampled_greedy
from privopt.privacy.primitives.sample import Sample

NEXT_STAGE = -1
# Keeps scores within the sampler's range.
MAX_PRICE = 2**60
# Sets whose gains may be out of date get about e^-MARGIN of the proposals.
MARGIN = 2
FIRST_BATCH = 4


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


def greedy(
    members: Members,
    meter: Meter,
    stages: Iterable[Stage],
    *,
    share: float,
    costs: Floats | None = None,
    most: int | None = None,
) -> Ints:
    """Up to `most` sets in the order picked. The depth is the length of each stage's care."""
    listed = list(stages)
    prices = np.ones(members.n_sets) if costs is None else costs

    def start(sample: Sample, scale: int) -> LazyContest:
        return LazyContest(members, sample, scale, listed, prices, most)

    taken = subsampled_greedy(meter, "choosing sets", start, share=share)
    moved = taken == NEXT_STAGE
    repeats = np.array([len(stage.care) if stage.whole else 1 for stage in listed])
    return taken[~moved].repeat(repeats[np.cumsum(moved)[~moved]])


class LazyContest:
    """Gains only fall within a stage, so old ones serve as bounds until they come near the top."""

    def __init__(
        self,
        members: Members,
        sample: Sample,
        scale: int,
        stages: list[Stage],
        costs: Floats,
        most: int | None,
    ) -> None:
        self._depth = len(stages[0].care)
        self._gains = track(members, sample, self._depth)
        self._scale, self._stages, self._costs = scale, iter(stages), costs
        self._window = math.ceil(scale * (math.log(members.n_sets) + MARGIN))
        self._left = self._depth * members.n_sets if most is None else most
        self._uses = np.zeros(members.n_sets, np.int64)
        # These four have an entry for each set that is still on offer.
        self._sets = np.arange(members.n_sets)
        self._bounds, self._prices = np.zeros((2, members.n_sets), np.int64)
        self._stale = np.zeros(members.n_sets, np.bool_)
        self._weights = np.empty(0, np.int64)
        self._next_stage()

    def offer(self) -> Ints | None:
        if not self._left:
            return None
        batch, bar = FIRST_BATCH, [] if self._bar is None else [self._bar]
        while True:
            scores = self._bounds - self._prices
            best = max([scores.max(where=~self._stale, initial=-2 * MAX_PRICE), *bar])
            near = np.flatnonzero(self._stale & (scores >= best - self._window))
            if not len(near):
                return np.append(scores, bar) if bar else scores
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
            self._sets, self._stale = np.delete(self._sets, option), np.delete(self._stale, option)
            self._bounds = np.delete(self._bounds, option)
            self._prices = np.delete(self._prices, option)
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


def falling_prices(highest: float, lowest: float, step: float = 0.1) -> Floats:
    """Prices from `highest` down to `lowest`, whose logarithms are at most `step` apart."""
    return np.geomspace(highest, lowest, 2 + math.ceil(abs(math.log(highest / lowest)) / step))
