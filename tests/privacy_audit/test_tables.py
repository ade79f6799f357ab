"""Marginals, synthetic tables, summaries and clusters of a table, under both kinds of noise."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from patients import SCHEMA as REAL
from patients import WARDS, patients
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.privacy.accounting.budget import parse_budget
from privopt.query.synthesis import release as learn
from privopt.query.tables.mechanism import INCOMPLETE

SCHEMA = {"kind": ["x", "y", None], "age": po.Bins(range(0, 101, 5)), "code": 7, "flag": 2}
BUDGETS = {"zcdp": {"rho": 0.3}, "pure": {"epsilon": 2}}
MECHANISMS = {
    "pairs": partial(po.query.marginals, k=2),
    "weighted": partial(po.query.marginals, sets={("kind", "age", "code"): 1, "flag": 9}),
    "tree": partial(po.query.synthesize, method="tree"),
    "adaptive": partial(po.query.synthesize, method="adaptive"),
}


def table(rows):
    columns = zip(["id", *SCHEMA], zip(*rows, strict=True) if rows else [()] * 5, strict=True)
    return pa.table({name: pa.array(map(str, cells), pa.string()) for name, cells in columns})


def population():
    codes = np.random.default_rng(0).integers(0, 6, 600)
    return [(at, "xy"[code % 2], 15 * code, code, at % 2) for at, code in enumerate(codes)]


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("name", MECHANISMS)
def test_one_person_moves_nothing_past_its_sensitivity(name, budget):
    def mechanism(data):
        return MECHANISMS[name](data, po.Schema(SCHEMA), person="id", **BUDGETS[budget])

    rows = population()
    others = [
        [("new", "", 1e300, 6, 1)],
        [("new", "unlisted", "text", -1, 0.5)],
        [("new", "xy"[at % 2], at, at % 7, at % 2) for at in range(97)],
    ]
    run = audit(mechanism, table(rows), table(rows[1:]), *(table(rows + new) for new in others))
    assert run.observed["errors"] is None
    spent = sum(cost_of(step, pure=budget == "pure") for step in run.result.statement.steps)
    allowed = parse_budget(**BUDGETS[budget]).amount
    assert 0.999 * allowed < spent <= allowed
    # Nor does anything show that a table is empty.
    replay(mechanism, table([]), run)


@pytest.mark.parametrize("budget", BUDGETS)
def test_every_step_of_the_marginals_reaches_its_sensitivity(budget):
    def mechanism(data):
        return po.query.marginals(data, {"a": 2, "b": 3, "c": 40}, k=2, **BUDGETS[budget])

    empty = record(mechanism, np.empty((0, 3)))
    first = replay(mechanism, np.array([[1, 2, 39]]), empty)
    assert check_sensitivity(empty, first) == pytest.approx(1)
    for (step, _), moved in zip(first.tape.calls, first.tape.statistics, strict=True):
        length = np.linalg.norm(moved, 1 if budget == "pure" else 2)
        assert length == pytest.approx(step.sensitivity * (step.what != INCOMPLETE), rel=1e-5)


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("blanks", [0, 200])
@pytest.mark.parametrize("own_blanks", [0, 1, 2, 3])
def test_complete_and_incomplete_rows_together_cost_a_person_one_budget(budget, blanks, own_blanks):
    """The steps on the two meters add up to more, so this adds up what one person really loses."""

    def mechanism(data):
        return po.query.marginals(data, SCHEMA, k=2, person="id", **BUDGETS[budget])

    rows = population() + [(f"b{at}", "x", "", 0, 0) for at in range(blanks)]
    new = [("new", "x", "" if at < own_blanks else 5, 0, 0) for at in range(3)]
    one = record(mechanism, table(rows))
    other, pure = replay(mechanism, table(rows + new), one), budget == "pure"
    moves = zip(one.tape.calls, one.tape.statistics, other.tape.statistics, strict=True)
    ratios = np.array([np.linalg.norm(b - a, 2 - pure) / step.scale for (step, _), a, b in moves])
    lost = (ratios.sum() if pure else ratios @ ratios / 2) / parse_budget(**BUDGETS[budget]).amount
    assert (0.3 if own_blanks else 0.8) < lost <= 1


def clustered(data, schema, **options):
    return po.KMeans(3, domain=schema, **options).fit(data)


def by_site(data, schema, **options):
    box = po.Box([0, 0], [120, 30])
    coreset = po.coreset(patients(), columns=["age", "stay"], domain=box, person=None, epsilon=1)
    plan = coreset.solve(2, capacity=3100)
    return po.query.summarize(data, {"sex": schema["sex"]}, by=plan, **options)


REAL_MECHANISMS = {
    "marginals": partial(po.query.marginals, k=2),
    "lone labels": partial(po.query.marginals, sets=["clinic"]),
    "synthesis": partial(po.query.synthesize, method="tree"),
    "summary": partial(po.query.summarize, by=WARDS),
    "summary of rows": partial(po.query.summarize, by={"clinic": po.Labels()}, most_rows=3),
    "summary by site": by_site,
    "clusters": clustered,
}


@pytest.mark.parametrize("name", REAL_MECHANISMS)
def test_no_cell_of_a_real_table_shows_or_moves_a_statistic_too_far(name):
    def mechanism(data):
        return REAL_MECHANISMS[name](data, REAL, person="id", epsilon=3, delta=1e-6)

    rows = patients(1500).astype(str)
    odd = ["", "secret", "1e300", "-inf", "1,234", "2026-02-30", "0", "(other)", "clinic 1", "9999"]
    strange = pd.DataFrame(dict.fromkeys(rows, odd)).assign(id="new")
    others = [strange, strange[1:2], patients(97, 1).astype(str).assign(id="new")]
    run = audit(mechanism, rows, rows[1:], *(pd.concat([new, rows]) for new in others))
    assert run.observed["errors"] is None
    replay(mechanism, rows[:0], run)


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_summarys_histograms_reach_their_sensitivity(budget):
    def mechanism(data):
        return po.query.summarize(data, {"a": po.Range(0, 9), "b": 3}, **BUDGETS[budget])

    empty = record(mechanism, np.empty((0, 2)))
    first = replay(mechanism, np.array([[0, 2]]), empty)
    for (step, _), moved in zip(first.tape.calls, first.tape.statistics, strict=True):
        length = np.linalg.norm(moved.ravel(), 1 if budget == "pure" else 2)
        assert length == pytest.approx(step.sensitivity, rel=1e-5)


@pytest.mark.parametrize("method", ["tree", "adaptive"])
def test_a_choice_of_table_reaches_its_sensitivity(method):
    def mechanism(data):
        return po.query.synthesize(data, dict.fromkeys("abc", 2), method=method, rho=1)

    # The new person joins a cell that the model has too few in, and one that it has too many in.
    rows = np.repeat([[0, 0, 0], [1, 1, 1]], 100, axis=0)
    one = record(mechanism, rows)
    other = replay(mechanism, np.vstack([rows, [0, 0, 1]]), one)
    check_sensitivity(one, other)
    at = [step.mechanism for step, _ in one.tape.calls].index("exponential")
    moved = other.tape.statistics[at] - one.tape.statistics[at]
    assert np.ptp(moved) >= 2 / 3 * one.tape.calls[at][0].sensitivity


@pytest.mark.parametrize("budget", [*BUDGETS.values(), {"epsilon": 3, "delta": 1e-6}])
def test_weighted_and_repeated_choices_keep_to_their_sensitivity_and_budget(budget, monkeypatch):
    monkeypatch.setattr(learn, "MODEL_CELLS", 30)
    monkeypatch.setattr(learn, "FITS", (1, 1))

    def mechanism(data):
        return po.query.synthesize(data, dict.fromkeys("abcde", 3), **budget)

    rng = np.random.default_rng(0)
    rows = rng.binomial(2, rng.random((3000, 1)), (3000, 5))
    run = record(mechanism, rows)
    steps = [step for step, _ in run.tape.calls]
    assert any(one.mechanism == other.mechanism == "exponential" for one, other in pairwise(steps))
    assert sum(step.share for step in steps) == 1
    for new in ([0, 0, 0, 2, 2], [0, 2, 0, 2, 0]):
        other = replay(mechanism, np.vstack([rows, new]), run)
        check_sensitivity(run, other)
        moves = zip(steps, run.tape.statistics, other.tape.statistics, strict=True)
        # A choice's step records twice the most that a score moves.
        reached = [
            2 * np.abs(b - a).max() / s.sensitivity
            for s, a, b in moves
            if s.mechanism == "exponential"
        ]
        assert max(reached) == 1
