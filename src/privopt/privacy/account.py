"""How one release pays a ledger.

The first step is a charge of its own, so a release that stops there costs only that step. The same
commit holds the rest of the budget, so that a rival process cannot strand the release half paid.
The second step spends all that is held. Each commit comes before the noise that it pays for.

A share s of a budget costs at most s times the whole, as each of ρ, ε and ε²/2 does.
Releases that run at the same time compose like those that take turns (Haney and others, "Concurrent
Composition for Interactive Differential Privacy with Adaptive Privacy-Loss Parameters").
"""

import secrets
from datetime import UTC, datetime
from fractions import Fraction

from privopt.privacy.balance import Charge
from privopt.privacy.budget import Budget
from privopt.privacy.ledger import Ledger
from privopt.privacy.statement import Receipt


class Account:
    def __init__(self, ledger: Ledger, budget: Budget, purpose: str) -> None:
        """Refuse a budget that the ledger cannot afford in full. Writes nothing."""
        self._balance = balance = ledger.balance()
        self._ledger, self._purpose, self._allowance = ledger, purpose, balance.allowance
        self._paid = Fraction(0)
        self._holding: Charge | None = None
        self._spent = balance.spent
        self.price(budget)

    def price(self, budget: Budget) -> None:
        """Set the budget that is to be paid for, before any of it is."""
        if self._paid:
            raise RuntimeError("The kind of budget cannot change once the ledger is charged.")
        self._cost = self._allowance.cost(budget)
        self._delta = (budget.pure and budget.delta) or Fraction(0)
        self._balance.check_room(self._cost, self._delta)

    def as_epsilon(self, budget: Budget) -> Budget:
        return self._allowance.as_epsilon(budget)

    def pay(self, share: Fraction) -> None:
        """Commit enough to cover the next step, which takes this share of the budget."""
        if not self._paid:
            first = self._cost * share
            time = datetime.now(UTC).isoformat(timespec="seconds")
            held = self._cost - first
            charge = Charge(secrets.token_hex(16), time, self._purpose, first, held, self._delta)
            self._spent = self._ledger.add(charge).spent
            self._paid, self._holding = first, charge if charge.held else None
        elif self._holding is not None:
            self._ledger.settle(self._holding, spend=True)
            self._paid, self._holding = self._cost, None

    def close(self) -> None:
        """Let go of whatever is held but was never spent. No step may follow."""
        if self._holding is not None:
            self._ledger.settle(self._holding, spend=False)
            self._holding = None

    def receipt(self) -> Receipt:
        share = float(self._paid / self._allowance.total)
        return Receipt(self._ledger.path.name, str(self._allowance), share, self._spent)
