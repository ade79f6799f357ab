"""How often the intervals for travel times hold the truth, and how wide they are.

FOLDER has Porto Alegre's hexagons, from the sample data of r5r: poa_zones.csv (id, lon, lat,
population), poa_sites.csv (name, lon, lat) and poa_minutes.csv.gz (from_id, to_id and
travel_time_p50). Each run draws people from the populations afresh, and releases them.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import privopt as po
from privopt.siting.search import capacitated, discrete, listed

K, RADIUS, ROOM = 8, 8, 1.05
BANDS = {"age": ["young", "old"]}
# The searches stop at their first local optimum, so that hundreds of runs take minutes.
discrete.MAX_SHAKES = capacitated.MAX_SHAKES = listed.WORK = 0


class City:
    def __init__(self, folder):
        self.table = pd.read_csv(folder / "poa_zones.csv")
        self.zones = po.Zones(self.table, id="id")
        self.sites = pd.read_csv(folder / "poa_sites.csv")
        pairs = pd.read_csv(folder / "poa_minutes.csv.gz")
        self.drive = po.Travel(pairs, unit="min")
        wide = pairs.pivot_table("travel_time_p50", "from_id", "to_id")
        self.minutes = wide.reindex(self.table.id).fillna(np.inf)

    def people(self, count, rng):
        table = self.table
        homes = rng.choice(len(table), count, p=table.population / table.population.sum())
        ages = rng.choice(BANDS["age"], count, p=[0.8, 0.2])
        return pd.DataFrame(
            {"id": range(count), "home": homes, "zone": table.id.to_numpy()[homes], "age": ages}
        )

    def trips(self, sites, people):
        """Each trip's site, minutes and people. A plan's own split applies if sites are full."""
        counts = np.bincount(people.home, minlength=len(self.table))
        if isinstance(sites, po.Plan) and (split := sites.trips).limited:
            return split.sites, split.costs, split.shares * counts[split.origins]
        minutes = self.minutes[[*(sites.names if isinstance(sites, po.Plan) else sites.name)]]
        routed = np.isfinite(least := minutes.to_numpy().min(axis=1))
        return minutes.to_numpy().argmin(axis=1)[routed], least[routed], counts[routed]

    def truth(self, sites, people):
        where, minutes, counts = self.trips(sites, people)
        return {
            "mean": np.average(minutes, weights=counts),
            "coverage": counts[minutes <= RADIUS].sum() / len(people),
            "unreachable": 1 - counts.sum() / len(people),
            "loads": np.bincount(where, counts, K),
        }


def run(city, count, budget, seed, solve=True):
    """Yield each figure's sites, name, estimate and true value."""
    people = city.people(count, np.random.default_rng(seed))
    reading = {"person": "id", "domain": city.zones, "zone": "zone", **budget}
    with po.testing.seeded_noise(seed):
        grouped = po.coreset(people, by=BANDS, **reading) if solve else None
        release = po.coreset(people, **reading)
    options = {"candidates": city.sites, "travel": city.drive, "exact": False}
    limited = options | {"candidates": city.sites.iloc[::10], "capacity": ROOM * count / K}
    cases = {"fixed": (release, city.sites.iloc[::15])}
    if solve:
        cases |= {
            "least mean": (release, release.solve(K, **options)),
            "most coverage": (release, release.solve(K, "coverage", radius=RADIUS, **options)),
            "capacities": (release, release.solve(K, **limited)),
            "least mean, for the old": (grouped.where(age="old"), grouped.solve(K, **options)),
        }
    for case, (view, sites) in cases.items():
        own = people if view is release else people[people.age == "old"]
        truth, travel = city.truth(sites, own), {"travel": city.drive}
        yield case, "mean", view.cost(sites, **travel), truth["mean"]
        yield case, "coverage", view.coverage(sites, RADIUS, **travel), truth["coverage"]
        yield case, "unreachable", view.unreachable(sites, **travel), truth["unreachable"]
        loads = view.loads(sites, **travel)
        for *load, true in zip(loads, loads.low, loads.high, truth["loads"], strict=True):
            yield case, "loads", load, true
        rival = city.sites.iloc[7::15]
        gap = truth["mean"] - city.truth(rival, own)["mean"]
        yield case, "compare", view.compare(sites, rival, **travel), gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--fixed", action="store_true", help="Only the fixed sites.")
    args = parser.parse_args()
    city, held, widths = City(args.folder), defaultdict(list), defaultdict(list)
    for seed in range(args.runs):
        for case, figure, (_, low, high), true in run(
            city, args.people, {"epsilon": args.epsilon}, seed, not args.fixed
        ):
            held[case, figure].append(low - 1e-9 <= true <= high + 1e-9)
            if figure == "mean":
                widths[case].append((high - low) / 2 / true)
    table = pd.Series({key: np.mean(each) for key, each in held.items()}).unstack()
    table["half-width of the mean"] = pd.Series({key: np.mean(w) for key, w in widths.items()})
    print(table.to_string(float_format="{:.2%}".format))


if __name__ == "__main__":
    main()
