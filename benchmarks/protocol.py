"""The benchmark's data sets, mapped into the space in which costs are measured."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import pairwise_distances_argmin_min

import privopt as po

DELTA = 1e-6
EXCESS_FLOOR = 0.002
# Not looked at while the builders were designed.
HELD_OUT = ("houston_crime", "california_housing", "covertype")


@dataclass(frozen=True)
class DataSet:
    name: str
    points: np.ndarray
    domain: po.Box | po.Ball

    def cost(self, sites, objective):
        distances = pairwise_distances_argmin_min(self.points, sites)[1]
        return float((distances ** (2 if objective == "means" else 1)).sum())

    def median_cost(self, k, epsilon, runs):
        """The k-means cost of privopt's default, as the median of several runs."""
        model = po.KMeans(k, domain=self.domain, epsilon=epsilon, delta=DELTA)
        centers = (model.fit(self.points).cluster_centers_ for _ in range(runs))
        return float(np.median([self.cost(sites, "means") for sites in centers]))


def manifest(folder):
    return json.loads((Path(folder) / "manifest.json").read_text())


def baselines(folder):
    return json.loads((Path(folder) / "baselines.json").read_text())


def raw_rows(folder, name):
    table = pq.read_table(Path(folder) / f"{name}.parquet")
    columns = manifest(folder)[name]["columns"]
    return np.column_stack([table[column].to_numpy() for column in columns]).astype(np.float64)


def load(folder, name):
    entry, rows = manifest(folder)[name], raw_rows(folder, name)
    if entry["kind"] == "embedding":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return DataSet(name, rows, po.Ball(np.zeros(rows.shape[1]), 1))
    lower, upper = np.array(entry["bounds"], dtype=float).T
    middle, halves = (lower + upper) / 2, (upper - lower) / 2
    if entry["kind"] == "geo":
        scale = np.array([111.32 * np.cos(np.radians(middle[1])), 110.57])
    else:
        scale = 1 / halves
    return DataSet(name, (rows - middle) * scale, po.Box(-halves * scale, halves * scale))


def excess(ratio):
    return max(ratio - 1, EXCESS_FLOOR)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
