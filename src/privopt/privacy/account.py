"""How one release pays a ledger.

Before the first noise is drawn, one commit charges that step and holds the rest of the budget. A
hold counts as spent, so no rival process can strand the release, and a kill frees nothing. A
release that finishes spends its whole hold. One that stops early spends what its steps took.

A step with a share s of a budget costs at most s times the whole, as each of ρ, ε, ε²/2 and δ does.
The ledger's filter holds step by step, so it does not matter that noisy answers decide the stop.
Releases that run at the same time compose like those that take turns (Haney and others, "Concurrent
Composition for Interactive Differential Privacy with Adaptive Privacy-Loss Parameters").
"""

import secrets
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

from privopt.errors import LedgerError
from privopt.privacy.accounting.balance import Charge
from privopt.privacy.accounting.budget import Budget
from privopt.privacy.ledger import Ledger
from privopt.privacy.statement import Receipt


class Account:
    def __init__(self, ledger: Ledger, budget: Budget, purpose: str) -> None:
        """Refuse a budget that the ledger cannot afford in full. Writes nothing."""
        self._balance = balance = ledger.balance()
        self._ledger, self._purpose, self._allowance = ledger, purpose, balance.allowance
        self._charge: Charge | None = None
        self._shares: list[Fraction] = []
        self._spent, self.protects = balance.spent, ""
        self.price(budget)

    def price(self, budget: Budget) -> None:
        """Set the budget that is to be paid for, before any of it is."""
        if self._shares:
            raise RuntimeError("The kind of budget cannot change once the ledger is charged.")
        self._cost = self._allowance.cost(budget)
        self._delta = budget.failure
        self._balance.check_room(self._cost, self._delta)

    def as_epsilon(self, budget: Budget) -> Budget:
        return self._allowance.as_epsilon(budget)

    def pay(self, share: Fraction) -> None:
        """See that the ledger covers the next step, which takes this share of the budget."""
        if not self._shares:
            first = self._cost * share
            time = datetime.now(UTC).isoformat(timespec="seconds")
            # Noted before the commit, so that an interruption just after it still ends the hold.
            figures, label = (first, self._cost - first, self._delta), self._ledger.label
            key = secrets.token_hex(16)
            self._charge = Charge(key, time, self._purpose, *figures, label, self.protects)
            self._spent = self._ledger.add(self._charge).spent
        elif len(self._shares) == 1 and self._charge not in self._ledger.balance().charges:
            raise LedgerError(f"{self._ledger.path} was replaced during the release. Put it back.")
        self._shares.append(share)

    def close(self, *, finished: bool) -> None:
        """End the hold, and record what the release `protects`. No step may follow."""
        charge, self._charge = self._charge, None
        if charge is None or (not charge.held and charge.protects == self.protects):
            return
        share = 1 if finished else min(sum(self._shares), 1)
        cost = max(self._cost * share, charge.cost)
        delta = self._delta * cost / self._cost
        settled = replace(charge, cost=cost, held=Fraction(0), delta=delta, protects=self.protects)
        try:
            self._ledger.settle(settled)
        except LedgerError as error:
            # The hold still pays for it all. Raising would lose the release, or why it stopped.
            if self._shares and cost < self._cost:
                warnings.warn(f"The whole budget stays charged. {error}", stacklevel=1)

    def receipt(self) -> Receipt:
        """For a release that finishes."""
        share = float(self._cost / self._allowance.total) if self._shares else 0.0
        return Receipt(self._ledger.path.name, str(self._allowance), share, self._spent)
