"""What a stream promises, fixed at its creation, and how each period keeps that promise.

Neighbours: one person added or removed, with their rows in every period. Let m be
`periods_per_person`, p the probe's share, and b a period's budget. That person changes:

- every step of at most m periods, in which they count. Each costs them b.
- the probe of at most m periods which they miss. Each costs them p·b. They have no usable row
  there, so they weigh nothing in any other step. See mechanism.py for both.

Every other step has the same input, and is steered only by earlier noisy values. Both ε and ρ add
up over the changed steps, even when later rows depend on earlier releases. So the total is
m·(1 + p)·b, which sets b. Without a cap nobody misses a period, and b is the total.

A period that stops at its probe is not added and records nobody, but its message is a release. It
is paid for by taking p off the budget of every later period: s stops cost b·(1 - (1 - p)^s), which
is what a person's last period then saves. Nobody who has reached the cap is in a probe.

Before version 3 a period had (1 + p)·b, and any row used it up. A person misses only while they
have counted or missed fewer than m times, so each such period takes the place of one period and one
miss. Stops then cost (1 + p) times as much, which their last period and one miss save together.

Running counts (counts.py) have `count_share` of the total, and the periods have the rest.
"""

from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any

from privopt.cluster.streams.periods import Progress
from privopt.data.inputs import Owners, Unstated
from privopt.data.region import saved_domain
from privopt.errors import BudgetExceededError, InputError, check_count, check_number
from privopt.measure.probe import PROBE_SHARE
from privopt.measure.statements import CASE_RULES, UNIDENTIFIED_RULES, identifier_rules
from privopt.privacy.accounting.balance import percent
from privopt.privacy.accounting.budget import (
    MAX_AMOUNT,
    MIN_EPSILON,
    MIN_RHO,
    Budget,
    saved_fraction,
)
from privopt.privacy.statement import Statement

MOST_PERIODS_PER_PERSON = 10_000
MOST_RECENT = 1000
LEAST_COUNT_SHARE, MOST_COUNT_SHARE = 0.01, 0.9
CAP_RULE = "A person counts in"
EACH = "In each period: "
# How the rules for identifiers began before version 4.
EARLY_RULES = (f"{EACH}Identifiers that differ only in case", f"{EACH}A row with no identifier")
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
        dimension = saved_domain(self.domain).dimension
        if not (
            0 < saved_fraction(self.amount) <= MAX_AMOUNT
            and bytes.fromhex(self.salt)
            and 0 <= self.origin < 2**63
            and (self.columns is None or len(self.columns) in (1, dimension))
        ):
            raise ValueError("The terms are out of range.")

    @property
    def capped(self) -> bool:
        return self.identified and not self.per_period

    def to_dict(self) -> dict[str, Any]:
        saved = asdict(self)
        if not self.count_share:
            del saved["count_share"]
        return saved

    def count_budget(self) -> Budget:
        return self._budget(Fraction(self.amount) * Fraction(self.count_share))

    def period_budget(self, stops: int) -> Budget:
        amount = Fraction(self.amount) * (1 - Fraction(self.count_share)) / self.periods_per_person
        probe = Fraction(str(PROBE_SHARE))
        amount *= (1 - probe) ** stops / (1 + probe if self.capped else 1)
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
        rules = [EACH + rule for rule in single.rules]
        if self.per_period:
            scope = "PER PERIOD ONLY: a person is protected in each period, not across periods."
        elif not self.identified:
            scope = "Over the stream's lifetime, on its holder's word that nobody comes twice."
        else:
            scope = "Over the stream's lifetime, however many periods the person appears in."
            rules.append(self._cap_rule)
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

    def upgraded(self, statement: Statement, version: int, latest: str | None) -> Statement:
        """The statement of a stream of an earlier version, made true of what follows."""
        rules = [rule for rule in statement.rules if not rule.startswith(EARLY_RULES)]
        early = [rule for rule in statement.rules if rule.startswith(EARLY_RULES)]
        past = [rule.replace(EACH, f"Up to period {latest}: ") for rule in early]
        if self.capped and version < 3:
            rules = [*(rule for rule in rules if not rule.startswith(CAP_RULE)), self._cap_rule]
            past.append(f"Up to period {latest}, even an unusable row used up a person's period.")
        return replace(statement, rules=(*rules, *(past if latest is not None else ())))

    @property
    def _cap_rule(self) -> str:
        cap = self.periods_per_person
        first = "the first period" if cap == 1 else f"each of the first {cap} periods"
        return f"{CAP_RULE} {first} in which they have a usable row, and in no other."


def settled(given: Owners, progress: Progress) -> Owners:
    """What an `add` was given, with what the stream already holds to.

    Until `identifiers` is set, the gate lets in one spelling of each folded identifier, so the
    periods so far are the same under both values. After that, a change would redefine a person.
    """
    if given.identifiers and progress.identifiers not in (None, given.identifiers):
        raise InputError(
            f"This stream has identifiers={progress.identifiers!r} for good. Leave out identifiers."
        )
    if given.identifiers == "exact" and progress.has_early_digests:
        raise InputError(
            "An earlier privopt recorded this stream's people without their case, so it cannot "
            "tell k7Q from K7q. Set identifiers='folded', or start a new stream."
        )
    unidentified = "drop" if given.unidentified == "drop" else progress.unidentified
    return Owners(given.person, given.identifiers or progress.identifiers, unidentified)


def with_identifier_rules(statement: Statement, owners: Owners) -> Statement:
    """Made true of one more period. Rows that an earlier one may have left out stay left out."""
    if EACH + UNIDENTIFIED_RULES["drop"] in statement.rules:
        owners = replace(owners, unidentified="drop")
    now = [EACH + rule for rule in identifier_rules(owners)]
    stale = {EACH + CASE_RULES[None], EACH + UNIDENTIFIED_RULES["refuse"]}.difference(now)
    kept = [rule for rule in statement.rules if rule not in stale]
    return replace(statement, rules=tuple(dict.fromkeys([*kept, *now])))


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


def describe_people(terms: Terms, length: int, periods: int, newcomers: bool) -> list[str]:
    """What a reader must know about the last `length` periods. Refuses a misleading window.

    It is decided from public facts alone, never from who came. Until a capped stream has more than
    m periods, it has dropped nobody's rows. After that, what a window has of a person depends on
    periods before it: the regulars are missing, or weigh less than those who are new. Only the
    whole stream has no earlier periods.
    """
    cap = terms.periods_per_person
    first = "their first period" if cap == 1 else f"their first {cap:,} periods"
    if newcomers and terms.per_period:
        raise InputError(
            "A per_period stream does not know who is new. Leave out newcomers to get everybody."
        )
    notes = []
    if terms.capped and length < periods and periods > cap:
        if not newcomers:
            raise InputError(
                f"This stream counts a person only in {first}, so last={length} would leave "
                "out people who came back. Leave out last to get everybody, or set newcomers=True "
                f"(--newcomers) to get only the people in {first}. For windows of everybody, "
                "create a stream with periods_per_person set to the number of periods planned."
            )
        notes.append(
            f"NEWCOMERS ONLY: this holds only people in {first} with a usable row. Their later "
            "visits are left out, so it does not describe everybody who came."
        )
    elif newcomers and terms.capped and length < periods:
        notes.append(f"Newcomers are people in {first}, which so far is everybody who came.")
    if length > 1 and (terms.per_period or cap > 1):
        most = f", up to {cap:,} times" if 1 < cap < length else ""
        notes.append(
            f"A person who came in several of these periods is counted once in each{most}, so "
            "totals and shares are not those of distinct people."
        )
    return notes
