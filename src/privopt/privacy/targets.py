"""The largest budget whose risk meets a target."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from privopt.errors import InputError
from privopt.privacy.budget import MIN_EPSILON, MIN_RHO, exact_number, parse_budget, rounded
from privopt.privacy.risk import FALSE_ALARMS, FEWEST_ALARMS, Risk, allows, largest, risk_of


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
