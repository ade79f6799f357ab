import math
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations

import numpy as np
import pytest

import privopt as po
from privopt.privacy.meter import UNIT
from privopt.query.tables import mechanism as measure
from privopt.query.tables.strategy import gaussian_strategy, laplace_strategy
from privopt.query.tables.workload import workload_of

pytestmark = pytest.mark.usefixtures("seeded")

SIZES = {"a": 2, "b": 3, "c": 4}
BUDGETS = {"zcdp": {"rho": 0.5}, "pure": {"epsilon": 1}}
EXACT = {"zcdp": {"rho": 1e10}, "pure": {"epsilon": 1e7}}
SURVEY = {"sex": ["F", "M"], "age": po.Bins([0, 18, 65, 120]), "pet": ["=cat()", "dog", None]}


def people(count, sizes=SIZES):
    return np.random.default_rng(0).integers(0, list(sizes.values()), (count, len(sizes)))


def full_table(rows, sizes=SIZES):
    table = np.zeros(tuple(sizes.values()))
    np.add.at(table, tuple(rows.T), 1)
    return table


def matrix(sizes, scope):
    return reduce(
        np.kron, [np.eye(n) if at in scope else np.ones((1, n)) for at, n in enumerate(sizes)]
    )


@pytest.mark.parametrize(
    "sets", [dict.fromkeys(["ab", "ac", "bc"], 1), {"abc": 1, "a": 50}, {"a": 1, "bc": 0.1}]
)
def test_gaussian_error_meets_the_singular_value_bound(sets):
    workload = workload_of(po.Schema(SIZES), {tuple(s): w for s, w in sets.items()}, None)
    queries = np.vstack([w**0.5 * matrix([2, 3, 4], s) for s, w in workload.weights.items()])
    cells = sum(w * workload.cells(s) for s, w in workload.weights.items())
    bound = np.linalg.svd(queries, compute_uv=False).sum() / math.sqrt(24 * cells)
    assert bound * (1 - 1e-9) <= gaussian_strategy(workload).rmse <= bound * 1.0003


def test_laplace_error_is_that_of_least_squares_and_beats_an_even_split():
    sizes = [2, 2, 3, 2, 9, 2]
    workload = workload_of(po.Schema(dict(zip("abcdef", sizes, strict=True))), None, 2)
    strategy = laplace_strategy(workload)
    measured = np.vstack(
        [
            matrix(sizes, s) / scale
            for s, scale in zip(strategy.scopes, strategy.scales, strict=True)
        ]
    )
    queries = np.vstack([matrix(sizes, scope) for scope in workload.weights])
    rmse = np.linalg.norm(queries @ np.linalg.pinv(measured, 1e-10)) / math.sqrt(len(queries))
    assert np.abs(measured).sum(axis=0) == pytest.approx(1)
    assert strategy.rmse == pytest.approx(rmse)
    assert rmse < len(workload.weights) / 2


@pytest.mark.parametrize("budget", EXACT)
def test_a_large_budget_gives_the_true_counts_in_the_order_asked(budget):
    sizes = {"a": 2, "one": 1, "b": 3, "c": 4, "d": 2}
    rows = people(500, sizes)
    release = po.query.marginals(rows, sizes, k=3, **EXACT[budget])
    truth = full_table(rows, sizes)
    assert release.table("c", "a", "b").counts == pytest.approx(
        truth.sum((1, 4)).transpose(2, 0, 1), abs=0.01
    )
    assert release.table("d", "one").counts == pytest.approx(truth.sum((0, 2, 3)).T, abs=0.01)
    assert release.count({"b": [0, 2], "c": 3}).value == pytest.approx(
        truth[:, :, [0, 2], 3].sum(), abs=0.01
    )


@pytest.mark.parametrize("budget", BUDGETS)
def test_answers_are_consistent_and_unbiased_with_the_stated_errors(budget, monkeypatch):
    sizes = {"a": 2, "b": 3, "c": 12}
    rows, errors, covered = people(200, sizes), [], []
    truth = full_table(rows, sizes)
    plan = laplace_strategy(workload_of(po.Schema(sizes), None, 2))
    monkeypatch.setattr("privopt.query.tables.strategy.laplace_strategy", lambda _: plan)
    for _ in range(400):
        release = po.query.marginals(rows, sizes, k=2, **BUDGETS[budget])
        table, count = release.table("b", "c"), release.count({"a": 1, "c": range(5)})
        wanted = truth[1, :, :5].sum()
        errors.append((table.counts - truth.sum(0)) / table.deviation)
        covered.append((count.low < wanted < count.high, count.value - wanted))
    assert table.counts.sum(0) == pytest.approx(release.table("a", "c").counts.sum(0))
    assert table.counts.sum() == pytest.approx(release.total.value)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.2
    assert np.std(errors) == pytest.approx(1, abs=0.03)
    assert 0.94 < np.mean(np.abs(errors) * table.deviation < table.margin) < 0.998
    assert np.mean(covered, axis=0)[0] >= 0.94
    variances = [release.table(*pair).deviation ** 2 for pair in combinations(sizes, 2)]
    assert release.rmse**2 == pytest.approx(np.average(variances, weights=[6, 24, 36]))


def test_a_complete_table_has_the_error_that_was_known_beforehand():
    release = po.query.marginals(people(50), SIZES, k=2, rho=0.5)
    assert release.rmse == pytest.approx(po.query.marginals_rmse(SIZES, k=2, rho=0.5), 1e-4)


def test_delta_is_given_up_only_where_laplace_noise_is_smaller():
    budget = {"epsilon": 1, "delta": 1e-6}
    assert po.query.marginals(people(0), SIZES, ["a"], **budget).statement.delta is None
    wide = dict.fromkeys("abcdefghij", 5)
    assert po.query.marginals(people(0, wide), wide, k=2, **budget).statement.delta == 1e-6


def test_centring_holds_the_most_people_and_its_rounding_leaves_no_bias():
    table = np.zeros((50, 60, 7), np.int64)
    table[3, 4, 5], table[0, 0, 0] = 2**37 * UNIT, 2**37 * UNIT - 12345
    found, wanted = measure._centred(table).astype(object), table.astype(object)
    for axis, size in enumerate(table.shape):
        found, wanted = (size * x - x.sum(axis, keepdims=True) for x in (found, wanted))
    assert (found == wanted).all()


def test_a_person_counts_once_and_unused_columns_drop_no_row():
    frame = {
        "id": [1, 1, 1, 1, 2],
        "sex": list("FFFMM"),
        "age": [9, 9, 30, 30, 70],
        "pet": ["?"] * 5,
    }
    release = po.query.marginals(frame, SURVEY, [("sex", "age")], person="id", rho=1e10)
    expected = np.array([[0.5, 0.25, 0], [0, 0.25, 1]])
    assert release.table("sex", "age").counts == pytest.approx(expected, abs=1e-3)
    assert release.count({"age": "[65, 120)"}).value == pytest.approx(1, abs=1e-3)


def test_an_array_keeps_all_the_schemas_columns():
    rows = people(100)
    release = po.query.marginals(rows, SIZES | {"a": po.Range(0, 1)}, ["c"], rho=1e10)
    assert release.table("c").counts == pytest.approx(np.bincount(rows[:, 2]), abs=1e-3)


def test_a_file_too_large_to_copy_gives_the_same_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("privopt.data.sources.rereading.is_worth_rereading", lambda _: True)
    rows, path = people(100), tmp_path / "people.csv"
    np.savetxt(path, rows, "%d", ",", header="a,b,c", comments="")
    release = po.query.marginals(path, SIZES, k=3, person=None, rho=1e10)
    assert release.table(*SIZES).counts == pytest.approx(full_table(rows), abs=1e-3)


def test_a_column_with_no_listed_label_stops_the_release_unless_that_is_meant():
    table, asked = {"sex": ["female"] * 300}, {"k": 1, "person": None, "rho": 0.5}
    with pytest.raises(po.UnusableDataError, match=r"list '\(other\)' too"):
        po.query.marginals(table, {"sex": ["F", "M"]}, **asked)
    release = po.query.marginals(table, {"sex": ["F", "(other)"]}, **asked)
    assert release.table("sex").counts == pytest.approx([0, 300], abs=5)


@pytest.mark.parametrize("release", [partial(po.query.marginals, k=1), po.query.synthesize])
def test_too_few_people_is_judged_by_the_tables_noise(release):
    assert "Too few people" in release(people(5), SIZES, epsilon=1).statement.findings[0]
    assert not release(people(400), SIZES, epsilon=1).statement.findings


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 0.002}])
def test_many_blanks_cost_little_of_the_budget_to_see(budget):
    rows = people(100_000).astype(float)
    rows[::10, 1] = np.nan
    steps = po.query.marginals(rows, SIZES, k=1, **budget).statement.steps
    assert sum(step.share for step in steps if step.what == "tables of counts") > 0.97


@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist])
def test_an_unused_column_of_an_array_drops_no_row(container):
    rows = np.array([[np.nan, 1, 3], [7, 2, 0]])
    release = po.query.marginals(container(rows), SIZES, ["c"], rho=1e10)
    assert release.table("c").counts == pytest.approx([1, 0, 0, 1], abs=1e-3)


def test_nonnegative_counts_are_closer_in_a_sparse_table():
    table = po.query.marginals(np.zeros((300, 1)), {"a": 200}, k=1, rho=0.1).table("a")
    truth, counts = np.eye(200)[0] * 300, table.nonnegative()
    assert counts.min() == 0
    assert counts.sum() == pytest.approx(table.counts.sum())
    assert np.linalg.norm(counts - truth) < np.linalg.norm(table.counts - truth) / 2


@pytest.mark.parametrize(
    ("schema", "asked", "message"),
    [
        (SIZES, {}, "either k"),
        (SIZES, {"sets": ["a"], "k": 1}, "either k"),
        (SIZES, {"sets": 2}, "either k"),
        (SIZES, {"k": 4}, "from 1 to 3"),
        (SIZES, {"sets": []}, "at least one table"),
        (SIZES, {"sets": [("a", "z")]}, "no column 'z'"),
        (SIZES, {"sets": [("a", "a")]}, "twice"),
        (SIZES, {"sets": {"a": math.nan}}, "weight"),
        (dict.fromkeys("abc", 10**6), {"k": 3}, "67,108,864 cells"),
        (dict.fromkeys(map(str, range(13)), 2), {"k": 13}, "at most 12 columns"),
        (dict.fromkeys(map(str, range(500)), 2), {"k": 5}, "50,000 tables"),
        (dict.fromkeys(map(str, range(16)), 2), {"k": 10}, "margins"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(schema, asked, message, ledger, unreadable):
    with pytest.raises(po.InputError, match=message):
        po.query.marginals(unreadable, schema, **asked, ledger=ledger, share=0.5)
    assert ledger.spent == 0


def test_questions_that_the_release_cannot_answer_name_the_remedy():
    release = po.query.marginals(people(9), SIZES, k=2, rho=1)
    with pytest.raises(po.InputError, match="holds a, b, c together"):
        release.table("a", "b", "c")
    with pytest.raises(po.InputError, match="Choose from 0, 1"):
        release.count({"a": "x"})


def test_a_release_is_charged_saved_and_checked(tmp_path, ledger):
    release = po.query.marginals(people(50), SIZES, k=2, ledger=ledger, share=0.25)
    release.save(tmp_path / "a")
    assert ledger.spent == pytest.approx(0.25, rel=1e-3)
    assert po.load(tmp_path / "a").count({"a": 0, "c": 1}) == release.count({"a": 0, "c": 1})
    with pytest.raises(ValueError, match="do not match"):
        replace(release, residuals=release.residuals[1:])
