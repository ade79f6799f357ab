"""The local randomiser: one of m items goes in, and a random subset of the items comes out.

Neighbours: any two items, so a person's whole data may be replaced. Cost: pure ε.

The items are padded to a prime number P. A report (start, step) names the `width` items
start, start + step, start + 2·step, ... modulo P. The step is uniform from 1 to P - 1. The true
item x is given a place u in that progression, from 0 to P - 1, with weight `high` for each of the
first `width` places and LOW for each other, and start = x - u·step.

Proof. P is prime, so for any x and any report exactly one u solves that equation. The report thus
has probability high / T or LOW / T, where T does not depend on x, and high / LOW ≤ e^ε.

Any two items are named together equally often, so counts have the variance of subset selection,
while a report is just two numbers.
"""

import math
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cached_property
from itertools import count

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.account import Account
from privopt.privacy.accounting.budget import MIN_EPSILON, Budget, exact_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.noise.source import active_source
from privopt.privacy.storage import FilePath

LOW = 2**24
# Up to here the weights of all places add up to less than 2^63.
MAX_EPSILON = 20
MAX_ITEMS = 2**14


def local_epsilon(epsilon: object) -> Fraction:
    return exact_number("epsilon", epsilon, MIN_EPSILON, MAX_EPSILON, "2")


@dataclass(frozen=True)
class Randomiser:
    """Everything follows from the number of items and ε, so nobody else supplies a probability."""

    items: int
    epsilon: Fraction

    def __post_init__(self) -> None:
        if not (2 <= self.items <= MAX_ITEMS and MIN_EPSILON <= self.epsilon <= MAX_EPSILON):
            raise ValueError("The number of items or epsilon is out of range.")

    @cached_property
    def prime(self) -> int:
        return next(n for n in count(self.items) if all(n % f for f in range(2, math.isqrt(n) + 1)))

    @cached_property
    def high(self) -> int:
        """LOW·e^ε, rounded down. Decimal's exp is within half a last place, so one less is safe."""
        context = Context(40, "ROUND_FLOOR")
        power = context.exp(context.divide(*self.epsilon.as_integer_ratio()))
        return math.floor(LOW * Fraction(context.next_minus(power)))

    @cached_property
    def width(self) -> int:
        """P / (e^ε + 1), to the nearest whole number, gives the least variance."""
        return max((2 * self.prime * LOW // (self.high + LOW) + 1) // 2, 1)

    @property
    def total_weight(self) -> int:
        return self.width * self.high + (self.prime - self.width) * LOW

    def randomise(self, items: Ints) -> tuple[Ints, Ints]:
        """Each item's report, as its start and its step."""
        steps = 1 + uniform_below(self.prime - 1, len(items))
        places = self.places(uniform_below(self.total_weight, len(items)))
        return (items - places * steps) % self.prime, steps

    def places(self, draws: Ints) -> Ints:
        """Of the draws below the total weight, each place takes as many as it weighs."""
        beyond = draws - self.width * self.high
        return np.where(beyond < 0, draws // self.high, self.width + beyond // LOW)

    def counts(self, mentions: Ints, reports: Ints | int) -> Floats:
        """Unbiased counts of the people who hold each item, from how many reports name it."""
        own, other = self._chances
        return (mentions - other * reports) / (own - other)

    @property
    def variances(self) -> tuple[float, float]:
        """What a report adds to the variance of its own item's count, and of any other's."""
        own, other = self._chances
        return own * (1 - own) / (own - other) ** 2, other * (1 - other) / (own - other) ** 2

    @property
    def _chances(self) -> tuple[float, float]:
        """That a report names its own item, and that it names any one other."""
        own = self.width * self.high / self.total_weight
        return own, (self.width - own) / (self.prime - 1)


def uniform_below(limit: int, size: int) -> Ints:
    """Secret integers, exactly uniform: a word past the last whole multiple is drawn again."""
    word = np.dtype("<u4" if limit <= 2**24 else "<u8")
    words = np.frombuffer(active_source.get().random_bytes(word.itemsize * size), word)
    draws = (words % word.type(limit)).astype(np.int64)
    again = np.flatnonzero(words > word.type(256**word.itemsize // limit * limit - 1))
    if len(again):
        draws[again] = uniform_below(limit, len(again))
    return draws


def public_generator() -> np.random.Generator:
    """For choices that need no secrecy, such as who is asked in which round."""
    return np.random.default_rng(active_source.get().public_seed())


def noise_is_private() -> bool:
    return active_source.get().private


def charge_report(ledger: Ledger | FilePath, epsilon: Fraction) -> None:
    """Commit one report's cost to a person's own ledger, or raise if it cannot be afforded."""
    ledger = ledger if isinstance(ledger, Ledger) else Ledger(ledger)
    account = Account(ledger, Budget(epsilon, None, None), "local report")
    account.protects = "What one person reports, but not that they took part."
    account.pay(Fraction(1))
