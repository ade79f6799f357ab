"""What a stream promises, fixed at its creation, and how each period keeps that promise.

Neighbours: one person added or removed, with their rows in every period. That changes the input of
at most `periods_per_person` periods (people.py), each of which has that part of the budget. Every
other period has the same input, and is steered only by earlier noisy values. Both ε and ρ add up
over the changed periods, even when later rows depend on earlier releases.

A period that stops at its probe is not added, but its message is a release. It is paid for by
taking the probe's share off the budget of every later period, so that whoever was in the probe and
counts later still loses no more than the total. Nobody who has reached the cap is in a probe.

Running counts (counts.py) have `count_share` of the total, and the periods have the rest.
"""

from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any

from privopt.data.domains import Domain
from privopt.data.inputs import Unstated
from privopt.data.probe import PROBE_SHARE
from privopt.errors import BudgetExceededError, InputError, check_count, check_number
from privopt.privacy.budget import MAX_AMOUNT, MIN_EPSILON, MIN_RHO, Budget, saved_fraction
from privopt.privacy.statement import Statement, percent

MOST_PERIODS_PER_PERSON = 10_000
MOST_RECENT = 1000
LEAST_COUNT_SHARE, MOST_COUNT_SHARE = 0.01, 0.9
PER_PERIOD_FINDING = (
    "The guarantee holds for each period alone: somebody in m periods loses m times the budget."
)


@dataclass(frozen=True)
class Terms:
    """`person` names a column, and is None if `identified` by arrays or not at all.

    `amount` is the exact ε, if `pure`, or ρ. `salt` and `origin` are random.
    """

    domain: dict[str, Any]
    columns: list[str] | None
    person: str | None
    identified: bool
    per_period: bool
    periods_per_person: int
    recent: int
    amount: str
    pure: bool
    salt: str
    origin: int
    count_share: float = 0.0

    def __post_init__(self) -> None:
        """They may come from a file."""
        check_count("periods_per_person", self.periods_per_person, MOST_PERIODS_PER_PERSON)
        check_count("recent", self.recent, MOST_RECENT)
        check_count_share(self.count_share or None, self.per_period, self.periods_per_person)
        dimension = Domain.from_plain(self.domain).dimension
        if not (
            0 < saved_fraction(self.amount) <= MAX_AMOUNT
            and bytes.fromhex(self.salt)
            and 0 <= self.origin < 2**63
            and (self.columns is None or len(self.columns) == dimension)
        ):
            raise ValueError("The terms are out of range.")

    @property
    def capped(self) -> bool:
        return self.identified and not self.per_period

    @property
    def version(self) -> int:
        """A reader that knows nothing of running counts must not spend their share again."""
        return 2 if self.count_share else 1

    def to_dict(self) -> dict[str, Any]:
        saved = asdict(self)
        if not self.count_share:
            del saved["count_share"]
        return saved

    def count_budget(self) -> Budget:
        return self._budget(Fraction(self.amount) * Fraction(self.count_share))

    def period_budget(self, stops: int) -> Budget:
        amount = Fraction(self.amount) * (1 - Fraction(self.count_share)) / self.periods_per_person
        amount *= (1 - Fraction(str(PROBE_SHARE))) ** stops
        if amount < (MIN_EPSILON if self.pure else MIN_RHO):
            raise BudgetExceededError(
                "A period's part of the budget buys only noise. Start a stream with a larger "
                "budget or fewer periods_per_person."
            )
        return self._budget(amount)

    def _budget(self, amount: Fraction) -> Budget:
        return Budget(amount, None, None) if self.pure else Budget(None, None, amount)

    def stated(self, single: Statement) -> Statement:
        """The statement of a single release, made true of the stream."""
        rules = [f"In each period: {rule}" for rule in single.rules]
        if self.per_period:
            scope = "PER PERIOD ONLY: a person is protected in each period, not across periods."
        elif not self.identified:
            scope = "Over the stream's lifetime, on its holder's word that nobody comes twice."
        else:
            cap = self.periods_per_person
            first = "the first period" if cap == 1 else f"each of the first {cap} periods"
            scope = "Over the stream's lifetime, however many periods the person appears in."
            rules.append(f"A person counts in {first} in which they have a row, and in no other.")
        if self.count_share:
            rules.append(
                f"Running counts of people take {percent(self.count_share)} of the budget, and "
                "each period's steps share the rest."
            )
        return replace(
            single,
            protects=f"{single.protects}\n{scope}",
            public=(*single.public, "The periods: their labels, and when each was added."),
            rules=tuple(rules),
            findings=(PER_PERIOD_FINDING,) * self.per_period,
            per_period=self.per_period,
        )


def check_protection(person: object, per_period: object, cap: object, ledger: object) -> None:
    if not isinstance(person, str | Unstated | None):
        raise InputError("person must be a column's name or None. Give arrays of them to add.")
    if not isinstance(per_period, bool):
        raise InputError("per_period must be True or False.")
    if check_count("periods_per_person", cap, MOST_PERIODS_PER_PERSON) > 1 and (
        per_period or person is None
    ):
        raise InputError(
            "periods_per_person caps identified people over the stream's lifetime. It goes with "
            "neither per_period nor one row per person."
        )
    if per_period and ledger is not None:
        raise InputError(
            "A ledger bounds each person's total loss, and a per_period stream has no such bound. "
            "Set periods_per_person instead, or leave out the ledger."
        )


def check_count_share(share: float | None, per_period: bool, cap: int) -> float:
    if share is None:
        return 0.0
    if per_period or cap > 1:
        raise InputError(
            "Running counts need each person to count in one period. Leave out count_share, or "
            "both per_period and periods_per_person."
        )
    return check_number("count_share", share, LEAST_COUNT_SHARE, MOST_COUNT_SHARE)
