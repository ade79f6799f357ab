"""The only door from exact statistics to publishable ones.

The meter's steps compose adaptively: ε adds up under pure DP, and ρ under zCDP. It refuses a step
that would take the sum past the budget, and such a filter keeps both guarantees even when each
step's share is chosen from earlier answers (Feldman and Zrnic, "Individual Privacy Accounting via
a Rényi Filter").
"""

import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Literal, NoReturn

import numpy as np

from privopt.errors import BudgetExceededError, InputError
from privopt.interrupts import interruptible
from privopt.numerics.arrays import Flags, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.account import Account
from privopt.privacy.accounting.balance import Allowance
from privopt.privacy.accounting.budget import Budget, parse_budget, pure_epsilon, rounded
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.ledger import Ledger
from privopt.privacy.noise.samplers import MAX_SCALE as MAX_SCALE
from privopt.privacy.noise.samplers import RandomBytes
from privopt.privacy.noise.source import active_source
from privopt.privacy.statement import Statement, Step
from privopt.privacy.storage import FilePath
from privopt.privacy.unsealing import unsealed

# Statistics are in fixed point, and this is one person. Since nobody adds more than UNIT to any
# sum, 64 bits hold 2^38 people (275 billion) with their noise.
UNIT = 2**24
# Shares round down to multiples of 1 / TICKS, so that floats add them without error.
TICKS = 2**40

# Draws a result that is (ε, δ)-DP, given ε, δ and random bytes.
Primitive = Callable[[Fraction, Fraction, RandomBytes], Ints]


class Spender:
    """Holds a budget, and guards it against other threads, forks and copies."""

    def __init__(self) -> None:
        self._lock, self._process = threading.Lock(), os.getpid()

    def _turn(self) -> AbstractContextManager[object]:
        """Hold this while spending."""
        if os.getpid() != self._process:
            raise BudgetExceededError("Only the process that opened a budget may spend it.")
        return self._lock

    def __reduce__(self) -> NoReturn:
        raise TypeError("This holds a privacy budget, which a copy would spend a second time.")


class Meter(Spender):
    """Spends one budget in shares, adds the noise, and records what ran."""

    def __init__(self, budget: Budget, account: Account | None = None) -> None:
        super().__init__()
        self.budget = budget
        self._account = account
        self._closed = False
        self._source = active_source.get()
        self._steps: list[Step] = []
        self._used, self._kept, self._whole = 0.0, 0.0, 1.0
        self._rate = 1.0
        # For choices that need no secrecy, such as a solver's starting points.
        self.public_rng = np.random.default_rng(self._source.public_seed())

    @property
    def norm(self) -> Literal[1, 2]:
        """The norm in which `noisy` takes a sensitivity."""
        return 1 if self.budget.pure else 2

    @property
    def remaining(self) -> float:
        """The share of the budget not yet spent, exactly."""
        return self._left / self._whole

    @property
    def _left(self) -> float:
        return 0.0 if self._closed else 1.0 - self._used - self._kept

    @contextmanager
    def portion(self, share: float) -> Iterator[None]:
        """Let the steps inside, such as a builder's, treat this share as their whole budget."""
        if self._whole != 1:
            raise RuntimeError("A portion cannot be divided again.")
        whole = self._allow(share)[0]
        self._kept, self._whole = self._left - whole, whole
        try:
            yield
        finally:
            self._kept, self._whole = 0.0, 1.0

    @contextmanager
    def sampling(self, rate: float) -> Iterator[Callable[[int], Flags]]:
        """Give secret, independent coins for drawing a sample of people, at this rate or just over.

        Inside, noisy values and their deviations are scaled up to stand for everybody. Each step
        costs what it would without sampling.
        """
        below = math.ceil(256 * rate)
        self._rate = below / 256
        try:
            yield lambda count: np.frombuffer(self._source.random_bytes(count), np.uint8) < below
        finally:
            self._rate = 1.0

    def deviation(self, share: float) -> float:
        """The noise that a count of people would get for this share. Spends nothing."""
        cost = float(self.budget.amount) * share * self._whole
        return (math.sqrt(2) / cost if self.budget.pure else 1 / math.sqrt(2 * cost)) / self._rate

    def as_epsilon(self) -> Budget:
        """The ε, and δ if any, that this release would have if it gave up zCDP. Spends nothing.

        Through ρ, a budget of ε=1 and δ=1e-6 would leave a pure mechanism only ε=0.22. On a
        ledger it must, since the same arguments always cost the same there.
        """
        budget = self.budget
        if budget.pure:
            return budget
        if budget.epsilon is None:
            return Budget(pure_epsilon(budget.amount), None, None)
        if self._account is None:
            return Budget(budget.epsilon, budget.delta, None)
        return self._account.as_epsilon(budget)

    def spend_as_epsilon(self, *, delta: bool = False) -> None:
        """Switch to `as_epsilon` before the first step, keeping its δ only if asked to."""
        direct = self.as_epsilon()
        self._switch(direct if delta else Budget(direct.epsilon, None, None))

    def use_quieter_noise(self, moved: int = 1, *, delta: bool = False) -> None:
        """Give up zCDP if Laplace noise is smaller, when one person moves `moved` counts by 1."""
        laplace = math.sqrt(2 * moved) / self.as_epsilon().amount
        if not self.budget.pure and laplace < self.deviation(1):
            self.spend_as_epsilon(delta=delta)

    def reserve_delta(self) -> None:
        """Before the first step, let primitives fail with a part of δ, if there is any to be had.

        The release is then approximate zCDP (Bun and Steinke): ρ-zCDP but for an event of that
        probability, which adds to the δ of the conversion. So ρ is lowered to leave room for it.
        """
        if not self.budget.pure and (available := self.as_epsilon().delta):
            own = Allowance.of(self.budget)
            self._switch(replace(self.budget, reserve=min(available, own.delta_reserve)))
            self.budget = replace(self.budget, rho=min(self.budget.amount, own.total))

    def _switch(self, budget: Budget) -> None:
        if self._steps:
            raise RuntimeError("The kind of budget cannot change once some of it is spent.")
        if self._account is not None:
            self._account.price(budget)
        self.budget = budget

    def noisy(self, what: str, exact: Exact, *, share: float, unit: float = UNIT) -> Noisy:
        """Release a statistic, with noise for its sensitivity Δ in `self.norm`.

        Discrete Laplace noise of scale b costs ε = Δ₁ / b, and discrete Gaussian noise of scale σ
        costs ρ = Δ₂² / (2σ²) (Canonne, Kamath and Steinke). Scales round up. The answers are
        divided by `unit`.
        """
        values, sensitivity = unsealed(exact), exact.sensitivity(self.norm)
        share, cost = self._allow(share)
        if self.budget.pure:
            step = Step(what, "laplace", sensitivity, math.ceil(sensitivity / cost), share)
            deviation = math.sqrt(2) * step.scale
        else:
            step = Step(what, "gaussian", sensitivity, _root(sensitivity**2 / (2 * cost)), share)
            deviation = step.scale
        unit *= self._rate
        return Noisy(self._run(step, values) / unit, deviation / unit)

    def select(self, what: str, scores: Exact, *, share: float) -> int:
        """Choose an index with probability proportional to exp(score / scale).

        One person moves each score by at most Δ. The changes then lie in a range of width w = 2Δ,
        or Δ if all scores move the same way, which costs ε = w / scale, or ρ = ε² / 8 (Cesar and
        Rogers, "Bounding, Concentrating, and Truncating").
        """
        values, width = unsealed(scores), scores.linf * (1 if scores.monotone else 2)
        share, cost = self._allow(share)
        scale = math.ceil(width / cost) if self.budget.pure else _root(width**2 / (8 * cost))
        return int(self._run(Step(what, "exponential", width, scale, share), values)[0])

    def _primitive(self, what: str, name: str, sample: Primitive, *, share: float) -> Ints:
        """Run a mechanism that has a proof of its own. Only privacy.primitives calls this.

        It gets its share of the failure probability, and of ε. Under zCDP that is the ε that
        costs its share of ρ.
        """
        share, cost = self._allow(share)
        epsilon = rounded(cost, 9, up=False) if self.budget.pure else pure_epsilon(cost)
        delta = self.budget.failure * Fraction(share)
        step = Step(what, name, epsilon.numerator, epsilon.denominator, share)
        self._charge(step)
        return self._source.run(step, lambda random_bytes: sample(epsilon, delta, random_bytes))

    def in_parallel(self, what: str, groups: int) -> "list[Meter]":
        """Take all that is left, and let each of these meters spend that much on one group.

        Only measure/groups.py calls this. It gives a meter only its own group's statistics, and
        has the proof. The statement and the ledger show one step.
        """
        meters = [self.beside() for _ in range(groups)]
        self.set_aside(what, self.remaining)
        return meters

    def beside(self) -> "Meter":
        """A meter with as much left as this one, for rows that this one's later steps leave out.

        The caller has the proof, and must `set_aside` what it spent before using those rows here.
        """
        meter = Meter(self.budget)
        meter._used, meter._kept, meter._whole = self._used, self._kept, self._whole
        return meter

    def set_aside(self, what: str, share: float) -> None:
        """Charge for steps that other meters take."""
        self.noisy(what, Exact.proved(np.empty(0, np.int64), l1=UNIT), share=share)

    def statement(
        self,
        *,
        protects: str,
        public: tuple[str, ...] = (),
        rules: tuple[str, ...] = (),
        findings: tuple[str, ...] = (),
        rounding: float = 0.0,
    ) -> Statement:
        """Describe what has run so far. A ledger keeps the first sentence of `protects`."""
        budget = self.budget
        if self._account is not None:
            self._account.protects = re.split(r"(?<=\.) (?=[A-Z])|\n", protects)[0]
        return Statement(
            protects=protects,
            epsilon=None if budget.epsilon is None else float(budget.epsilon),
            delta=None if budget.delta is None else float(budget.delta),
            rho=None if budget.rho is None or budget.reserve else float(budget.rho),
            private=self._source.private,
            steps=tuple(self._steps),
            public=public,
            rules=rules,
            findings=findings,
            rounding=rounding,
            ledger=None if self._account is None else self._account.receipt(),
        )

    def pay_ahead(self) -> None:
        """Charge the ledger in full now, for a mechanism that spends the budget later."""
        if self._account is not None:
            self._account.pay(Fraction(1))

    def close(self, *, finished: bool = False) -> None:
        """End the release. A ledger pays in full if it `finished`, and otherwise for what ran."""
        self._closed = True
        # A forked child must not let go of what its parent holds.
        if self._account is not None and os.getpid() == self._process:
            self._account.close(finished=finished)

    def _allow(self, share: float) -> tuple[float, Fraction]:
        """The share rounded down, and its cost in ε or ρ."""
        share = math.floor(share * self._whole * TICKS) / TICKS
        self._check_left(share)
        return share, self.budget.amount * Fraction(share)

    def _check_left(self, share: float) -> None:
        if not 0 < share <= self._left:
            raise BudgetExceededError(
                f"A step asked for {share:.6g} of the budget, and {self._left:.6g} is left."
            )

    def _run(self, step: Step, exact: Ints) -> Ints:
        self._charge(step)
        return self._source.answer(step, exact)

    def _charge(self, step: Step) -> None:
        with self._turn():
            self._check_left(step.share)
            if self._account is not None:
                self._account.pay(Fraction(step.share))
            self._steps.append(step)
            self._used += step.share


@contextmanager
def open_meter(
    purpose: str,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Iterator[Meter]:
    """A meter for one release, from a caller's privacy parameters. Enter it before opening data.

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
    with interruptible(), closing(meter):
        yield meter
        meter.close(finished=True)


def prepaid_meter(budget: Budget) -> Meter:
    """For a part of a budget that `pay_ahead` charged earlier, such as one period of a stream."""
    return Meter(budget)


def _root(square: Fraction) -> int:
    return ceiling_root(math.ceil(square))
