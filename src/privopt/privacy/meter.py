"""The only door from exact statistics to publishable ones.

The meter's steps compose adaptively: ε adds up under pure DP, and ρ under zCDP. It refuses a step
that would take the sum past the budget, and such a filter keeps both guarantees even when each
step's share is chosen from earlier answers (Feldman and Zrnic, "Individual Privacy Accounting via
a Rényi Filter").
"""

import math
import operator
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.errors import BudgetExceededError, InputError
from privopt.privacy.account import Account
from privopt.privacy.budget import Budget, parse_budget
from privopt.privacy.ledger import Ledger
from privopt.privacy.noise import active_source
from privopt.privacy.statement import Statement, Step
from privopt.privacy.storage import FilePath

# Statistics are in fixed point, and this is one person. Since nobody adds more than UNIT to any
# sum, 64 bits hold 2^38 people (275 billion) with their noise.
UNIT = 2**24
# Shares round down to multiples of 1 / TICKS, so that floats add them without error.
TICKS = 2**40


@dataclass(frozen=True)
class Noisy:
    """Publishable values in units of one person, and the standard deviation of their noise."""

    values: Floats
    deviation: float


class Meter:
    """Spends one budget in shares, adds the noise, and records what ran."""

    def __init__(self, budget: Budget, account: Account | None = None) -> None:
        self.budget = budget
        self._account = account
        self._closed = False
        self._source = active_source.get()
        self._steps: list[Step] = []
        # For choices that need no secrecy, such as a solver's starting points.
        self.public_rng = np.random.default_rng(self._source.public_seed())

    @property
    def norm(self) -> Literal[1, 2]:
        """The norm in which `noisy` takes a sensitivity."""
        return 1 if self.budget.pure else 2

    @property
    def remaining(self) -> float:
        """The share of the budget not yet spent, exactly."""
        return 0.0 if self._closed else 1.0 - sum(step.share for step in self._steps)

    def deviation(self, share: float) -> float:
        """The noise that a count of people would get for this share. Spends nothing."""
        cost = float(self.budget.amount) * share
        return math.sqrt(2) / cost if self.budget.pure else 1 / math.sqrt(2 * cost)

    def noisy(self, what: str, exact: Ints, *, sensitivity: int, share: float) -> Noisy:
        """Release integers that one person moves by at most `sensitivity` in `self.norm`.

        Discrete Laplace noise of scale b costs ε = Δ₁ / b, and discrete Gaussian noise of scale σ
        costs ρ = Δ₂² / (2σ²) (Canonne, Kamath and Steinke). Scales round up.
        """
        share, cost = self._allow(share)
        sensitivity = _whole(sensitivity)
        if self.budget.pure:
            step = Step(what, "laplace", sensitivity, math.ceil(sensitivity / cost), share)
            deviation = math.sqrt(2) * step.scale
        else:
            step = Step(what, "gaussian", sensitivity, _root(sensitivity**2 / (2 * cost)), share)
            deviation = step.scale
        return Noisy(self._run(step, exact) / UNIT, deviation / UNIT)

    def select(
        self, what: str, scores: Ints, *, sensitivity: int, share: float, monotone: bool = False
    ) -> int:
        """Choose an index with probability proportional to exp(score / scale).

        One person moves each score by at most `sensitivity`; `monotone` promises that all scores
        move the same way. The changes then lie in a range of width w = Δ, or 2Δ otherwise, which
        costs ε = w / scale, or ρ = ε² / 8 (Cesar and Rogers, "Bounding, Concentrating, and
        Truncating").
        """
        share, cost = self._allow(share)
        sensitivity = _whole(sensitivity)
        width = sensitivity if monotone else 2 * sensitivity
        scale = math.ceil(width / cost) if self.budget.pure else _root(width**2 / (8 * cost))
        return int(self._run(Step(what, "exponential", width, scale, share), scores)[0])

    def statement(
        self,
        *,
        protects: str,
        public: tuple[str, ...] = (),
        rules: tuple[str, ...] = (),
        findings: tuple[str, ...] = (),
    ) -> Statement:
        """Describe what has run so far."""
        budget = self.budget
        return Statement(
            protects=protects,
            epsilon=None if budget.epsilon is None else float(budget.epsilon),
            delta=None if budget.delta is None else float(budget.delta),
            rho=None if budget.rho is None else float(budget.rho),
            private=self._source.private,
            steps=tuple(self._steps),
            public=public,
            rules=rules,
            findings=findings,
            ledger=None if self._account is None else self._account.receipt(),
        )

    def prepay(self) -> None:
        """Charge the ledger in full and close, for a mechanism that spends the budget later."""
        if self._account is not None:
            self._account.pay(Fraction(1))
        self.close()

    def close(self) -> None:
        """End the release. Nothing more can be spent."""
        self._closed = True
        if self._account is not None:
            self._account.close()

    def _allow(self, share: float) -> tuple[float, Fraction]:
        """The share rounded down, and its cost in ε or ρ."""
        share = math.floor(share * TICKS) / TICKS
        if not 0 < share <= self.remaining:
            raise BudgetExceededError(
                f"A step asked for {share:.6g} of the budget, and {self.remaining:.6g} is left."
            )
        return share, self.budget.amount * Fraction(share)

    def _run(self, step: Step, exact: Ints) -> Ints:
        if exact.dtype != np.int64:
            raise TypeError("The meter takes int64 statistics: sums of floats are not exact.")
        if self._account is not None:
            self._account.pay(Fraction(step.share))
        self._steps.append(step)
        return self._source.answer(step, exact)


@contextmanager
def open_meter(
    purpose: str,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Iterator[Meter]:
    """Turn a caller's privacy parameters into a meter. Enter it before opening any data.

    `purpose` names the release in the ledger, so it must be public.
    """
    if share is not None and ledger is None:
        raise InputError("share is a part of a ledger's total. Set ledger too, or give epsilon.")
    if share is not None and any(value is not None for value in (epsilon, delta, rho)):
        raise InputError("Give either share, or epsilon, delta or rho, but not both.")
    if ledger is None:
        meter = Meter(parse_budget(epsilon=epsilon, delta=delta, rho=rho))
    else:
        ledger = ledger if isinstance(ledger, Ledger) else Ledger(ledger)
        allowance = ledger.balance().allowance
        if share is None:
            budget = allowance.fitted(parse_budget(epsilon=epsilon, delta=delta, rho=rho))
        else:
            budget = allowance.portion(share)
        meter = Meter(budget, Account(ledger, budget, purpose))
    with closing(meter):
        yield meter


def _whole(sensitivity: int) -> int:
    """As a Python integer, since a NumPy one would wrap around when squared."""
    if sensitivity < 1:
        raise ValueError("A sensitivity must be a positive whole number.")
    return operator.index(sensitivity)


def _root(square: Fraction) -> int:
    """The least whole number whose square is at least `square`."""
    return math.isqrt(math.ceil(square) - 1) + 1
