"""Zones, groups and weights, against people who are in many of them at once."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from districts import AREA, BANDS, centres, residents, squares
from replay import Leak, check_sensitivity, record, replay

import privopt as po
from privopt.measure import groups

ROWS, ZONES = residents(400), po.Zones(centres(), id="code")
# Some residents are in the lake, and some of those near enough to its shore to be moved.
SHORE = po.Region.from_geometry(
    shapely.box(10, 50, 11, 51) - shapely.Point(10.25, 50.45).buffer(0.15), tolerance=3
)
PLACES = {
    "points": {"domain": ZONES},
    "boundary": {"domain": SHORE},
    "names": {"domain": ZONES, "zone": "code"},
    "polygons": {"domain": po.Zones(squares(), id="code")},
    "tree": {"domain": AREA},
}
WEIGHTS = {"people": {}, "need": {"weight": "need", "most": 3}, "rows": {"weight": 1, "most": 3}}


def newcomer(count, **cells):
    return pd.concat([ROWS, residents(count, seed=1).assign(id=-1, **cells)])


NEIGHBOURS = [
    newcomer(1, need=1e300),
    newcomer(30),
    newcomer(6, age=["young", "old", None] * 2, need=[1e308, 1e308, -1e308, -5, np.inf, np.nan]),
    newcomer(3, code=["nowhere", None, "000001"], lon=[np.nan, 99, 11.01], need=[9, 9, 1e-300]),
]


def loss(one, other, pure):
    """The ε or ρ between two runs, over every step of every group."""
    total = Fraction(0)
    for (step, _), *pair in zip(
        one.tape.calls, one.tape.statistics, other.tape.statistics, strict=True
    ):
        moves = (pair[0] - pair[1]).ravel()
        ratios = [Fraction(abs(move), step.scale) for move in moves[moves != 0].tolist()]
        total += sum(ratios) if pure else sum(ratio**2 for ratio in ratios) / 2
    return total


def check(options, neighbours=NEIGHBOURS, start=ROWS):
    def release(rows):
        return po.coreset(rows, person="id", **{"by": BANDS} | options)

    original = record(release, start)
    statement, losses = original.result.statement, []
    for neighbour in neighbours:
        other = replay(release, neighbour, original)
        check_sensitivity(original, other)
        losses.append(loss(original, other, statement.rho is None))
    if max(losses) > (budget := statement.rho or statement.epsilon):
        raise Leak(f"A person loses {float(max(losses))}.")
    return max(losses) / budget


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("place", PLACES)
def test_nobody_loses_more_than_the_budget(place, weight):
    budget = {"epsilon": 2} if weight == "need" else {"rho": 0.5}
    assert check(PLACES[place] | WEIGHTS[weight] | budget) > (0.05 if weight == "rows" else 0.5)


def test_a_person_who_counts_in_full_in_each_group_is_caught(monkeypatch):
    monkeypatch.setattr(groups, "capped_shares", lambda _, amounts: (np.minimum(amounts, 1), 0))
    spread = newcomer(3, age=["young", "old", None], need=3.0)
    with pytest.raises(Leak, match="A person loses"):
        check(PLACES["tree"] | WEIGHTS["need"] | {"epsilon": 2}, [spread])


@pytest.mark.parametrize("budget", [{"epsilon": 2}, {"rho": 0.5}])
def test_a_boundary_in_another_coordinate_system(budget):
    def in_metres(rows):
        projection = pyproj.Transformer.from_crs(4326, 25832, always_xy=True)
        x, y = projection.transform(rows.lon.to_numpy(), rows.lat.to_numpy())
        return rows[["id"]].assign(x=x, y=y)

    start = in_metres(ROWS)
    lost = pd.DataFrame({"id": -1, "x": [1e300, -1e9, np.nan, start.x[0]], "y": start.y[0]})
    options = {"domain": SHORE, "crs": 25832, "columns": ["x", "y"], "by": None} | budget
    assert check(options, [*map(in_metres, NEIGHBOURS), pd.concat([start, lost])], start) > 0.5
