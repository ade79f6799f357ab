"""Simulated inputs for everything.py. Each is made when a case first names it."""

import inspect
import json
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import privopt as po

BUDGET = {"epsilon": 1, "delta": 1e-6}
PATIENTS = {"person": "patient", **BUDGET}
PERIODS = 4
SQUARE = po.Box([-1, -1], 1)
COLUMNS = dict(zip("abcdefghij", (2, 3, 5, 7, 9, 12, 16, 24, 40, 60), strict=True))
BANDS = ["child", "adult", "senior"]
PROFILE = {
    "bill": {"range": [0, 1e7]},
    "nights": {"range": [0, 365]},
    "paid": "labels",
    "band": BANDS,
}


def cube(points):
    return {"domain": po.Box(-np.ones(points.shape[1]), 1), **BUDGET}


def mixture(rng, rows, dimension):
    """Forty groups of unequal size and spread, which overlap."""
    groups = rng.choice(40, rows, p=rng.dirichlet(np.full(40, 2)))
    points = rng.standard_normal((rows, dimension))
    points *= rng.uniform(0.05, 0.2, (40, 1))[groups]
    points += rng.normal(0, 0.25, (40, dimension))[groups]
    return points.clip(-1, 1, out=points)


def codes(rng, rows):
    """Ten columns that share one hidden factor."""
    hidden = 0.6 * rng.random((rows, 1)) + 0.4 * rng.random((rows, len(COLUMNS)))
    return pd.DataFrame((hidden * list(COLUMNS.values())).astype(int), columns=list(COLUMNS))


def visits(rng, plane, places):
    """About three for each patient, on the plane taken as degrees."""
    count = len(plane)
    return pd.DataFrame(
        {
            "patient": rng.integers(count // 3, size=count),
            "longitude": plane[:, 0],
            "latitude": plane[:, 1],
            "zone": cKDTree(places[["longitude", "latitude"]]).query(plane)[1],
            "ward": rng.integers(50, size=count),
            "band": rng.choice(BANDS, count),
            "bill": rng.lognormal(5 + 2 * plane[:, 0], 1).round(2),
            "nights": rng.poisson(np.exp(1 + 2 * plane[:, 1])),
            "paid": rng.choice(["card", "cash", "cheque", "insurer"], count),
        }
    )


def listed(rng, count):
    longitude, latitude = rng.uniform(-1, 1, (2, count))
    return pd.DataFrame({"id": range(count), "longitude": longitude, "latitude": latitude})


def drives(rng, places, plots):
    minutes = 100 * cdist(*(each[["longitude", "latitude"]] for each in (places, plots)))
    origins, sites = np.indices(minutes.shape).reshape(2, -1)
    minutes = minutes.ravel() * rng.uniform(1, 1.5, minutes.size)
    return pd.DataFrame({"from_id": origins, "to_id": sites, "travel_time": minutes})


def coast(rng, corners):
    turns = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radii = 0.9 + 0.05 * np.sin(40 * turns) + rng.uniform(0, 0.01, corners)
    return shapely.Polygon(np.column_stack([np.cos(turns), np.sin(turns)]) * radii[:, None])


def messages(rng, cloud):
    """Ten words each, some of which follow the embedding's largest coordinate."""
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (5000, 6))
    ranks = rng.zipf(1.3, (len(cloud), 10)) + 100 * cloud.argmax(axis=1)[:, None]
    words = np.array(list(map("".join, letters)))[ranks % len(letters)]
    return pd.DataFrame({"text": list(map(" ".join, words)), "embedding": list(cloud)})


def topics(messages, k):
    sphere = po.Sphere(len(messages["embedding"][0]))
    return po.KMeans(k, domain=sphere, columns="embedding", person=None, **BUDGET).fit(messages)


def network(rng, vertices):
    """Four communities, each with a core so dense that a block model finds them."""
    count, members = 10 * vertices + 15_000, vertices // 4
    among = np.where(rng.random((count, 2)) < 0.85, max(members // 20, 80), members)
    ranks = rng.integers(among)
    strangers = rng.integers(4, size=(count, 2)) * (rng.random((count, 1)) < 0.05)
    ends = np.sort(4 * ranks + (rng.integers(4, size=(count, 1)) + strangers) % 4)
    return np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)


def within_reach(plane, sites):
    pairs = cKDTree(plane).sparse_distance_matrix(cKDTree(sites), 0.15, output_type="ndarray")
    return sparse.csr_array((np.ones(len(pairs), bool), (pairs["i"], pairs["j"])))


def packing(rng, size):
    rows = sparse.random_array((size, 2 * size), density=8 / size, rng=rng, format="csr")
    rows += sparse.hstack([sparse.eye_array(size)] * 2)
    return -rng.random(2 * size), rows, rng.uniform(5000, 9000, size)


def fits(rng, secret):
    made = []
    for _ in range(len(secret) // 2):
        features = np.column_stack([rng.normal(size=len(secret)), np.ones(len(secret))])
        published = np.linalg.lstsq(features, secret)[0].round(3)
        made.append(po.audit.Fit(features, published, "squared", tolerance=0.0005))
    return made


def written(path, content, **options):
    if isinstance(content, str):
        path.write_text(content)
    elif hasattr(content, "save"):
        content.save(path)
    else:
        pd.DataFrame(content, **options).to_csv(path, index=False, float_format="%.5g")
    return path


def lp_text(costs, rows, limits):
    def terms(weights, places):
        return " ".join(f"{weight:+.5f} x{at}" for weight, at in zip(weights, places, strict=True))

    sides = zip(rows.tolil().data, rows.tolil().rows, limits, strict=True)
    body = "".join(
        f" r{at}: {terms(*row)} <= {most:.0f}\n" for at, (*row, most) in enumerate(sides)
    )
    return f"Minimize\n obj: {terms(costs, range(len(costs)))}\nSubject To\n{body}End\n"


def stream(path, plane):
    made = po.Stream.create(path, domain=SQUARE, person=None, count_share=0.1, **BUDGET)
    for period, rows in enumerate(np.array_split(plane, PERIODS), 1):
        made.add(rows, period=period)
    return path


# A pair is the small size and the large one.
SIZES = {
    "rows": (20_000, 1_000_000),
    "fewer": (20_000, 200_000),
    "dimension": (12, 48),
    "k": (10, 40),
    "vertices": (1000, 50_000),
    "cells": (256, 4096),
    "side": (64, 1024),
    "size": (200, 1000),
    "rounds": (100, 1000),
}
MAKERS = {
    "plane": lambda rng, rows: mixture(rng, rows, 2),
    "town": lambda rng, fewer: mixture(rng, fewer, 2),
    "cloud": lambda rng, fewer, dimension: mixture(rng, fewer, dimension),
    "sites": lambda rng, k: rng.uniform(-0.7, 0.7, (k, 2)),
    "candidates": lambda rng, size: rng.uniform(-1, 1, (size // 2, 2)),
    "release": lambda plane: po.coreset(plane, **cube(plane)),
    "other": lambda town: po.coreset(town, **cube(town)),
    "members": lambda town, candidates: within_reach(town, candidates),
    "values": lambda rng, fewer, k: rng.random((fewer, k // 2)),
    "arrays": lambda rng, size: packing(rng, size),
    "program": lambda arrays: po.lp.Program(*arrays),
    "needs": lambda rng, fewer: (rng.random((fewer, 4)), rng.uniform(1, 3, fewer)),
    "edges": lambda rng, vertices: network(rng, vertices),
    "cuts": lambda edges, vertices: po.graph.cuts(edges, n_vertices=vertices, epsilon=1),
    "table": lambda rng, fewer: codes(rng, fewer),
    "model": lambda table: po.query.synthesize(table, COLUMNS, person=None, epsilon=1),
    "line": lambda rng, cells: rng.poisson(300 * rng.random(cells) ** 3),
    "grid": lambda rng, side: rng.poisson(30 * rng.random((side, side)) ** 3),
    "boxes": lambda side: po.query.plan(po.query.product(*[po.query.ranges(side)] * 2), rho=0.5),
    "answers": lambda boxes, grid: boxes.release(grid),
    "asked": lambda rng, size, cells: rng.integers(2, size=(size, cells)),
    "matrix": lambda rng, size: rng.poisson(rng.random((2 * size, 5)) @ rng.random((5, size))),
    "secret": lambda rng, size: rng.integers(2, size=size),
    "subsets": lambda rng, size: rng.integers(2, size=(4 * size, size)),
    "sums": lambda rng, subsets, secret: subsets @ secret + rng.normal(0, 4, len(subsets)),
    "fits": lambda rng, secret: fits(rng, secret[: len(secret) // 2]),
    "outputs": lambda rng, fewer: rng.laplace([[0], [1]], 1, (2, fewer)),
    "clauses": lambda rng, fewer: (
        (rng.integers(1, 1000, (fewer, 3)) + np.arange(3) * 1000) * rng.choice([-1, 1], (fewer, 3))
    ),
    "places": lambda rng, cells: listed(rng, cells),
    "plots": lambda rng, size: listed(rng, size // 5).assign(cost=rng.uniform(1, 2, size // 5)),
    "zones": lambda places: po.Zones(places, id="id"),
    "visits": visits,
    "drives": drives,
    "travel": lambda drives: po.Travel(drives, unit="min"),
    "zoned": lambda visits, zones: po.coreset(
        visits, domain=zones, zone="zone", by={"band": BANDS}, **PATIENTS
    ),
    "plan": lambda zoned, k, plots, travel: zoned.solve(k, candidates=plots, travel=travel),
    "coast": lambda rng, fewer: coast(rng, fewer // 10),
    "county": lambda coast: po.Region.from_geometry(coast),
    "profile_json": lambda path: written(path, json.dumps(PROFILE)),
    "profile": lambda profile_json: po.Schema.read(profile_json),
    "summary": lambda visits, profile: po.query.summarize(
        visits, profile, by={"ward": range(50)}, **PATIENTS
    ),
    "messages": messages,
    "topics": topics,
    "visits_csv": lambda path, visits: written(path, visits),
    "places_csv": lambda path, places: written(path, places),
    "plots_csv": lambda path, plots: written(path, plots),
    "drives_csv": lambda path, drives: written(path, drives),
    "ids_csv": lambda path, places: written(path, {"zone": places["id"]}),
    "messages_parquet": lambda path, messages: messages.to_parquet(path) or path,
    "zoned_coreset": lambda path, zoned: written(path, zoned),
    "summary_release": lambda path, summary: written(path, summary),
    "plane_csv": lambda path, plane: written(path, plane, columns=["x", "y"]),
    "sites_csv": lambda path, sites: written(path, sites, columns=["x", "y"]),
    "table_csv": lambda path, table: written(path, table),
    "schema_json": lambda path: written(path, json.dumps(COLUMNS)),
    "edges_csv": lambda path, edges: written(path, edges, columns=["source", "target"]),
    "members_csv": lambda path, members: written(
        path, np.transpose(members.nonzero()), columns=["person", "set"]
    ),
    "sets_csv": lambda path, candidates: written(path, {"set": range(len(candidates))}),
    "first_csv": lambda path, outputs: written(path, {"total": outputs[0]}),
    "second_csv": lambda path, outputs: written(path, {"total": outputs[1]}),
    "sums_csv": lambda path, subsets, sums: written(
        path, pd.DataFrame(subsets).add_prefix("p").assign(answer=sums)
    ),
    "clauses_cnf": lambda path, clauses: written(
        path, f"p cnf 3000 {len(clauses)}\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses)
    ),
    "program_lp": lambda path, arrays: written(path, lp_text(*arrays)),
    "city_coreset": lambda path, release: written(path, release),
    "other_coreset": lambda path, other: written(path, other),
    "cuts_release": lambda path, cuts: written(path, cuts),
    "old_stream": lambda path, plane: stream(path, plane),
    "year_ledger": lambda path: po.Ledger.create(path, epsilon=1) and path,
}


class Inputs:
    """A function's parameters name its inputs. `new` is an unused path each time."""

    def __init__(self, large, folder):
        self._large, self._folder, self._numbers = large, folder, count()
        self._periods = count(PERIODS + 1)
        self._made = cache(self._make)

    def __getitem__(self, name):
        if name == "period":
            return next(self._periods)
        return self._folder / f"new{next(self._numbers)}" if name == "new" else self._made(name)

    def arguments(self, function, **own):
        names = inspect.signature(function).parameters
        return [own[name] if name in own else self[name] for name in names]

    def _make(self, name):
        if name in SIZES:
            return SIZES[name][self._large]
        rng, path = np.random.default_rng(list(name.encode())), name.replace("_", ".")
        return MAKERS[name](*self.arguments(MAKERS[name], rng=rng, path=self._folder / path))
