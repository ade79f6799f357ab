"""Clustering a table under one budget: learn its columns, place the centres, and summarise them."""

from typing import Any

import numpy as np

from privopt.cluster.methods import choose_method
from privopt.cluster.tables.clusters import Clusters
from privopt.cluster.tables.features import choose_encoding
from privopt.data.inputs import Owners
from privopt.data.schema import Numeric, Schema
from privopt.data.whole_rows import Extra, known_size
from privopt.errors import InputError
from privopt.estimation.columns.coding import learn_columns
from privopt.measure.columns import WHOLE_ROWS_RULE, choose_noise, open_table
from privopt.measure.probe import PROBE_SHARE
from privopt.measure.views import ByCluster
from privopt.numerics.clustering import solve_sites
from privopt.numerics.nearest import as_columns, nearest
from privopt.privacy.meter import Meter
from privopt.summarizing.measuring import Grouping, cap_rules, check_cells, measure_summary

# Of what is left once the features are chosen, the part that measures the clusters' profiles.
PROFILES_PART = 0.35
# The most that finding the columns' scales takes. A wrong scale costs more than a noisy centre.
SCALES_SHARE = 0.4
MAX_COLUMNS = 200

FEATURES_RULE = (
    "Distances are between features, chosen from noisy counts: each number is scaled to a variance "
    "of 1, after taking logarithms if it is skewed, and a blank one is taken to be the mean. Each "
    "common label is a feature of 0 or 1."
)


def cluster_table(
    data: Any, schema: Schema, k: int, power: int, method: str, owners: Owners, meter: Meter
) -> Clusters:
    fields = [*schema.columns.items()]
    if len(fields) > MAX_COLUMNS:
        raise InputError(
            f"Clusters have a limit of {MAX_COLUMNS} columns. Name fewer in the schema."
        )
    if method != "auto":
        raise InputError("The method for a schema follows from its features. Leave method out.")
    check_cells(k, sum(known_size(kind) + len(Extra) for _, kind in fields))
    choose_noise(meter, fields, None)
    with open_table(data, fields, owners, meter) as table:
        table.measure_rounding()
        everything = range(len(fields))
        found = learn_columns(table, 3 * len(fields), binned=Numeric, most=SCALES_SHARE)
        table.count_people(PROBE_SHARE)
        encoding = choose_encoding(table, found)
        with meter.portion((1 - PROFILES_PART) * meter.remaining):
            session, box = table.session(encoding.box, encoding), encoding.box
            points, weights = choose_method("auto", box).summarise(session).weighted_points()
        centers = solve_sites(points, weights, k, power=power, rng=meter.public_rng)
        sizes = np.bincount(nearest(as_columns(points), centers)[0], weights, k)
        centers = centers[np.argsort(-sizes, kind="stable")]
        grouping = Grouping({"cluster": tuple(range(k))}, (ByCluster(encoding, centers),))
        measured, findings = measure_summary(table, everything, found, grouping)
    rules = [WHOLE_ROWS_RULE, FEATURES_RULE, *cap_rules(measured["columns"])]
    return Clusters(
        **measured,
        unit="people",
        schema=Schema(dict(zip(schema.names, table.kinds, strict=True))),
        encoding=encoding,
        features=centers,
        points=points,
        weights=weights,
        power=power,
        statement=table.statement(findings, rules),
    )
