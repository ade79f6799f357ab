"""Private plans beside PySAL spopt's, on real geography, and one very large problem.

Usage: python benchmarks/siting_spopt.py FOLDER [sf] [poa] [large]. It needs spopt and highspy.
FOLDER holds spopt's San Francisco test data as sf_tracts.csv, sf_sites.csv and sf_metres.csv, and
r5r's Porto Alegre sample as poa_zones.csv (id, lon, lat, population), poa_sites.csv (name, lon,
lat) and poa_minutes.csv.gz (from_id, to_id, travel_time_p50).
"""

import argparse
import resource
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from timing import timed

import privopt as po

RELEASES = 20


def release(zones, population):
    """One row for each person, counted at ε = 1."""
    people = pd.DataFrame({"zone": np.repeat(zones.ids, population)})
    return po.coreset(people, domain=zones, zone="zone", person=None, epsilon=1)


def with_spopt(table, weights, k, radius):
    import pulp
    from spopt.locate import MCLP, PMedian

    if radius is None:
        model = PMedian.from_cost_matrix(table, weights, p_facilities=k)
    else:
        model = MCLP.from_cost_matrix(table, weights, radius, p_facilities=k)
    model.solve(pulp.HiGHS(msg=False, gapRel=1e-6), results=False)
    return [site for site, opened in enumerate(model.fac_vars) if opened.value() > 0.5]


def cost(table, weights, sites, radius):
    trips = table[:, sites].min(axis=1)
    return np.average(trips if radius is None else trips > radius, weights=weights)


def goal(radius):
    return {} if radius is None else {"objective": "coverage", "radius": radius}


def san_francisco(folder):
    """spopt sees the true populations, and privopt only a release."""
    tracts = pd.read_csv(folder / "sf_tracts.csv", dtype={"NAME": str})
    stores = pd.read_csv(folder / "sf_sites.csv")[["NAME", "long", "lat"]]
    pairs = pd.read_csv(folder / "sf_metres.csv", dtype={"DestinationName": str})
    wide = pairs.pivot(index="DestinationName", columns="name", values="distance")
    table, names = wide.loc[tracts.NAME, stores.NAME].to_numpy(), stores.NAME.to_numpy()
    zones = po.Zones(tracts, id="NAME", columns=["long", "lat"])
    travel = po.Travel(pairs, origin="DestinationName", site="name", cost="distance")
    releases = [release(zones, tracts.POP2000) for _ in range(RELEASES)]
    print("| San Francisco | Releases that give spopt's sites |\n|---|---|")
    for title, k, radius, options in [
        ("p-median, 4 sites", 4, None, {"k": 4, "candidates": stores}),
        ("p-median, 8 sites", 8, None, {"k": 8, "candidates": stores}),
        ("Coverage within 5 km, 4 sites", 4, 5000, {"k": 4, "candidates": stores}),
        ("Coverage within 2 km, 6 sites", 6, 2000, {"k": 6, "candidates": stores}),
        ("Close 3 of 16", 13, None, {"close": 3, "existing": stores}),
    ]:
        best = set(names[with_spopt(table, tracts.POP2000.to_numpy(), k, radius)])
        plans = [cs.solve(travel=travel, **options, **goal(radius)) for cs in releases]
        print(f"| {title} | {sum(set(plan.names) == best for plan in plans)} of {RELEASES} |")


def porto_alegre(folder):
    """Both solve one release, so their objectives must agree."""
    hexagons, sites = (pd.read_csv(folder / f"poa_{name}.csv") for name in ("zones", "sites"))
    pairs = pd.read_csv(folder / "poa_minutes.csv.gz")
    cs = release(po.Zones(hexagons, id="id"), hexagons.population)
    wide = pairs.pivot(index="from_id", columns="to_id", values="travel_time_p50")
    table = wide.reindex(index=hexagons.id, columns=sites.name).to_numpy()
    weights = cs.summary.origin_people()
    used = (weights > 0) & np.isfinite(table).any(axis=1)  # spopt needs a route for everybody.
    table, weights = np.nan_to_num(table[used], nan=1e4), weights[used]
    options = {"candidates": sites, "travel": po.Travel(pairs), "exact": True}
    cs.solve(2, **options)
    print("| Porto Alegre | privopt | spopt | Ratio of times |\n|---|---|---|---|")
    for title, k, radius in [
        ("Coverage within 5 minutes, 10 sites", 10, 5),
        ("p-median, 20 sites", 20, None),
    ]:
        plan, ours = timed(cs.solve, k, **options, **goal(radius))
        best, theirs = timed(with_spopt, table, weights, k, radius)
        print(
            f"| {title} | {cost(table, weights, plan.chosen, radius):.6f} in {ours:.2f} s"
            f"{'' if plan.optimal else ', unproven'} "
            f"| {cost(table, weights, best, radius):.6f} in {theirs:.1f} s | {theirs / ours:.0f} |",
            flush=True,
        )


def large(_):
    """Generated zones and driving minutes, with no route past 45 minutes."""
    rng = np.random.default_rng(0)
    points, sites = (rng.uniform([10, 50], [11, 51], (count, 2)) for count in (100_000, 500))
    zones = po.Zones(pd.DataFrame(points, columns=["lon", "lat"]).reset_index(), id="index")
    cs = release(zones, rng.poisson(rng.lognormal(2.5, 0.7, len(points))))
    travel = po.Travel(100 * cdist(points, sites), no_route=45)
    costs = rng.uniform(1, 3, len(sites))
    print(
        "| 100,000 zones, 500 candidates | Sites | Time | Peak memory so far |\n|---|---|---|---|"
    )
    for title, options in {
        "p-median": {"k": 20},
        "Coverage": {"k": 20, **goal(10)},
        "p-median under a budget": {"budget": 30, "costs": costs},
        "Fewest sites for 90%": {"target": 0.9, **goal(15)},
    }.items():
        plan, seconds = timed(cs.solve, candidates=sites, travel=travel, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"| {title} | {plan.k} | {seconds:.0f} s | {peak:.1f} GB |", flush=True)


def main():
    parts = {"sf": san_francisco, "poa": porto_alegre, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.folder)


if __name__ == "__main__":
    main()
