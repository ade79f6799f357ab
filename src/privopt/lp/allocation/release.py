"""Jointly private allocation: share out goods by posting private prices.

Neighbours differ by adding or removing one agent. Each round posts prices and releases the total
demand with noise; one agent moves it by at most UNIT (see mechanism.py), and the rounds compose
through the meter. All else in the release follows from those noisy totals. A bundle depends only
on the release and its agent's values, so everybody else's bundles together reveal no more about an
agent than the release does.

Capacity. Bundles are the mean of the last rounds' requests. Its total is measured with noise, and
each good is rationed as if the truth were a margin above that. Truncated noise never exceeds its
margin, and other noise does so for one good with probability at most (1 - confidence) / goods.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import public_numbers
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.schema import Label, Schema
from privopt.docstrings import documented
from privopt.errors import InputError, check_number
from privopt.lp.allocation.auction import Auction
from privopt.lp.allocation.market import VALUE_COLUMNS, Market
from privopt.lp.allocation.mechanism import AgentDemand, ValueColumns, is_table
from privopt.lp.solution import CONFIDENCE
from privopt.measure.statements import LAYOUT, identifier_rules
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath

MAX_GOODS = 100_000


@documented(layout=VALUE_COLUMNS)
def allocate(
    values: Any,
    capacities: ArrayLike | Mapping[Any, float],
    *,
    person: str | Unstated | None = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    good: str | None = None,
    value: str = "value",
    confidence: float = CONFIDENCE,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Market:
    """Share out goods among agents, by releasing private prices.

    Each agent takes up to one unit in all, and the aim is the largest total value. The prices may
    be published. An agent's own shares reveal their values, and are for that agent alone.

    Parameters
    ----------
    values : array, sparse matrix, path, File or data frame
        What a unit of each good is worth to each agent. A value that is blank or not above 0 means
        no interest. An array has the shape (n_agents, n_goods).
    capacities : list or dict
        The public supply of each of up to 100,000 goods, in order or by name.
    {layout}
    {identifiers}
    confidence : float, default 0.999999
        The least probability, from 0.5 to 1, that no good is given out beyond its capacity. To
        ask for 1 you need a `delta`.
    {budget}

    Returns
    -------
    Market
        The prices. `Market.bundle` and `Market.bundles` turn them into agents' shares.

    Examples
    --------
    >>> values = np.random.default_rng(0).random((3000, 2))
    >>> market = po.lp.allocate(values, [500, 800], epsilon=1, delta=1e-6, confidence=1)
    >>> bool((market.bundle(values).sum(axis=0) <= [500, 800]).all())
    True
    """
    owners = Owners(person, identifiers, unidentified)
    goods, supply = _check_capacities(capacities)
    confidence = check_number("confidence", confidence, 0.5, 1)
    layout = None
    if is_table(values, owners, good):
        layout = ValueColumns.of(goods, len(supply), owners, good, value)
    with open_meter("allocation", epsilon, delta, rho, ledger, share) as meter:
        if confidence == 1:
            if not meter.as_epsilon().delta:
                raise InputError(
                    "Certainty needs a delta to spend. Set delta, or lower confidence."
                )
            meter.spend_as_epsilon(delta=True)
        agents = AgentDemand(values, layout, supply, meter)
        auction = Auction(agents, supply, meter, confidence)
        history, softness, demand = auction.run()
        most = demand + auction.margin
        rations = np.divide(supply, most, out=np.ones(len(supply)), where=most > supply)
        used = np.maximum(demand, 0) * rations
        statement = _statement(meter, layout, supply, auction.margin, agents.findings)
        return Market(
            history, softness, rations, used, supply, goods, confidence, statement=statement
        )


def _check_capacities(capacities: Any) -> tuple[tuple[Label, ...] | None, Floats]:
    named = dict(capacities.items()) if hasattr(capacities, "items") else None
    supply = public_numbers("capacities", capacities if named is None else list(named.values()))
    if supply.ndim != 1 or not 1 <= len(supply) <= MAX_GOODS or supply.min() < 0:
        raise InputError(f"capacities must list a number from 0 up for 1 to {MAX_GOODS:,} goods.")
    if named is None:
        return None, supply
    return tuple(Schema({"capacities": capacities.keys()}).labels("capacities")), supply


def _statement(
    meter: Meter,
    layout: ValueColumns | None,
    supply: Floats,
    margin: float,
    findings: tuple[str, ...],
) -> Statement:
    who = "who is one row of values"
    public = [f"The {len(supply):,} goods, with their names and capacities."]
    rules = ["A value that is blank or not above 0 means no interest in that good."]
    if layout is not None:
        public.append(LAYOUT)
        rules.append("A row with an unreadable value, or a good that is not listed, is dropped.")
        if layout.owners.identified:
            who = f"with all their rows, identified by the column {layout.owners.column!r}"
            rules.append("Of an agent's values for one good, the largest counts.")
            rules += identifier_rules(layout.owners)
    if small := int(((supply > 0) & (supply < 10 * margin)).sum()):
        findings += (
            f"The margin for noise is over a tenth of the capacity of {small:,} of the goods, so "
            "much of them may go unused. Raise the budget, or pool small goods.",
        )
    return meter.statement(
        protects=f"Adding or removing one agent, {who}. The number of agents is private too.\n"
        "Bundles are jointly private: an agent's own reveals their values, while all the others "
        "together reveal no more of them than this release does.",
        public=tuple(public),
        rules=tuple(rules),
        findings=findings,
    )
