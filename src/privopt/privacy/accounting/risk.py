"""What a guarantee lets an attacker do, and the largest budget that meets a target.

The attacker knows everything but which of two neighbouring inputs was used. Any attack turns the
release into a yes or a no, and that one bit keeps the release's guarantee. So the chances of a yes
on the two inputs, the detection rate t and the false alarm rate f, obey:

- (ε, δ): t ≤ e^ε·f + δ and 1 - f ≤ e^ε·(1 - t) + δ.
- ρ: the Rényi divergence of order α between coins of bias t and f is at most αρ, both ways round.
- r releases that add up to (ε, δ): but for a chance of δ, each is pure at ε/r (Kairouz, Oh and
  Viswanath, "The Composition Theorem for Differential Privacy"). So the rule for ρ = ε²/2r holds
  between (t - δ) / (1 - δ) and f / (1 - δ).

Nothing is assumed about the noise, so the bounds hold for discrete noise and for selection. The
pairs (f, t) that pass form a convex set, which is its own mirror image under (f, t) → (1 - t,
1 - f). So t - f is largest where t = 1 - f.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from privopt.errors import InputError, check_count
from privopt.privacy.accounting.budget import (
    MIN_EPSILON,
    MIN_RHO,
    ROUNDING_MARGIN,
    exact_number,
    parse_budget,
    rounded,
)

# Each order gives a valid bound, so the grid affects only tightness.
ORDERS = 1 + np.exp2(np.arange(-10 * 16, 24 * 16) / 16)
HALVINGS = 48
# A larger ε allows everything at the least false alarm rate, and its exponential would overflow.
LARGEST_EXPONENT = 100
FEWEST_ALARMS = Fraction(1, 10**12)
FALSE_ALARMS = 0.01
MOST = 10**9
# What is protected, for one and for a group.
PEOPLE = ("one person is in the data", "a group of {:,} people is in the data")
CHANGES = ("the protected change was made", "{:,} protected changes were all made, or none")


@dataclass(frozen=True, repr=False)
class Risk:
    """Upper bounds on every attack, given that (ε, δ)-DP, ρ-zCDP or both hold.

    The budget is the one in effect: for the whole group, and over all the releases.
    `with_zcdp` is the lower risk of those releases that account for an (ε, δ) budget as zCDP.
    """

    epsilon: float | None
    delta: float | None
    rho: float | None
    attacker: str  # What they know and see, in words.
    releases: int = 1
    with_zcdp: "Risk | None" = None

    def detection(self, false_alarms: float = FALSE_ALARMS) -> float:
        """The most often that an attack can succeed, if it would by chance at this rate."""
        rate = float(exact_number("false_alarms", false_alarms, FEWEST_ALARMS, 1, "0.01"))
        return largest(lambda found: allows(self, rate, found), rate)

    @property
    def accuracy(self) -> float:
        """The most often that a guess between two equally likely neighbours can be right."""
        return largest(lambda right: allows(self, 1 - right, right), 0.5)

    @property
    def advantage(self) -> float:
        """The most by which any attack's detection rate can exceed its false alarm rate."""
        return 2 * self.accuracy - 1

    def lines(self, false_alarms: float = FALSE_ALARMS) -> list[str]:
        """The bounds in words."""
        found = self.detection(false_alarms)
        lines = [
            f"Suppose that an attacker {self.attacker}.",
            f"From even odds, they guess right at most {_percent(self.accuracy)} of the time. "
            "A coin gets 50%.",
            f"A test that raises {100 * false_alarms:.4g}% false alarms finds at most "
            f"{_percent(found)} of true cases.",
        ]
        if self.with_zcdp is not None:
            lines.append(
                "Where a release's statement says 'accounted as zCDP', these figures fall to "
                f"{_percent(self.with_zcdp.accuracy)} and "
                f"{_percent(self.with_zcdp.detection(false_alarms))}."
            )
        return lines

    def to_dict(self, false_alarms: float = FALSE_ALARMS) -> dict[str, Any]:
        return vars(self) | {
            "accuracy": self.accuracy,
            "advantage": self.advantage,
            "false_alarms": false_alarms,
            "detection": self.detection(false_alarms),
            "with_zcdp": self.with_zcdp and self.with_zcdp.to_dict(false_alarms),
        }

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def allows(bounds: Risk, alarms: float, found: float) -> bool:
    """False only if no attack can have these rates, where 0 < alarms ≤ found < 1."""
    if bounds.epsilon is not None and bounds.epsilon < LARGEST_EXPONENT:
        factor, slack = math.exp(bounds.epsilon) * (1 + ROUNDING_MARGIN), bounds.delta or 0.0
        if found > factor * alarms + slack or 1 - alarms > factor * (1 - found) + slack:
            return False
    if bounds.epsilon and bounds.delta and bounds.releases > 1 and found - bounds.delta > alarms:
        rest, rho = 1 - bounds.delta, bounds.epsilon**2 / (2 * bounds.releases)
        if not _zcdp_allows(rho, alarms / rest, (found - bounds.delta) / rest):
            return False
    return bounds.rho is None or _zcdp_allows(bounds.rho, alarms, found)


def _zcdp_allows(rho: float, alarms: float, found: float) -> bool:
    if found >= 1:
        return True
    # Indexed by coin, side and order.
    logs = np.log([[found, 1 - found], [alarms, 1 - alarms]])[:, :, None]
    terms = logs + (ORDERS - 1) * (logs - logs[::-1])
    allowed = ORDERS * ((ORDERS - 1) * rho * (1 + ROUNDING_MARGIN) + ROUNDING_MARGIN)
    return bool((np.logaddexp(terms[:, 0], terms[:, 1]) <= allowed).all())


def risk(
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    group: int = 1,
    releases: int = 1,
) -> Risk:
    """What an attacker can do, at most, with any release that was given this budget.

    group: how many people the attacker asks about together, such as a household.
    releases: how many releases, each with this budget, the attacker sees.
    """
    budget = parse_budget(epsilon=epsilon, delta=delta, rho=rho)
    given = [float(x) if x else None for x in (budget.epsilon, budget.delta, budget.rho)]
    whole = risk_of(given[0], given[1], given[2], group, releases, PEOPLE)
    if budget.delta is None:
        return whole
    # Some mechanisms spend ε and δ directly, and then ρ does not hold.
    return replace(whole, rho=None, with_zcdp=whole)


def risk_of(
    epsilon: float | None,
    delta: float | None,
    rho: float | None,
    group: int,
    releases: int,
    secrets: tuple[str, str] = CHANGES,
) -> Risk:
    """Scale a guarantee to a group and to repeated releases.

    A group of g is g neighbours in a row, which gives g·ε, δ·(1 + e^ε + … + e^((g-1)ε)) and g²·ρ.
    Releases add each of the three. Pure ε implies ρ = ε² / 2, which many releases make the better.
    """
    group, releases = check_count("group", group, MOST), check_count("releases", releases, MOST)
    if epsilon and not delta and rho is None and releases > 1:
        rho = epsilon**2 / 2
    if epsilon and delta and group > 1:
        bounded = group * epsilon < LARGEST_EXPONENT
        delta = delta * math.expm1(group * epsilon) / math.expm1(epsilon) if bounded else 1.0
    seen = "" if releases == 1 else f"sees {releases:,} such releases and "
    return Risk(
        epsilon and epsilon * group * releases,
        delta and min(delta * releases, 1.0),
        rho and rho * group**2 * releases,
        f"{seen}knows everything but whether {secrets[group > 1].format(group)}",
        releases,
    )


def largest(holds: Callable[[float], bool], low: float) -> float:
    """Just above the point, between `low` and 1, at which `holds` stops holding."""
    high = 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if middle < 1 and holds(middle) else (low, middle)
    return high


def _percent(share: float) -> str:
    """Rounded up, as it is an upper bound."""
    return f"{float(100 * rounded(share, 3, up=True)):g}%"


@dataclass(frozen=True, repr=False)
class Budgets:
    """Two budgets, either of which meets a target. Each is None if it would buy only noise."""

    epsilon: float | None
    delta: float | None
    rho: float | None

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __repr__(self) -> str:
        delta = f", delta={self.delta:g}" if self.delta else ""
        choices = [f"rho={self.rho:g}"] if self.rho else []
        choices += [f"epsilon={self.epsilon:g}{delta}"] if self.epsilon else []
        return f"Give each release {' or '.join(choices)}."


def budget_for(
    *,
    advantage: float | None = None,
    detection: float | None = None,
    false_alarms: float = FALSE_ALARMS,
    delta: float | None = None,
    group: int = 1,
    releases: int = 1,
) -> Budgets:
    """The largest ε (at `delta`) and the largest ρ, to three digits, whose `risk` meets a target.

    advantage: the most by which an attack's detection rate may exceed its false alarm rate.
    detection: or the most that an attack may detect at `false_alarms`.
    """
    if (advantage is None) == (detection is None):
        raise InputError("Give one target: advantage, such as 0.1, or detection, such as 0.02.")
    if detection is None:
        found = (1 + float(exact_number("advantage", advantage, 0, 1, "0.1"))) / 2
        alarms = 1 - found
    else:
        alarms = float(exact_number("false_alarms", false_alarms, FEWEST_ALARMS, 1, "0.01"))
        found = float(exact_number("detection", detection, 0, 1, "0.02"))
    if not alarms < found < 1:
        raise InputError(
            "The target must lie between chance and certainty: an advantage above 0, or a "
            "detection rate above false_alarms, and either below 1."
        )
    delta = float(parse_budget(epsilon=1, delta=delta).delta or 0) or None

    def most(least: Fraction, spent: Callable[[float], Risk]) -> float | None:
        def amount(position: float) -> float:
            return float(least) * 1e15**position

        def safe(position: float) -> bool:
            return not allows(spent(amount(position)), alarms, found)

        if not safe(0):
            return None
        return float(max(rounded(amount(largest(safe, 0) - 2**-40), 3, up=False), least))

    budgets = Budgets(
        most(MIN_EPSILON, lambda epsilon: risk_of(epsilon, delta, None, group, releases)),
        delta,
        most(MIN_RHO, lambda rho: risk_of(None, None, rho, group, releases)),
    )
    if budgets.epsilon is None and budgets.rho is None:
        raise InputError(
            "Even the least budget misses this target. Allow more risk, or fewer releases."
        )
    return budgets
