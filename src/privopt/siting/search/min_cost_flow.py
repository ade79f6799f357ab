"""Sharing people out among sites with capacities, at the least total cost.

Each site has a price, and everyone goes where cost plus price is least. While a site is too full,
people move along the cheapest chain of sites that ends in one with room, and prices rise to match
(successive shortest paths). The search runs over sites, which are few, and not over points.
"""

from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats, Singles
from privopt.numerics.compiling import kernel

# Shares this small are rounding errors.
DUST = 1e-13


@dataclass(frozen=True)
class Transport:
    """`flows[site, point]` is a share of all the people. Only a full site has a price above 0."""

    cost: float
    flows: Floats
    prices: Floats


def solve_transport(
    costs: Floats | Singles, shares: Floats, limits: Floats, prices: Floats | None = None
) -> Transport:
    """`costs` is (sites, points), and the limits must hold all the shares.

    Any prices give the same cost, but those of a similar problem give it much sooner.
    """
    limits = np.minimum(limits, 1.0)
    # One more point, which costs nothing anywhere, takes up the spare room.
    padded = np.zeros((len(shares) + 1, len(limits)))
    padded[:-1] = costs.T
    supplies = np.append(shares, max(limits.sum() - shares.sum(), 0.0))
    prices = np.zeros(len(limits)) if prices is None else prices.copy()
    flows = _balance(padded, supplies, limits, prices)[:, :-1]
    return Transport(float(np.einsum("ij,ij->", flows, costs)), flows, prices - prices.min())


@kernel
def _balance(costs: Floats, supplies: Floats, limits: Floats, prices: Floats) -> Floats:
    """Fill every site exactly, and update the prices in place. `costs` is (points, sites)."""
    count, sites = costs.shape
    flows, excess = np.zeros((sites, count)), np.empty(sites)
    members, sizes = np.empty((sites, count), np.int32), np.zeros(sites, np.int32)
    # The member of site a that moves most cheaply to site b, or -1 if that is not yet known.
    movers, tolls = np.full((sites, sites), -1, np.int32), np.empty((sites, sites))
    for site in range(sites):
        excess[site] = -limits[site]
    typical = 1e-250
    for point in range(count):
        home = 0
        for site in range(sites):
            if costs[point, site] + prices[site] < costs[point, home] + prices[home]:
                home = site
        flows[home, point], members[home, sizes[home]] = supplies[point], point
        sizes[home] += supplies[point] > 0
        excess[home] += supplies[point]
        typical += supplies[point] * costs[point, home]
    # Of chains that cost the same, the one with the fewest links ranks first. Otherwise a speck of
    # one point could be passed to and fro without end.
    reach, rank = np.empty(sites), np.empty(sites)
    settled, previous = np.empty(sites, np.int32), np.empty(sites, np.int32)
    for source in range(sites):
        while excess[source] > DUST:
            link = DUST * typical
            for site in range(sites):
                rank[site], settled[site] = np.inf, 0
                link = max(link, DUST * prices[site])
            reach[source], rank[source], here = 0.0, 0.0, source
            while here >= 0 and excess[here] >= 0:
                settled[here], following = 1, -1
                for site in range(sites):
                    if settled[site]:
                        continue
                    if movers[here, site] < 0:
                        tolls[here, site] = np.inf
                        for place in range(sizes[here]):
                            point = members[here, place]
                            toll = costs[point, site] - costs[point, here]
                            if toll < tolls[here, site]:
                                tolls[here, site], movers[here, site] = toll, point
                    step = tolls[here, site] + prices[site] - prices[here]
                    if rank[here] + step + link < rank[site]:
                        rank[site] = rank[here] + step + link
                        reach[site], previous[site] = reach[here] + step, here
                    if following < 0 or rank[site] < rank[following]:
                        following = site
                here = following
            if here < 0:
                break  # Every site is full, so the excess is a rounding error.
            for site in range(sites):
                if settled[site]:
                    prices[site] += reach[here] - reach[site]
            amount, site = min(excess[source], -excess[here]), here
            while site != source:
                amount = min(amount, flows[previous[site], movers[previous[site], site]])
                site = previous[site]
            excess[source] -= amount
            excess[here] += amount
            while here != source:
                before = previous[here]
                point = movers[before, here]
                if flows[here, point] == 0:
                    members[here, sizes[here]] = point
                    sizes[here] += 1
                    for site in range(sites):
                        toll = costs[point, site] - costs[point, here]
                        if movers[here, site] >= 0 and toll < tolls[here, site]:
                            tolls[here, site], movers[here, site] = toll, point
                flows[here, point] += amount
                flows[before, point] -= amount
                if flows[before, point] == 0:
                    sizes[before] -= 1
                    for place in range(sizes[before]):
                        if members[before, place] == point:
                            members[before, place] = members[before, sizes[before]]
                    for site in range(sites):
                        if movers[before, site] == point:
                            movers[before, site] = -1
                here = before
    return flows
