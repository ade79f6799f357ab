"""The contents of a ledger at one moment."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, SupportsFloat

from privopt.errors import BudgetExceededError
from privopt.privacy.accounting.allowance import Allowance, round_share


@dataclass(frozen=True)
class Charge:
    """One release's entry. `cost` is spent for good, and `held` is set aside for its later steps.

    Both are in the allowance's unit. `delta` is what the release drew from the δ reserve.
    """

    key: str
    time: str
    purpose: str
    cost: Fraction
    held: Fraction
    delta: Fraction = Fraction(0)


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
            lines.append(f"  {charge.time}  {charge.purpose}: {percent(cost)}{unfinished}")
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
