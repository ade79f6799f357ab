"""Moving prices towards capacity, and measuring the demand that they leave."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from privopt.errors import UnusableDataError
from privopt.lp.allocation.mechanism import (
    FLOAT_SENSITIVITY,
    LARGEST_VALUE,
    AgentDemand,
    truncated_mean,
)
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy, tail_deviations
from privopt.privacy.accounting.budget import Budget
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.real_noise import RealNoise

# Steps and softness are parts of the highest price. Softness ends at LAST_STEP under any schedule.
FIRST_STEP, LAST_STEP = 0.2, 0.01
# Settled prices answer a rush of up to this many capacities in full, so that it averages out.
LARGEST_RUSH = 20
FASTER, FASTEST = 1.25, 6
# Rationing wastes margin / (demand + margin) of a good. So where agents are plentiful, even a small
# good is priced to draw this many margins of demand.
LEAST_DEMAND = 5
SCALES = np.geomspace(1 / LARGEST_VALUE, LARGEST_VALUE, 257)
PARTS = np.linspace(0, 1, 101)
# The part of the budget here that finds the scale, which has more wrong answers to rule out.
SCALE_SHARE = 0.6
# So many units of a selection's noise outweigh all the wrong scales together.
CLEAR = 13


@dataclass(frozen=True)
class Schedule:
    """Rounds that seek prices, rounds that agents' bundles are the mean of, and their shares.

    aim: how many deviations of the mean demand prices aim above what can be given out.
    """

    opening_share: float
    seeking: int
    seeking_share: float
    settled: int
    settled_share: float
    aim: float
    last_step: float = LAST_STEP

    @property
    def measuring_share(self) -> float:
        return 1 - self.opening_share - self.seeking_share - self.settled_share


# The mean of many Gaussian rounds is as precise as one round with all their budget. That of Laplace
# rounds is not, so they are few, and most of the budget measures their mean afresh.
GAUSSIAN = Schedule(0.02, seeking=32, seeking_share=0.06, settled=60, settled_share=0.92, aim=1.5)
LAPLACE = Schedule(
    0.03, seeking=16, seeking_share=0.09, settled=16, settled_share=0.12, aim=0.9, last_step=0.02
)


class Auction:
    """Spends all that is left. `margin` is how far the true demand may exceed its measurement."""

    def __init__(
        self, agents: AgentDemand, supply: Floats, meter: Meter, confidence: float
    ) -> None:
        self._agents, self._supply, self._meter = agents, supply, meter
        self._schedule = schedule = _schedule(meter, supply)
        self._left, self._certain = meter.remaining, confidence == 1
        share = schedule.measuring_share if meter.budget.pure else schedule.settled_share
        # This first figure only sets the prices' target. Measuring replaces it.
        if self._certain:
            self.margin = _reach(meter.budget, self._left * share)
        else:
            self._tail = tail_deviations((1 - confidence) / len(supply), meter.budget.pure)
            self.margin = self._tail * meter.deviation(self._left * share)

    def run(self) -> tuple[Floats, Floats, Floats]:
        """The settled rounds' prices and softness, and their noisy mean demand."""
        supply, schedule = self._supply, self._schedule
        standard_error = self._meter.deviation(self._share(settled=True)) / math.sqrt(
            schedule.settled
        )
        # Too much demand is rationed at little loss, and too little is wasted, so aim high.
        target = np.maximum(
            supply - self.margin + np.minimum(schedule.aim * standard_error, supply), 0
        )

        share = self._left * schedule.opening_share
        level, first = opening(self._agents, supply, self._meter, share)
        if first > level / 2:
            target = np.maximum(target, LEAST_DEMAND * self.margin * (supply > 0))
        prices, sizes = np.full(len(supply), first), np.maximum(supply, target)
        speed, earlier = np.ones(len(supply)), np.zeros(len(supply))
        history, softness, demands, answers = [], [], [], []
        seeking = np.geomspace(FIRST_STEP, schedule.last_step, schedule.seeking, endpoint=False)
        for turn, part in enumerate([*seeking, *[schedule.last_step] * schedule.settled]):
            settled, step = turn >= schedule.seeking, part * max(prices.max(), level)
            soft = step * LAST_STEP / schedule.last_step
            posted = np.where(supply > 0, prices, np.inf)
            what = "demand at settled prices" if settled else "seeking prices"
            demand = self._agents.at(posted, soft)
            noisy = self._meter.noisy(what, demand, share=self._share(settled))
            if settled:
                history.append(posted)
                softness.append(soft)
                demands.append(demand)
                answers.append(noisy)
            excess = (noisy.values - target) / (sizes + 2 * noisy.deviation)
            # A price that keeps moving the same way is far from where it belongs.
            speed = np.where(excess * earlier > 0, speed * FASTER, speed / 2)
            speed, earlier = speed.clip(1, min(FASTEST, FIRST_STEP / part)), excess
            move = step * speed * excess.clip(-1, LARGEST_RUSH if settled else 1)
            prices = np.maximum(prices + move, 0)
        return np.array(history), np.array(softness), self._measure(demands, answers)

    def _measure(self, demands: list[Exact], answers: list[Noisy]) -> Floats:
        meter, what = self._meter, "measuring the mean demand"
        total = Exact.concatenate(demands).reshape(len(demands), -1).sum(0)
        if self._certain:
            mean, self.margin = truncated_mean(meter, what, total)
            return mean
        if meter.budget.pure:
            noisy = meter.noisy(what, total, share=meter.remaining, unit=total.sensitivity(1))
        else:
            values = np.mean([answer.values for answer in answers], axis=0)
            noisy = Noisy(values, answers[0].deviation / math.sqrt(len(answers)))
        self.margin = self._tail * noisy.deviation
        return noisy.values

    def _share(self, settled: bool) -> float:
        schedule = self._schedule
        if settled:
            return self._left * schedule.settled_share / schedule.settled
        return self._left * schedule.seeking_share / schedule.seeking


def _schedule(meter: Meter, supply: Floats) -> Schedule:
    if not meter.budget.pure:
        return GAUSSIAN
    # Where the noise is small beside a typical capacity, more rounds are worth more than it costs.
    room = float(meter.budget.amount) * float(np.median(supply)) / 1000
    rounds = round(LAPLACE.settled * min(max(math.sqrt(room), 1), 4))
    return replace(LAPLACE, seeking=rounds, settled=rounds)


def _reach(budget: Budget, share: float) -> float:
    """The most that truncated noise can be, for this share of ε and δ."""
    assert budget.delta is not None
    epsilon, delta = budget.amount * Fraction(share), budget.delta * Fraction(share)
    return RealNoise.calibrated("truncated", FLOAT_SENSITIVITY, 1, epsilon, delta).bound(1, 0)


def opening(agents: AgentDemand, supply: Floats, meter: Meter, share: float) -> tuple[float, float]:
    """A price that puts half the agents off and crowds no good; and one that meets the supply."""
    what = "finding the scale of the values"
    # No sum of agents comes near this, and it keeps the scores in range.
    whole = np.minimum(supply, 2**36).astype(np.int64)
    total = min(int(whole.sum()), 2**36)

    noise = meter.deviation(share * SCALE_SHARE) * (math.sqrt(2) if meter.budget.pure else 1)
    scores = agents.scale_scores(SCALES, whole, total, math.ceil(CLEAR * noise))
    scale = float(SCALES[meter.select(what, scores, share=share * SCALE_SHARE)])
    if scale == SCALES[-1]:
        raise UnusableDataError(
            f"By a noisy count, many values are near or above {LARGEST_VALUE:.2g}, where prices "
            "cannot tell them apart. Give the values in a larger unit, such as millions."
        )

    scores = agents.clearing_scores(scale * PARTS, total)
    return scale, scale * float(PARTS[meter.select(what, scores, share=share * (1 - SCALE_SHARE))])
