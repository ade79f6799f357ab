"""What a ledger allows in all, what a release costs against it, and what is left.

Each kind of allowance is a privacy filter: while the costs add up to no more than `total`, all the
releases together meet the guarantee, even if each budget was chosen after seeing earlier results
(Feldman and Zrnic, "Individual Privacy Accounting via a Rényi Filter").

- Pure ε: the costs are the releases' own ε.
- ρ: the costs are ρ, or ε²/2 for a pure release (Bun and Steinke, "Concentrated Differential
  Privacy").
- (ε, δ): the costs are Rényi divergences at one order α, divided by α. So they are ρ, or
  min(ε/α, ε²/2) for a pure release. The order must be fixed before anything is spent.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, SupportsFloat

from privopt.errors import BudgetExceededError, InputError
from privopt.privacy.accounting import budget as budgets
from privopt.privacy.accounting.budget import Budget, exact_number

# The part of δ kept for mechanisms that can fail outright, such as thresholds. It adds under
# 0.1% to the noise at δ=1e-6.
RESERVED = Fraction(1, 100)
# Shares round down to this grid. Floats that add up to 1 are out by far less than one step of it,
# so after rounding they add up to at most 1.
SHARE_GRID = 10**12


@dataclass(frozen=True)
class Allowance:
    """The guarantee as it was asked for, and the filter that keeps it. Fixed at creation."""

    epsilon: Fraction | None
    delta: Fraction | None
    rho: Fraction | None
    order: Fraction | None = None
    delta_reserve: Fraction = Fraction(0)

    @classmethod
    def of(cls, budget: Budget) -> "Allowance":
        if budget.epsilon is None or budget.delta is None:
            return cls(budget.epsilon, None, budget.rho)
        reserve = budget.delta * RESERVED
        rho, order = budgets.rho_and_order(budget.epsilon, budget.delta - reserve)
        return cls(budget.epsilon, budget.delta, rho, order, reserve)

    @property
    def total(self) -> Fraction:
        return Budget(self.epsilon, self.delta, self.rho).amount

    def cost(self, budget: Budget) -> Fraction:
        if self.rho is None and not budget.pure:
            raise InputError(
                "This ledger keeps pure differential privacy. Give epsilon alone, or a share."
            )
        if self.rho is None or not budget.pure:
            return budget.amount
        concentrated = budget.amount**2 / 2
        return concentrated if self.order is None else min(budget.amount / self.order, concentrated)

    def fitted(self, budget: Budget) -> Budget:
        """Leave the same part of δ unused as the ledger does, so that its own total fits it."""
        if self.order is None:
            return budget
        return Budget(budget.epsilon, budget.delta, Allowance.of(budget).rho)

    def portion(self, share: float) -> Budget:
        """The budget that costs this share of the total."""
        exact = exact_number("share", share, Fraction(1, 10**9), 1, "0.25")
        amount = self.total * round_share(exact)
        if amount < (budgets.MIN_EPSILON if self.rho is None else budgets.MIN_RHO):
            raise InputError(f"share={share} of this ledger buys only noise. Give a larger share.")
        if self.rho is None:
            return Budget(amount, None, None)
        if self.epsilon is None or self.delta is None:
            return Budget(None, None, amount)
        implied = budgets.rounded(budgets.epsilon_for(amount, self.delta), 4, up=True)
        return Budget(min(implied, self.epsilon), self.delta, amount)

    def as_epsilon(self, budget: Budget) -> Budget:
        """The largest ε that costs no more than an (ε, δ) budget does here.

        A release gets the part of the δ reserve that it takes of the total, so the reserve lasts.
        """
        assert budget.epsilon is not None
        assert budget.delta is not None
        at_order = budgets.rounded(budget.amount * (self.order or 0), 9, up=False)
        epsilon = min(budget.epsilon, max(budgets.pure_epsilon(budget.amount), at_order))
        part = self.delta_reserve * self.cost(Budget(epsilon, None, None)) / self.total
        return Budget(epsilon, min(budget.delta, budgets.rounded(part, 3, up=False)) or None, None)

    def affords(self, share: Fraction) -> str:
        """The largest budget, in round figures, that costs no more than this share."""
        amount = self.total * share
        if self.delta is None:
            name = "epsilon" if self.rho is None else "rho"
            return f"{name}={float(budgets.rounded(amount, 3, up=False)):g}"
        # Just under the ε of this ρ, as the two conversions each round their own way.
        epsilon = budgets.epsilon_for(amount, self.delta - self.delta_reserve) * (1 - 1e-6)
        largest = self.epsilon if share == 1 else budgets.rounded(epsilon, 3, up=False)
        return f"epsilon={float(largest or 0):g}, delta={float(self.delta):g}"

    def __str__(self) -> str:
        given = {"epsilon": self.epsilon, "delta": self.delta}
        figures = given if self.epsilon else {"rho": self.rho}
        return ", ".join(f"{name}={float(value):.10g}" for name, value in figures.items() if value)


def round_share(share: Fraction) -> Fraction:
    return Fraction(math.floor(share * SHARE_GRID), SHARE_GRID)


@dataclass(frozen=True)
class Charge:
    """One release's entry. `cost` is spent for good, and `held` is set aside for its later steps.

    Both are in the allowance's unit. `delta` is what the release drew from the δ reserve.
    `protects` is from its statement, and so is empty for a release that stopped early.
    """

    key: str
    time: str
    purpose: str
    cost: Fraction
    held: Fraction
    delta: Fraction = Fraction(0)
    label: str = ""
    protects: str = ""


@dataclass(frozen=True, repr=False)
class Balance:
    """Print it for a reader; `to_dict` gives the same facts as data."""

    allowance: Allowance
    charges: tuple[Charge, ...]

    @property
    def spent(self) -> float:
        """The share of the total that is charged or held."""
        return float(1 - self._left)

    @property
    def remaining(self) -> float:
        """The largest `share` that a release can still ask for."""
        return float(round_share(self._left))

    @property
    def _left(self) -> Fraction:
        return 1 - sum(charge.cost + charge.held for charge in self.charges) / self.allowance.total

    def check_room(self, cost: Fraction, delta: Fraction = Fraction(0)) -> None:
        share = cost / self.allowance.total
        if share > self._left:
            raise BudgetExceededError(
                f"This release needs {percent(share)} of the ledger's total ({self.allowance}), "
                f"and {self._left_in_words()}. Nothing was charged."
            )
        if delta + sum(charge.delta for charge in self.charges) > self.allowance.delta_reserve:
            raise BudgetExceededError(
                "This release needs more delta than the ledger has in reserve. Nothing was charged."
            )

    def to_dict(self) -> dict[str, Any]:
        total = self.allowance.total
        return {
            **{name: value and float(value) for name, value in vars(self.allowance).items()},
            "delta_reserve": float(self.allowance.delta_reserve),
            "spent": self.spent,
            "remaining": self.remaining,
            "charges": [
                {
                    "time": charge.time,
                    "purpose": charge.purpose,
                    "label": charge.label,
                    "protects": charge.protects,
                    "share": float(charge.cost / total),
                    "held": float(charge.held / total),
                    "delta": float(charge.delta),
                }
                for charge in self.charges
            ],
        }

    def __repr__(self) -> str:
        lines = [
            f"Total for all releases together: {self.allowance}",
            f"{percent(self.spent)} is spent, and {self._left_in_words()}.",
        ]
        for charge in self.charges:
            cost, held = (part / self.allowance.total for part in (charge.cost, charge.held))
            unfinished = f", and {percent(held)} held as it has not finished" if held else ""
            name = f'{charge.purpose} "{charge.label}"' if charge.label else charge.purpose
            lines.append(f"  {charge.time}  {name}: {percent(cost)}{unfinished}")
            lines += [f"    Protects: {charge.protects}"] * bool(charge.protects)
        return "\n".join(lines)

    def _left_in_words(self) -> str:
        if self.remaining < 1e-9:
            return "nothing is left"
        return (
            f"{percent(self._left)} is left: enough for one release at "
            f"{self.allowance.affords(self._left)}"
        )


def percent(share: SupportsFloat) -> str:
    return f"{float(share) * 100:.4g}%"
