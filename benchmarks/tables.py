"""Synthesis, labels, clusters and summaries on tables as they come, at ε=1.

python benchmarks/tables.py FOLDER [--runs N] [--only PART]

FOLDER holds nist_national2019.csv.gz, gss_wages.parquet and randhie.parquet. The parts are numbers,
labels, segments, intervals and speed.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
import polars as pl
from scipy.stats import ks_2samp
from sklearn.cluster import KMeans

import privopt as po

BUDGET = {"epsilon": 1, "delta": 1e-6}
RAND = {"xage": 100, "income": 1e5, "meddol": 1e5, "mdvis": 365}
RAND |= {"disea": 100, "mhi": 100, "ghindx": 100}
STATUSES = ["Full-Time", "Part-Time", "Retired", "Housekeeper", "School"]


def numbers(folder, runs):
    table = pd.read_csv(folder / "nist_national2019.csv.gz", na_values="N").dropna(subset="PINCP")
    print(
        f"NIST income: {(table.PINCP == 0).mean():.2%} zero, {(table.PINCP < 0).mean():.2%} below"
    )
    for bounds in (-9000, 1_341_000), (-100_000, 10_000_000):
        schema, found = {"PINCP": po.Range(*bounds), "AGEP": po.Range(0, 99)}, []
        for _ in range(runs):
            made = po.query.synthesize(table, schema, person=None, epsilon=1, delta=1e-9)
            drawn = made.sample()["PINCP"]
            distance = ks_2samp(drawn, table.PINCP).statistic
            found.append([distance, (drawn == 0).mean(), (drawn < 0).mean()])
        (distance, zero, negative), worst = np.mean(found, axis=0), np.max(found, axis=0)[0]
        print(f"  {bounds}: KS {distance:.3f} (worst {worst:.3f}), {zero:.2%} zero, {negative:.2%}")

    wages = pd.read_parquet(folder / "gss_wages.parquet")
    schema = {"realrinc": po.Range(0, 1e7), "age": po.Range(0, 120), "year": po.Range(1900, 2100)}
    schema |= dict.fromkeys(["wrkstat", "gender", "educcat", "maritalcat"], po.Labels())

    def blanks(frame):
        return frame.realrinc.isna().groupby(frame.wrkstat).mean()

    made = [
        po.query.synthesize(wages, schema, person=None, **BUDGET).to_pandas() for _ in range(runs)
    ]
    gaps = [(blanks(each) - blanks(wages)).abs().max() for each in made]
    print(
        f"GSS income: {wages.realrinc.isna().mean():.2%} blank, and "
        f"{np.mean([each.realrinc.isna().mean() for each in made]):.2%} in synthetic rows; "
        f"the worst work status is out by {100 * np.mean(gaps):.1f} points"
    )


def labels(folder, runs):
    table, found = pd.read_csv(folder / "nist_national2019.csv.gz", na_values="N"), []
    truth = table.INDP.value_counts()
    for _ in range(runs):
        release = po.query.marginals(table, {"INDP": po.Labels()}, k=1, person=None, **BUDGET)
        rows = [row for row in release.table("INDP").rows() if row[0] in truth.index]
        held = sum(truth[label] for label, *_ in rows) / truth.sum()
        covered = np.mean([low <= truth[label] <= high for label, _, low, high in rows])
        found.append([len(rows), held, covered])
    count, held, covered = np.mean(found, axis=0)
    print(f"INDP: {count:.0f} of {len(truth)} codes, holding {held:.1%}; coverage {covered:.1%}")


def segments(folder, runs):
    table = pd.read_parquet(folder / "randhie.parquet")
    weights = 1 / table.groupby("zper").zper.transform("size").to_numpy()
    points = table[[*RAND]].fillna(70).to_numpy(copy=True)
    points[:, 1:4] = np.log1p(points[:, 1:4])
    points -= np.average(points, 0, weights)
    points /= np.sqrt(np.average(points**2, 0, weights))

    def cost(labels):
        parts = [(points[labels == k], weights[labels == k]) for k in np.unique(labels)]
        return sum(w @ ((x - np.average(x, 0, w)) ** 2).sum(axis=1) for x, w in parts)

    best = cost(KMeans(5, n_init=10, random_state=0).fit(points, sample_weight=weights).labels_)
    schema = {name: po.Range(0, high) for name, high in RAND.items()}
    for budget in BUDGET, {"epsilon": 1}:
        model = po.KMeans(5, domain=schema, person="zper", **budget)
        scores = [cost(model.fit_predict(table)) / best for _ in range(runs)]
        print(f"RAND segments, {budget}: {np.mean(scores):.3f} (worst {max(scores):.3f})")


def summary_cases(folder):
    """Each has a table, its schema, the column to group by with its labels, and its person."""
    wages = pd.read_parquet(folder / "gss_wages.parquet")
    schema = {"realrinc": po.Range(0, 1e7), "age": po.Range(0, 120), "gender": ["Male", "Female"]}
    yield "GSS", wages, schema | {"childs": po.Range(0, 30)}, {"wrkstat": STATUSES}, None
    yield "GSS, 3,000 rows", wages.sample(3000, random_state=0), schema, {"wrkstat": STATUSES}, None
    rand = pd.read_parquet(folder / "randhie.parquet")
    schema = {name: po.Range(0, RAND[name]) for name in ("meddol", "mdvis", "ghindx")}
    yield "RAND", rand, schema | {"female": [0, 1]}, {"year": [1, 2, 3, 4, 5]}, "zper"


def true_figures(rows, weights, name, kind, caps):
    """Each figure's title, the method and arguments that ask for it, and its true value."""
    if not isinstance(kind, po.Range):
        yield "share", "share", [kind[0]], weights @ (rows[name] == kind[0]) / weights.sum()
        return
    filled = rows[name].notna().to_numpy()
    yield "share", "share", [None], weights @ ~filled / weights.sum()
    values, weights = rows[name].to_numpy()[filled], weights[filled]
    yield "mean", "mean", [], np.average(values.clip(*caps), weights=weights)
    yield "mean, against the uncapped", "mean", [], np.average(values, weights=weights)
    yield "total", "total", [], weights @ values.clip(*caps)
    for q in 0.1, 0.5, 0.9:
        truth = np.quantile(values, q, weights=weights, method="inverted_cdf")
        yield "quantile", "quantile", [q], truth


def intervals(folder, runs):
    for title, table, schema, by, person in summary_cases(folder):
        [(column, groups)] = by.items()
        each = (
            table.groupby(person)[person].transform("size") if person else table[column].isna() | 1
        )
        parts = {
            g: (table[table[column] == g], 1 / each[table[column] == g].to_numpy()) for g in groups
        }
        for budget in BUDGET, {"epsilon": 1}:
            hits = defaultdict(list)
            for _ in range(5 * runs):
                summary = po.query.summarize(table, schema, by=by, person=person, **budget)
                for group, (rows, weights) in parts.items():
                    _, low, high = summary.size(group)
                    hits["size"].append(low <= weights.sum() <= high)
                    for name, kind in schema.items():
                        figures = true_figures(rows, weights, name, kind, summary.caps.get(name))
                        for figure, method, arguments, truth in figures:
                            _, low, high = getattr(summary, method)(name, *arguments, group)
                            hits[figure].append(low <= truth <= high)
            shares = "; ".join(f"{figure} {np.mean(own):.1%}" for figure, own in hits.items())
            print(f"{title}, {budget}: {shares}")


def mixed_table(rows):
    """Fourteen numeric columns and six of labels, with some blanks, and a column of groups."""
    rng = np.random.default_rng(0)
    words = np.array([f"label {at}" for at in range(12)])
    columns, schema = {"ward": words[rng.integers(10, size=rows)]}, {}
    for at in range(14):
        values = [rng.lognormal(8, 1, rows), rng.normal(50, 10, rows), rng.poisson(3, rows)][at % 3]
        columns[f"x{at}"] = (
            np.where(rng.random(rows) < 0.05, np.nan, values) if at % 4 == 0 else values
        )
        schema[f"x{at}"] = po.Range(0, [1e7, 200, 365][at % 3])
    for at in range(6):
        columns[f"c{at}"] = words[rng.integers(2 + 2 * at, size=rows)]
        schema[f"c{at}"] = words[: 2 + 2 * at].tolist()
    return pl.DataFrame(columns).fill_nan(None), schema, {"ward": words[:10].tolist()}


def speed(_, runs):
    for rows in 10_000, 1_000_000:
        table, schema, by = mixed_table(rows)
        numeric = pl.col([name for name in schema if name.startswith("x")])
        figures = numeric.mean(), numeric.median().name.suffix(" median")
        calls = {
            "Polars": lambda table=table, figures=figures: table.group_by("ward").agg(*figures),
            "summarize": lambda table=table, schema=schema, by=by: po.query.summarize(
                table, schema, by=by, person=None, **BUDGET
            ),
        }
        seconds = {name: [] for name in calls}
        for _ in range(runs + 1):
            for name, call in calls.items():
                seconds[name].append(timeit(call, number=1))
        theirs, ours = (np.median(own[1:]) for own in seconds.values())
        print(f"{rows:,} rows: Polars {theirs:.3f} s, summarize {ours:.3f} s, {ours / theirs:.1f}x")


def main():
    parts = {part.__name__: part for part in (numbers, labels, segments, intervals, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.folder, options.runs)


if __name__ == "__main__":
    main()
