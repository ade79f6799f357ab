"""The files in tests/saved, and the usual questions for each kind of release."""

import json
import zipfile
from pathlib import Path

import numpy as np

SAVED = Path(__file__).parents[1] / "saved"
RELEASES = {path.stem: path for path in sorted(SAVED.glob("v*-*"))}


def _near_center(coreset):
    return coreset.domain.from_unit(np.eye(2, coreset.domain.dimension) / 10)


CORESET = [
    lambda coreset: coreset.cost(_near_center(coreset)),
    lambda coreset: coreset.coverage(_near_center(coreset), radius=1),
    lambda coreset: coreset.compare(*_near_center(coreset)[:, None]),
    lambda coreset: coreset.solve(2).to_dict(),
]
CUTS = [
    lambda cuts: cuts.cut(["a", "b"]),
    lambda cuts: cuts.cut([0], [1, 2]),
    lambda cuts: cuts.synthetic(),
    lambda cuts: cuts.synthetic(omit=0.25, signed=True),
]
FITTED = [
    lambda fitted: fitted.answers,
    lambda fitted: fitted.count(0),
    lambda fitted: fitted.ask(np.ones(fitted.histogram.shape)),
]
SETS = [lambda cover: cover.assign(np.ones((2, min(cover.n_sets, 100))))]
SUMMARY = [
    lambda summary: summary.to_csv("figures.csv"),
    lambda summary: summary.report("page.html"),
    lambda summary: summary.total("bill"),
]
QUESTIONS = {
    "centers": [*SUMMARY, lambda found: found.sizes, lambda found: found.predict([[3, 4]])],
    "clusters": [*SUMMARY, lambda found: found.centers, lambda found: found.predict([[5, "F"]])],
    "coreset": CORESET,
    "cover-fractional": [],
    "cover-ordering": SETS,
    "cover-sets": SETS,
    "graph-blocks": CUTS,
    "graph-edge-count": [],
    "graph-filter": CUTS,
    "graph-flips": CUTS,
    "graph-order": [lambda order: order.induced_cover([("a", "b")])],
    "graph-pairs": CUTS,
    "graph-projection": CUTS,
    "graph-weights": CUTS,
    "lp-demand": [
        lambda demand: (demand.value, demand.low, demand.high, demand.message),
        lambda demand: demand.to_csv("demand.csv"),
    ],
    "lp-market": [lambda market: market.prices, lambda market: market.bundle([0.9, 0.1])],
    "lp-solution": [lambda solution: solution.message],
    "lsh-candidates": [],
    "lsh-choice": [],
    "query-answers": [*FITTED, lambda answers: answers.deviations, lambda a: a.project()],
    "query-block-median": [],
    "query-distances": [lambda distances: distances.mean(distances.domain.center)],
    "query-histogram": FITTED,
    "query-keywords": [lambda words: words.top(0), lambda words: words.to_csv("words.csv")],
    "query-low-rank": [lambda factors: factors.toarray()],
    "query-marginals": [
        lambda marginals: [str(marginals.table(*columns)) for columns in marginals.sets],
        lambda marginals: marginals.count({marginals.schema.names[-1]: "x"}),
        lambda marginals: marginals.to_csv("tables.csv"),
    ],
    "query-summary": SUMMARY,
    "query-synthetic": [lambda model: model.tables, lambda model: model.to_csv("rows.csv", 9)],
    "query-value": [lambda value: value.estimate(0.9)],
    "rings-points": [],
}


def contents(path):
    """A release's header, and the bytes of each of its arrays."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("release.json")), members
