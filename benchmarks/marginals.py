"""Errors and processor times of marginals and synthetic tables.

python benchmarks/marginals.py FOLDER [--runs N]

FOLDER holds adult.csv, mushroom.csv and titanic.csv, as codes from 0, each with a NAME-domain.json
that gives every column's number of codes.
"""

import argparse
import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
from timing import timed

import privopt as po

SYNTHETIC_BUDGET = {"epsilon": 1, "delta": 1e-9}


def read(folder, name):
    path = folder / f"{name}.csv"
    sizes = json.loads((folder / f"{name}-domain.json").read_text())
    with path.open() as file:
        schema = {column: sizes[column] for column in file.readline().strip().split(",")}
    return path, schema, np.loadtxt(path, int, delimiter=",", skiprows=1)


def count(rows, sizes, columns):
    shape = [sizes[at] for at in columns]
    cells = np.ravel_multi_index(rows[:, columns].T, shape)
    return np.bincount(cells, minlength=math.prod(shape))


def optimal_rmse(sizes, k):
    """The singular value bound at ρ=½, from the eigenvalues of the workload's Gram matrix."""
    tables, roots = list(combinations(range(len(sizes)), k)), 0.0
    for order in range(k + 1):
        for part in combinations(range(len(sizes)), order):
            above = (table for table in tables if set(part) <= set(table))
            eigenvalue = sum(1 / math.prod(sizes[at] for at in table) for table in above)
            roots += math.prod(sizes[at] - 1 for at in part) * math.sqrt(eigenvalue)
    return roots / math.sqrt(sum(math.prod(sizes[at] for at in table) for table in tables))


def marginals(path, schema, rows, k, budget):
    sizes = list(schema.values())
    release, seconds = timed(po.query.marginals, path, schema, k=k, person=None, **budget)
    squares = covered = cells = 0
    for columns, names in zip(combinations(range(len(sizes)), k), release.sets, strict=True):
        table = release.table(*names)
        errors = table.counts.ravel() - count(rows, sizes, columns)
        squares += errors @ errors
        covered += (np.abs(errors) <= table.margin).sum()
        cells += errors.size
    tables = len(release.sets)
    if "rho" in budget:
        best = optimal_rmse(sizes, k)
        others = (
            f"optimal {best:.3f} ({release.rmse / best - 1:+.3%}), even split {tables**0.5:.3f}"
        )
    else:
        others = f"even split {tables * 2**0.5:.1f}"
    print(
        f"{path.stem} {k}-way {budget}: RMSE predicted {release.rmse:.3f}, measured "
        f"{math.sqrt(squares / cells):.3f}, {others}; coverage {covered / cells:.1%}; "
        f"{seconds:.2f} s"
    )


def variation(rows, others, sizes, k):
    """The mean total variation distance over all tables of k columns."""
    gaps = (
        count(rows, sizes, columns) / len(rows) - count(others, sizes, columns) / len(others)
        for columns in combinations(range(len(sizes)), k)
    )
    return np.mean([np.abs(gap).sum() / 2 for gap in gaps])


def chain(people, columns, size):
    """Each column is a relabelling of the one before, for nine people in ten."""
    rng = np.random.default_rng(0)
    rows = rng.integers(size, size=(people, columns))
    for at in range(1, columns):
        kept = rng.random(people) < 0.9
        rows[kept, at] = rng.permutation(size)[rows[kept, at - 1]]
    return rows, dict.fromkeys(map(str, range(columns)), size), rows


def synthetic(name, data, schema, rows, runs):
    def make(method):
        release = po.query.synthesize(data, schema, method=method, person=None, **SYNTHETIC_BUDGET)
        return np.column_stack(list(release.sample().values()))

    sizes, rng = list(schema.values()), np.random.default_rng(0)
    shuffled = variation(rows, rng.permuted(rows, axis=0), sizes, 3)
    print(f"{name} with columns shuffled, not private: 3-way variation {shuffled:.4f}")
    times = []
    for method in ("tree", "adaptive"):
        made = [timed(make, method) for _ in range(runs)]
        pairs, triples = ([variation(rows, each, sizes, k) for each, _ in made] for k in (2, 3))
        times.append(np.mean([seconds for _, seconds in made]))
        print(
            f"{name} {method}: variation 2-way {np.mean(pairs):.4f}, 3-way "
            f"{np.mean(triples):.4f} (worst {max(triples):.4f}); {times[-1]:.2f} s, "
            f"{times[-1] / times[0]:.1f} times the tree's"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    tables = {name: read(options.folder, name) for name in ("adult", "mushroom", "titanic")}
    # Imports and compilation are not timed.
    po.query.synthesize(*tables["titanic"][:2], person=None, **SYNTHETIC_BUDGET)
    for budget in ({"rho": 0.5}, {"epsilon": 1}):
        for name, k in (("adult", 2), ("adult", 3), ("mushroom", 3)):
            marginals(*tables[name], k, budget)
    tables |= {"long chain": chain(5000, 30, 3), "sparse chain": chain(20_000, 5, 30)}
    for name, table in tables.items():
        synthetic(name, *table, options.runs)


if __name__ == "__main__":
    main()
