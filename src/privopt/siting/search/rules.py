"""What a planner may ask for beyond a number of sites: budgets, targets, closures and floors."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import public_numbers
from privopt.data.formats.header import plain
from privopt.data.public.sites import Sites, cell_numbers
from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Floats
from privopt.siting.objective import positive_number


@dataclass(frozen=True)
class Floor:
    """At least `share` of a group must be covered. Its `weights` sum to 1."""

    label: str
    weights: Floats
    share: float


@dataclass(frozen=True)
class Rules:
    """`costs` are the candidates' opening costs. The target and floors count within `radius`."""

    costs: Floats | None = None
    budget: float | None = None
    target: float | None = None
    close: int = 0
    floors: list[Floor] = field(default_factory=list)
    radius: float | None = None

    @property
    def k_is_a_limit(self) -> bool:
        return self.budget is not None or self.target is not None


def check_rules(
    candidates: Sites | None,
    existing: int,
    groups: Mapping[str, Floats],
    *,
    budget: float | None,
    costs: str | ArrayLike | None,
    target: float | None,
    close: int | None,
    at_least: Mapping[str, float] | None,
    radius: float | None,
) -> Rules:
    if close is not None:
        if not existing:
            raise InputError("close needs existing sites to choose among.")
        close = check_count("close", close, existing)
    needs: dict[str, object] = {"budget": budget, "costs": costs}
    if not close:
        needs |= {"target": target, "at_least": at_least or None}
    for name, given in needs.items():
        if given is not None and candidates is None:
            raise InputError(f"{name} needs a list of candidates to choose from.")
    if close == existing and candidates is None:
        raise InputError(f"close={close} leaves no site open. Lower it, or add candidates.")
    prices = None
    if candidates is not None:
        prices = _opening_costs(candidates, costs, needed=budget is not None or target is not None)
    if budget is not None:
        budget = positive_number("budget", budget)
        if prices is None:
            raise InputError(
                "budget needs opening costs. Give costs=, as a column of the list of candidates "
                "or a number for each."
            )
        if (close or 0) == existing and prices.min() > budget:
            raise InputError(
                f"A budget of {budget:,.10g} opens no site: the cheapest costs "
                f"{prices.min():,.10g}. Raise the budget."
            )
    floors = _floors({} if at_least is None else at_least, groups)
    if floors and radius is None:
        raise InputError("at_least needs a radius: how near a site must be to count.")
    return Rules(
        prices,
        budget,
        None if target is None else _share("target", target),
        close or 0,
        floors,
        None if radius is None else positive_number("radius", radius),
    )


def _share(name: str, value: float) -> float:
    if (share := positive_number(name, value)) > 1:
        raise InputError(f"{name} must be a share of at most 1, such as 0.9, not {value!r}.")
    return share


def _floors(at_least: Mapping[str, float], groups: Mapping[str, Floats]) -> list[Floor]:
    if not isinstance(at_least, Mapping):
        raise InputError("at_least must give a share for each group, such as {'65+': 0.9}.")
    floors = []
    for label, share in at_least.items():
        if str(label) not in groups:
            remedy = f"Its groups are {list(groups)}." if groups else "Release it with by=."
            raise InputError(f"This coreset has no group {label!r}. {remedy}")
        weights = np.maximum(groups[str(label)], 0.0)
        if not weights.any():
            raise InputError(f"The group {label!r} has no weight here. Leave it out of at_least.")
        floors.append(Floor(repr(label), weights / weights.sum(), _share("at_least", share)))
    return floors


def _opening_costs(sites: Sites, given: str | ArrayLike | None, *, needed: bool) -> Floats | None:
    if given is not None and not isinstance(given, str):
        costs = public_numbers("costs", given)
        if costs.shape not in ((), (len(sites),)) or (costs < 0).any():
            raise InputError("costs must name a column, or be a number from 0 for each candidate.")
        return np.broadcast_to(costs, len(sites))
    columns = sites.columns
    name = next((each for each in columns if plain(each) == plain(given or "cost")), None)
    if name is None:
        if given is None:
            return None
        raise InputError(
            f"The candidates have no column {given!r}. Name one of {list(columns)}, or give "
            "costs as numbers."
        )
    costs = cell_numbers(columns[name])
    if (valid := np.isfinite(costs) & (costs >= 0)).all():
        return costs
    if given is None and not needed:
        return None
    row = int(valid.argmin())
    raise InputError(
        f"The candidate {sites.names[row]!r} has {columns[name][row]!r} under {name!r}. Write "
        "each opening cost as a plain number from 0, such as 250000, or set decimal."
    )
