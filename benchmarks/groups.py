"""Groups, zones and weights on the demo town: how wide their intervals are, and how often right.

`widths` divides the width of each of five groups' intervals by that of the group released alone
with the whole budget. `cover` counts how often an interval holds the truth, for fixed sites and for
sites chosen from the same release. On zones, the truth is measured from each zone's point.
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd

import privopt as po
from privopt.demo import postcodes
from privopt.demo.town import TOWN, homes, site_lists

SHARES = [0.4, 0.3, 0.15, 0.1, 0.05]
BY = {"group": range(len(SHARES))}
FIXED = site_lists()["proposal-a"]
RADIUS, MINUTES, MOST = 3, 10, 10
NORTH = (TOWN.west, TOWN.center[1], TOWN.east, TOWN.north)


def town(people, zoned):
    """One row each, and the arguments that release them. Later groups live farther out."""
    places, rng = homes(people), np.random.default_rng(0)
    remoteness = np.linalg.norm((places - TOWN.center) * TOWN.scale, axis=1)
    ranks = (remoteness + rng.normal(0, 0.4, people)).argsort().argsort() / people
    rows = pd.DataFrame(
        {"group": np.searchsorted(np.cumsum(SHARES), ranks), "need": rng.exponential(4, people)}
    )
    where = {"domain": TOWN, "columns": ["lon", "lat"]}
    if zoned:
        rows["zone"] = postcodes.postcode_of(places)
        points = pd.DataFrame(places, columns=["lon", "lat"]).groupby(rows.zone).mean()
        places = points.loc[rows.zone].to_numpy()
        where = {"domain": po.Zones(points.reset_index(), id="zone"), "zone": "zone"}
    return rows.assign(lon=places[:, 0], lat=places[:, 1]), where


def release(rows, seed, **options):
    with po.testing.seeded_noise(seed):
        return po.coreset(rows, person=None, **options)


def distances(rows, domain, sites):
    places, sites = domain.embed(rows[["lon", "lat"]].to_numpy()), domain.embed(np.array(sites))
    return domain.distance(np.linalg.norm(places[:, None] - sites, axis=2).min(axis=1))


def figures(view, sites):
    return {
        "people": view.people,
        "mean": view.cost(sites),
        "covered": view.coverage(sites, RADIUS),
    }


def widths(rows, where, runs):
    spans = np.zeros((2, len(SHARES), 3))
    for seed in range(runs):
        together = release(rows, seed, by=BY, **where)
        for group in BY["group"]:
            alone = release(rows[rows.group == group], seed, **where)
            for at, view in enumerate((together.where(group=group), alone)):
                spans[at, group] += [high - low for _, low, high in figures(view, FIXED).values()]
    ratios = (spans[0] / spans[1]).max(axis=0)
    return dict(zip(("people", "mean", "covered"), map("{:.2f}".format, ratios), strict=True))


def cover(rows, where, runs):
    held, domain = defaultdict(list), where["domain"]
    plots = postcodes.plots()

    def judge(name, found, lengths, weights, radius=RADIUS):
        routed = np.isfinite(lengths)
        truths = (
            weights.sum(),
            np.average(lengths[routed], weights=weights[routed]),
            np.average(lengths <= radius, weights=weights),
        )
        for figure, truth, kind in zip(found, truths, ("people", "mean", "covered"), strict=True):
            if figure is not None:
                held[name, kind].append(figure.low - 1e-9 <= truth <= figure.high + 1e-9)

    def judge_groups(name, coreset, sites, lengths, radius=RADIUS):
        table = coreset.breakdown(sites, by="group", radius=radius).rows
        for group in BY["group"]:
            own = lengths[rows.group == group]
            judge(f"groups, {name}", table[group][1:4], own, np.ones(len(own)), radius)
        judge(f"everybody, {name}", table[-1][1:4], lengths, np.ones(len(lengths)), radius)

    fixed, need = distances(rows, domain, FIXED), rows.need.clip(upper=MOST).to_numpy()
    last = (rows.group == len(SHARES) - 1).to_numpy()
    for seed in range(runs):
        coreset = release(rows, seed, by=BY, **where)
        judge_groups("fixed", coreset, FIXED, fixed)
        plan = coreset.solve(8, candidates=plots)
        judge_groups("chosen", coreset, plan, distances(rows, domain, plan))
        north = ((rows.group == 1) & (rows.lat >= NORTH[1])).to_numpy()
        view = coreset.where(group=1).within(NORTH)
        judge(
            "a group in an area", figures(view, FIXED).values(), fixed[north], np.ones(north.sum())
        )
        view = coreset.where(group=len(SHARES) - 1)
        for objective, radius in ("median", None), ("coverage", RADIUS):
            plan = view.solve(8, objective, radius=radius, candidates=plots, exact=False)
            lengths = distances(rows[last], domain, plan)
            name = f"the smallest group, chosen for its {objective}"
            judge(name, figures(view, plan).values(), lengths, np.ones(last.sum()))
        if "zone" in where:
            minutes = postcodes.drive_minutes(plots)
            travel = po.Travel(minutes[np.array(domain.ids, int)])
            plan = coreset.solve(8, candidates=plots, travel=travel)
            lengths = minutes[:, plan.chosen].min(axis=1)[rows.zone]
            judge_groups("chosen by drive time", coreset, plan, lengths, MINUTES)
        weighted = release(rows, seed, weight="need", most=MOST, **where)
        judge("weighted, fixed", figures(weighted, FIXED).values(), fixed, need)
        plan = weighted.solve(8, candidates=plots)
        lengths = distances(rows, domain, plan)
        judge("weighted, chosen", figures(weighted, plan).values(), lengths, need)
    return (100 * pd.Series({key: np.mean(each) for key, each in held.items()}).unstack()).round(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["widths", "cover"])
    parser.add_argument("--domains", default="zones,region")
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--delta", type=float)
    options = parser.parse_args()
    for name in options.domains.split(","):
        rows, where = town(options.people, name == "zones")
        where |= {"epsilon": options.epsilon, "delta": options.delta}
        measure = widths if options.measure == "widths" else cover
        print(name, measure(rows, where, options.runs), sep="\n", flush=True)


if __name__ == "__main__":
    main()
