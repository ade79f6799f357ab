"""Ordinary calls pass a type checker, and misspelt choices do not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import privopt as po

# It is checked and never run. Under --strict an `ignore` that is not needed is an error too.
PROGRAM = """
from typing import assert_type

import numpy as np
import polars as pl

import privopt as po


class Frame:
    # pandas ships no types. Its `columns` is an Index, which like an array is no Sequence.
    columns: np.ndarray[tuple[int], np.dtype[np.str_]]


df, other = Frame(), pl.DataFrame()
rows, edges = np.zeros((9, 2)), np.zeros((9, 2), np.int64)
box = po.Box(np.zeros(2), np.ones(2))
domains: list[po.Domain] = [box, po.Ball(np.zeros(2), 1), po.Box([0, 0], 1)]

made = po.coreset(df, columns=df.columns, person="id", domain=box, epsilon=1, method="tree")
po.coreset(other, columns=other.columns, person=np.arange(9), domain=box, rho=0.5)
releases: list[po.Release] = [made, po.merge([made, "a.coreset"])]
plan = made.solve(3, "coverage", radius=0.1, candidates=rows, capacity=np.ones(9))
assert_type(made.sweep(np.arange(1, 4), "means"), list[po.Plan])
assert_type(made.cost(plan, plan.objective, radius=plan.radius), po.Estimate)
assert_type(made.compare(plan, [[0.5, 0.5]]).verdict, str)
made.report("a.html", sites=rows, names=df.columns)
po.write_sites("a.csv", plan, box, columns=df.columns)
po.KMeans(3, domain=box, columns=df.columns, epsilon=1).fit(df).predict(df)
po.PCA(2, domain=box, columns=df.columns, epsilon=1).fit(df)
po.Stream.create("a.stream", domain=box, columns=df.columns, epsilon=1).coreset().solve(2)
po.local.simulate(df, columns=df.columns, domain=box, epsilon=1)
po.lsh.local_search(rows, rows, 2, domain=box, objective="means", epsilon=1)
po.rings.ring_coreset(df, 2, columns=df.columns, person=None, domain=box, epsilon=1)

assert_type(po.load("a.coreset", kind=po.Coreset), po.Coreset)
assert_type(po.load("a.release", kind=po.graph.Cuts), po.graph.Cuts)
po.load("a.coreset").solve(3)

schema = po.Schema({"age": po.Bins(np.linspace(0, 100, 11)), "kind": np.arange(3), "sex": 2})
po.query.marginals(df, schema, k=2, person="id", epsilon=1)
po.query.synthesize(df, schema, person="id", epsilon=1)
po.query.distances(df, columns=df.columns, domain=box, metric="l1", epsilon=1)
po.query.mean_of(lambda points: points[:, 0], made, lipschitz=1)
po.query.low_rank(rows, 1, sensitivity=1, epsilon=1)
po.query.evaluate(max, np.arange(3), caps=np.full(3, 9), lipschitz=1, epsilon=1)
po.query.aggregate(np.mean, df, columns=df.columns, bounds=np.array([0, 1]), epsilon=1)

program = po.lp.Program(np.ones(2), rows, np.ones(9), bounds=rows[:2], column_names=df.columns)
po.lp.solve(program, private=po.lp.Rhs(1), epsilon=1, delta=1e-6)
po.lp.allocate(rows, np.array([5, 5]), rho=1)
po.cover.max_coverage(df, 2, sets=np.arange(9), person="id", epsilon=1)
po.cover.set_cover(rows > 0, costs=np.ones(2), epsilon=1)
po.graph.cuts(df, columns=df.columns, vertices=np.arange(9), method="pairs", epsilon=1)
po.graph.vertex_cover(edges, n_vertices=9, epsilon=1)
po.leakage.k_center(df, 2, columns=df.columns)
po.audit.reconstruct(rows, np.ones(9))

made.solve(3, "medain")  # type: ignore[arg-type]
made.cost(plan, objective="centre")  # type: ignore[arg-type]
po.coreset(rows, domain=box, epsilon=1, method="tre")  # type: ignore[arg-type]
po.KMeans(3, method="tre")  # type: ignore[arg-type]
po.lsh.local_search(rows, rows, 2, objective="mean")  # type: ignore[arg-type]
po.lsh.local_search(rows, rows, 2, variant="exponental")  # type: ignore[arg-type]
po.query.synthesize(df, schema, method="atuo")  # type: ignore[arg-type]
po.query.low_rank(rows, 1, sensitivity=1, method="atuo")  # type: ignore[arg-type]
po.lp.solve(program, private=po.lp.Rhs(1), method="wieghts")  # type: ignore[arg-type]
po.cover.fractional_cover(rows, method="dens")  # type: ignore[arg-type]
po.graph.cuts(edges, method="pair")  # type: ignore[arg-type]
po.graph.vertex_cover(edges, method="gredy")  # type: ignore[arg-type]
po.load("a.coreset", kind=po.Plan)  # type: ignore[type-var]
"""


@pytest.mark.slow
def test_ordinary_calls_pass_and_misspelt_choices_fail(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # The library's own errors are for `mypy src` to report.
    options = ["--strict", "--follow-imports=silent", "--pretty"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(Path(po.__file__).parents[1])},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
