"""Sharing a budget between sets of private numbers, and adding noise to each once.

Neighbours may differ in every set at once, in each by its own sensitivity. Each set gets noise for
that sensitivity and its own share (primitives/real_noise.py), so the costs add up to the budget.
The shares and the kind of noise follow from public facts. Each set's bounds take an equal part of
the risk, so all hold together with the confidence asked for.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction

from privopt.errors import InputError
from privopt.lp.mechanism import PrivateNumbers
from privopt.lp.solution import CONFIDENCE
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.real_noise import Kind, RealNoise

# Unless told a confidence, certainty is given up only for noise that is this many times smaller.
WORTH_OF_CERTAINTY = 2
# The budget of costs, for each 1 of a constraint's. A constraint is shifted by about 14 times its
# noise, whereas errors in costs only swap choices that are nearly as good.
COSTS_WEIGHT = 0.2


@dataclass(frozen=True)
class NoiseChoice:
    """A kind of noise, each set's share, and about how far the noise may move a raw value."""

    kind: Kind
    shares: tuple[float, ...]
    reach: float
    confidence: float


@dataclass(frozen=True, repr=False)
class NoisyNumbers:
    """An estimate of each private number, and where the true one lies."""

    value: Floats
    low: Floats
    high: Floats


def choose_noise(
    meter: Meter, sets: Sequence[PrivateNumbers], confidence: float | None
) -> NoiseChoice:
    """The least tightening of constraints, or the least variance if there are only costs."""
    direct, only_costs = meter.as_epsilon(), all(each.are_costs for each in sets)
    kinds: list[Kind] = []
    if direct.delta and (not only_costs or confidence == 1):
        kinds.append("truncated")
    if confidence != 1:
        if confidence is not None or not kinds:
            kinds.append("laplace")
        if not meter.budget.pure:
            kinds.append("gaussian")
    if not kinds:
        raise InputError("Certainty needs a delta to spend. Set delta, or a confidence below 1.")
    asked = float(confidence or CONFIDENCE)
    weights = [COSTS_WEIGHT if each.are_costs else 1 for each in sets]
    shares = tuple(weight / sum(weights) for weight in weights)
    options = []
    for kind in kinds:
        harm = reach = 0.0
        for each, share in zip(sets, shares, strict=True):
            noise = _calibrated(meter, each, kind, Fraction(share))
            # In units of one person, since the sets' own units cannot be compared.
            if only_costs:
                deviation = noise.scale * noise.step * (1 if kind == "gaussian" else math.sqrt(2))
                harm += deviation / each.total
            elif not each.are_costs:
                bound = noise.bound(each.count, (1 - asked) / len(sets))
                harm, reach = harm + bound / each.total, max(reach, bound)
        if kind == "truncated" and confidence is None:
            harm /= WORTH_OF_CERTAINTY
        sure = 1.0 if kind == "truncated" else asked
        options.append((harm, NoiseChoice(kind, shares, reach, sure)))
    return min(options, key=lambda option: option[0])[1]


def _calibrated(meter: Meter, numbers: PrivateNumbers, kind: Kind, share: Fraction) -> RealNoise:
    direct = meter.as_epsilon()
    epsilon, norm = direct.amount * share, 1
    if kind == "gaussian":
        epsilon, norm = Fraction(math.sqrt(2 * meter.budget.amount * share)), 2
    delta = (direct.delta or 0) * share
    return RealNoise.calibrated(kind, numbers.sensitivity(norm), numbers.count, epsilon, delta)


def measure(
    meter: Meter, sets: Sequence[PrivateNumbers], choice: NoiseChoice
) -> list[NoisyNumbers]:
    """Spend the whole budget."""
    if choice.kind != "gaussian":
        meter.spend_as_epsilon(delta=choice.kind == "truncated")
    with ExitStack() as tables:
        # Every table passes the gate before any is charged for, and the probe before any noise.
        sources = [tables.enter_context(each.opened()) for each in sets]
        for each, source, share in zip(sets, sources, choice.shares, strict=True):
            each.read(meter, source, share)
    risk, left, found = (1 - choice.confidence) / len(sets), meter.remaining, []
    for each, share in zip(sets, choice.shares, strict=True):
        own = meter.remaining if each is sets[-1] else left * share
        noisy, reach = each.noisy(meter, choice.kind, own, risk)
        found.append(NoisyNumbers(each.value(noisy), *each.interval(noisy, reach)))
    return found
