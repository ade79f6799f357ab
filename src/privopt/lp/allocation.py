"""Jointly private allocation: share out goods by posting private prices.

Neighbours differ by adding or removing one agent. Each round posts prices and releases the total
demand with noise; one agent moves it by at most UNIT (allocation_agents.py), and the rounds compose
through the meter. All else in the release follows from those noisy totals. A bundle depends only
on the release and its owner's values, so everybody else's bundles together reveal no more about an
agent than the release does.

Capacity. The true mean demand exceeds its noisy measurement by more than a margin with probability
at most (1 - confidence) / goods, and each good is rationed as if it did so by exactly that.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from privopt.arrays import Floats, Ints
from privopt.data.domains import public_numbers
from privopt.errors import InputError
from privopt.estimate import check_confidence
from privopt.lp.allocation_agents import LARGEST_VALUE, Agents, check_values
from privopt.lp.allocation_market import Market
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, Noisy, open_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath

MAX_GOODS = 100_000
LEVEL_ROUNDS = 9
# Steps and softness are parts of the highest price.
FIRST_STEP, LAST_STEP = 0.3, 0.01
# Settled prices answer a rush of up to this many capacities in full, so that it averages out.
LARGEST_RUSH = 20
FASTER, FASTEST = 1.25, 6
# Prices aim this many deviations of the mean demand above what can be given out.
AIM = 1.5
# The chance that noise alone makes a good look oversubscribed while the level is sought.
FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Schedule:
    """Rounds that seek prices, rounds that agents' bundles are the mean of, and their shares."""

    seeking: int
    seeking_share: float
    settled: int
    settled_share: float


# The mean of many Gaussian rounds is as precise as one round with all their budget. That of Laplace
# rounds is not, so they are few, and half of the budget measures their mean afresh.
GAUSSIAN = Schedule(seeking=32, seeking_share=0.08, settled=60, settled_share=0.92)
LAPLACE = Schedule(seeking=16, seeking_share=0.3, settled=16, settled_share=0.22)


def allocate(
    values: Any,
    capacities: ArrayLike,
    *,
    confidence: float = 0.99,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Market:
    """Release prices at which agents, who each take up to one unit in all, share out the goods.

    values: a dense or sparse (agents, goods) array of what a unit of each good is worth to each
        agent. Each row is a different agent. One that is not above 0 means no interest.
    capacities: the public supply of each good.
    confidence: the least probability that no good is given out beyond its capacity.
    epsilon, delta, rho, ledger, share: the budget, as for `privopt.coreset`.

    Each agent's private result is `market.bundle(their_values)`.
    """
    supply = public_numbers("capacities", capacities)
    if supply.ndim != 1 or not 1 <= len(supply) <= MAX_GOODS or supply.min() < 0:
        raise InputError(f"capacities must list a number from 0 up for 1 to {MAX_GOODS:,} goods.")
    confidence = check_confidence(confidence)
    with open_meter(
        "allocation", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        agents = Agents.of(check_values(values, len(supply)))
        return _Auction(agents, supply, meter).run(confidence)


def _schedule(meter: Meter, supply: Floats) -> Schedule:
    if not meter.budget.pure:
        return GAUSSIAN
    # Where the noise is small beside a typical capacity, more rounds are worth more than it costs.
    room = float(meter.budget.amount) * float(np.median(supply)) / 500
    rounds = round(LAPLACE.settled * min(max(math.sqrt(room), 1), 4))
    return replace(LAPLACE, seeking=rounds, settled=rounds)


class _Auction:
    def __init__(self, agents: Agents, supply: Floats, meter: Meter) -> None:
        self._agents, self._supply, self._meter = agents, supply, meter
        self._schedule = _schedule(meter, supply)

    def run(self, confidence: float) -> Market:
        meter, supply, schedule = self._meter, self._supply, self._schedule
        pure = meter.budget.pure
        measuring = 1 - schedule.seeking_share - schedule.settled_share
        tail = self._tail(1 - confidence)
        margin = tail * meter.deviation(measuring if pure else schedule.settled_share)
        blur = meter.deviation(schedule.settled_share / schedule.settled) / schedule.settled**0.5
        # Too much demand is rationed at little loss, and too little is wasted, so aim high.
        target = np.maximum(supply - margin + np.minimum(AIM * blur, supply), 0)

        level = self._level()
        prices = np.full(len(supply), level)
        speed, earlier = np.ones(len(supply)), np.zeros(len(supply))
        history, softness, demands, answers = [], [], [], []
        seeking = np.geomspace(FIRST_STEP, LAST_STEP, schedule.seeking, endpoint=False)
        for turn, part in enumerate([*seeking, *[LAST_STEP] * schedule.settled]):
            settled, step = turn >= schedule.seeking, part * max(prices.max(), level)
            demand, noisy = self._post(prices, step, settled)
            if settled:
                history.append(self._posted(prices))
                softness.append(step)
                demands.append(demand)
                answers.append(noisy.values)
            excess = (noisy.values - target) / (supply + 2 * noisy.deviation)
            # A price that keeps moving the same way is far from where it belongs.
            speed = np.where(excess * earlier > 0, speed * FASTER, speed / 2)
            speed, earlier = speed.clip(1, min(FASTEST, FIRST_STEP / part)), excess
            move = step * speed * excess.clip(-1, LARGEST_RUSH if settled else 1)
            prices = np.maximum(prices + move, 0)

        if pure:
            unit, total = UNIT * schedule.settled, np.sum(demands, axis=0)
            what = "measuring the mean demand"
            mean = meter.noisy(what, total, sensitivity=unit, share=meter.remaining, unit=unit)
        else:
            mean = Noisy(np.mean(answers, axis=0), noisy.deviation / math.sqrt(schedule.settled))
        most = mean.values + tail * mean.deviation
        rations = np.divide(supply, most, out=np.ones(len(supply)), where=most > supply)
        used = np.maximum(mean.values, 0) * rations
        statement = self._statement(
            int(((supply > 0) & (supply < 10 * tail * mean.deviation)).sum())
        )
        return Market(
            np.array(history),
            np.array(softness),
            rations,
            used,
            supply,
            confidence,
            statement=statement,
        )

    def _level(self) -> float:
        """A price for all goods that puts some agents off, and leaves no good clearly crowded.

        Halving the range of its logarithm spares the caller a bound on the values.
        """

        def demand_at(price: float) -> Noisy:
            return self._post(np.full(len(self._supply), price), LAST_STEP * price, False)[1]

        supply, everybody = self._supply, demand_at(1 / LARGEST_VALUE)
        clear = self._tail(FALSE_ALARM) * everybody.deviation
        wanted = min(supply.sum(), 0.9 * everybody.values.sum())
        wanted = max(wanted, clear, 4 * everybody.deviation * math.sqrt(len(supply)))
        low, high = -math.log(LARGEST_VALUE), math.log(LARGEST_VALUE)
        for _ in range(LEVEL_ROUNDS - 1):
            demand = demand_at(math.exp(middle := (low + high) / 2)).values
            cheap = demand.sum() > wanted or (demand - supply).max() > clear
            low, high = (middle, high) if cheap else (low, middle)
        return math.exp(high)

    def _post(self, prices: Floats, softness: float, settled: bool) -> tuple[Ints, Noisy]:
        schedule = self._schedule
        if settled:
            what, share = "demand at settled prices", schedule.settled_share / schedule.settled
        else:
            what, share = (
                "seeking prices",
                schedule.seeking_share / (LEVEL_ROUNDS + schedule.seeking),
            )
        demand = self._agents.demand(self._posted(prices), softness)
        return demand, self._meter.noisy(what, demand, sensitivity=UNIT, share=share)

    def _posted(self, prices: Floats) -> Floats:
        return np.where(self._supply > 0, prices, np.inf)

    def _tail(self, chance: float) -> float:
        """The deviations that some good's noise exceeds, on one side, with at most this chance."""
        each = chance / len(self._supply)
        return -math.log(2 * each) / math.sqrt(2) if self._meter.budget.pure else -ndtri(each)

    def _statement(self, small: int) -> Statement:
        finding = (
            f"The margin for noise is over a tenth of the capacity of {small:,} of the goods, so "
            "much of them may go unused. Raise the budget, or pool small goods."
        )
        return self._meter.statement(
            protects="Adding or removing one agent, who is one row of values. The number of agents "
            "is private too.\nBundles are jointly private: an agent's own reveals their values, "
            "while all the others together reveal no more of them than this release does.",
            public=(f"The {len(self._supply):,} goods and their capacities.",),
            rules=("A value that is not above 0 means no interest in that good.",),
            findings=(finding,) if small else (),
        )
