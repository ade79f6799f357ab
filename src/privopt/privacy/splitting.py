"""One (ε, δ) budget for two releases about the same people, of which the second needs a δ.

Halving ε and δ would add far more noise than halving ρ. As in `Meter.reserve_delta`, the whole is
met by anything that is ρ-zCDP but for an event whose probability is the RESERVED part of δ. The
second release gets the same δ and a smaller ε, and so has some ρ₂ and at most that event. The first
is (ρ - ρ₂)-zCDP. Such guarantees add up, even if the second release is chosen from the first (Bun
and Steinke). A ledger is charged for each as it runs.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from privopt.errors import InputError
from privopt.privacy.accounting.balance import RESERVED, Allowance
from privopt.privacy.accounting.budget import Budget, epsilon_for, parse_budget, rounded
from privopt.privacy.composition import side_by_side
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath


@dataclass(frozen=True)
class Split:
    """`first` and `second` are the budgets, as keyword arguments. `part` is the second's, of ρ."""

    whole: Budget
    part: float
    first: dict[str, Any]
    second: dict[str, Any]

    def statement(self, first: Statement, second: Statement) -> Statement:
        """Of the two releases together."""
        assert self.whole.epsilon is not None
        assert self.whole.delta is not None
        parts, receipt = ((first, 1 - self.part), (second, self.part)), second.ledger
        if receipt is not None and first.ledger is not None:
            receipt = replace(receipt, share=first.ledger.share + receipt.share)
        return Statement(
            **side_by_side([first, second]),
            epsilon=float(self.whole.epsilon),
            delta=float(self.whole.delta),
            rho=None,
            steps=tuple(
                replace(step, share=step.share * part) for own, part in parts for step in own.steps
            ),
            ledger=receipt,
        )


def split_budget(
    part: float,
    needs_delta: str,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Split:
    """Give the second release about this part. Nothing is spent, but a ledger must have room.

    needs_delta: the message for a budget that has no δ.
    """
    with open_meter("two releases", epsilon, delta, rho, ledger, share) as meter:
        meter.reserve_delta()
    whole = meter.budget
    if not whole.failure or whole.delta is None:
        raise InputError(needs_delta)
    implied = epsilon_for(whole.amount * Fraction(part), whole.delta * (1 - RESERVED))
    second = {"epsilon": float(rounded(implied, 6, up=False)), "delta": float(whole.delta)}
    try:
        taken = Allowance.of(parse_budget(**second)).total
        first = {"rho": float(rounded(whole.amount - taken, 9, up=False))}
        parse_budget(**first)
    except InputError:
        raise InputError("This budget is too small to divide. Give a larger one.") from None
    charged = {"ledger": ledger}
    return Split(whole, float(taken / whole.amount), first | charged, second | charged)
