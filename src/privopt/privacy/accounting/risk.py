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

from privopt.docstrings import documented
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
ENTRIES = {
    "alarms": """
        false_alarms : float, default 0.01
            How often the attack wrongly flags a person who is not in the data, from 1e-12 to 1.
    """,
    "scope": """
        group : int, default 1
            How many people the attacker asks about together, such as a household.
        releases : int, default 1
            How many releases the attacker sees, each with the same budget.
    """,
}


@dataclass(frozen=True, repr=False)
class Risk:
    """Upper bounds on the success of any attack, from `risk` or `Statement.risk`.

    The attacker knows everything except whether one person is in the data. Print the result to
    read the bounds in words. :doc:`Risk </methods/risk>` derives them.

    Attributes
    ----------
    accuracy : float
        The most often that the attacker guesses right, starting from even odds. A coin gets 0.5.
    advantage : float
        The most by which an attack's detection rate can exceed its false alarm rate. It equals
        ``2 * accuracy - 1``.
    epsilon, delta, rho : float or None
        The guarantee in effect, for the whole group and over all the releases.
    attacker : str
        What the attacker knows and sees, in words.
    releases : int
        How many releases the attacker sees.
    with_zcdp : Risk or None
        When `risk` is given `epsilon` and `delta`: the smaller risk of those releases whose
        statement says "accounted as zCDP".

    Examples
    --------
    >>> risk = po.risk(epsilon=1)
    >>> round(risk.accuracy, 2), round(risk.detection(false_alarms=0.001), 4)
    (0.73, 0.0027)
    >>> risk.lines()[-1]
    'A test that raises 1% false alarms finds at most 2.72% of true cases.'
    >>> round(risk.to_dict()["advantage"], 2)
    0.46
    """

    epsilon: float | None
    delta: float | None
    rho: float | None
    attacker: str  # What they know and see, in words.
    releases: int = 1
    with_zcdp: "Risk | None" = None

    @documented(**ENTRIES)
    def detection(self, false_alarms: float = FALSE_ALARMS) -> float:
        """Bound how often an attack flags a person who is in the data.

        The same figure bounds how often an attack guesses a person's secret, if it could guess
        that secret at the rate `false_alarms` without their data.

        Parameters
        ----------
        {alarms}

        Returns
        -------
        float
            The highest possible detection rate, from 0 to 1.
        """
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

    @documented(**ENTRIES)
    def lines(self, false_alarms: float = FALSE_ALARMS) -> list[str]:
        """Put the bounds into words.

        Parameters
        ----------
        {alarms}

        Returns
        -------
        list of str
            The lines that printing shows.
        """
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

    @documented(**ENTRIES)
    def to_dict(self, false_alarms: float = FALSE_ALARMS) -> dict[str, Any]:
        """Return the bounds as plain data, as ``privopt risk --json`` prints them.

        Parameters
        ----------
        {alarms}

        Returns
        -------
        dict
            The attributes, with "false_alarms" and the "detection" rate that goes with it.
        """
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


@documented(**ENTRIES)
def risk(
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    group: int = 1,
    releases: int = 1,
) -> Risk:
    """Say what an attacker can do, at most, with any release that has this budget.

    This reads no data and spends nothing.

    Parameters
    ----------
    {privacy}
    {scope}

    Returns
    -------
    Risk
        Upper bounds on the success of any attack.

    See Also
    --------
    budget_for : The reverse: find the budget for a risk that you can accept.

    Examples
    --------
    >>> po.risk(epsilon=0.1)
    Suppose that an attacker knows everything but whether one person is in the data.
    From even odds, they guess right at most 52.5% of the time. A coin gets 50%.
    A test that raises 1% false alarms finds at most 1.11% of true cases.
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


@documented(**ENTRIES)
def budget_for(
    *,
    advantage: float | None = None,
    detection: float | None = None,
    false_alarms: float = FALSE_ALARMS,
    delta: float | None = None,
    group: int = 1,
    releases: int = 1,
) -> Budgets:
    """Find the largest budget whose `risk` stays within a target.

    Give either `advantage` or `detection`. This reads no data and spends nothing.

    Parameters
    ----------
    advantage : float, optional
        The most by which an attack's detection rate may exceed its false alarm rate. At 0.1, an
        attacker who starts from even odds guesses right at most 55% of the time.
    detection : float, optional
        The most often that an attack may flag a person who is in the data, at `false_alarms`.
    {alarms}
    delta : float, optional
        The δ to go with the ε that is found. By default that ε is for pure differential privacy.
    {scope}

    Returns
    -------
    Budgets
        Two budgets for each release, either of which meets the target: ``epsilon`` with ``delta``,
        and ``rho``. They are rounded down to three digits. One is None if it would be below the
        least budget allowed. Its ``to_dict()`` has the same three names.

    Examples
    --------
    >>> po.budget_for(advantage=0.1, group=4)
    Give each release rho=0.00125 or epsilon=0.0501.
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
