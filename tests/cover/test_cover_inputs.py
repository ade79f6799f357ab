"""Matrices, tables and passes; refusals; and saved results."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from covering import covered, names_of, plain_greedy, table_of, towns

import privopt as po
from privopt.cover import mechanism
from privopt.cover.request import CoverRequest
from privopt.data.sources import running_tally
from privopt.data.sources.incidence import Incidence
from privopt.data.sources.people import People

MATRIX = towns(1500)
TABLE = {"sets": names_of(MATRIX), "person": "person"}
COSTS = np.linspace(1, 3, 40)
GOALS = {
    "few": lambda data, **more: po.cover.max_coverage(data, 3, **more),
    "many": lambda data, **more: po.cover.max_coverage(data, 15, **more),
    "order": lambda data, **more: po.cover.set_cover(data, costs=COSTS, **more),
    "partial": lambda data, **more: po.cover.partial_cover(data, 0.7, **more),
    "fractional": lambda data, **more: po.cover.fractional_cover(data, alpha=0.5, **more),
    "dense": lambda data, **more: po.cover.fractional_cover(data, alpha=1, method="dense", **more),
}


def seeded_run(goal, data, **more):
    with po.testing.seeded_noise(3):
        return GOALS[goal](data, epsilon=2, **more).to_dict()


def test_every_form_of_matrix_gives_the_same_release_and_is_left_as_it_was():
    dense = MATRIX.toarray()
    people, sets = MATRIX.nonzero()
    twice = scipy.sparse.coo_array((np.ones(2 * len(sets)), (np.tile(people, 2), np.tile(sets, 2))))
    odd = np.where(dense, 7.5, np.resize([-1, np.nan, -np.inf], dense.shape))
    once = MATRIX.tocsc()
    repeated = scipy.sparse.csc_array(
        (once.data.repeat(2), once.indices.repeat(2), 2 * once.indptr)
    )
    forms = [dense, dense.tolist(), odd, scipy.sparse.csc_array(odd), scipy.sparse.csr_matrix(odd)]
    forms += [once, twice, repeated, MATRIX.tolil(), np.ma.masked_array(dense + 1.0, ~dense)]
    expected = seeded_run("many", MATRIX)
    for form in forms:
        assert seeded_run("many", form) == expected
    assert repeated.nnz == 2 * MATRIX.nnz
    assert np.array_equal(forms[3].toarray(), odd, equal_nan=True)


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize("as_coo", [False, True])
def test_repeated_entries_add_up_without_wrapping_around(form, as_coo):
    data = np.array([1, -1, 100, 100, 2, -1], np.int8)
    entries = form((data, [0, 0, 1, 1, 2, 2], [0, 2, 4, 6]))
    matrix = Incidence.of(entries.tocoo() if as_coo else entries)
    assert [matrix.members(at).tolist() for at in range(3)] == [[], [1], [2]]
    assert entries.data.tolist() == [1, -1, 100, 100, 2, -1]


@pytest.mark.parametrize("goal", GOALS)
def test_a_table_gives_the_same_release_in_any_order_with_repeats_and_from_a_file(goal, tmp_path):
    table = table_of(MATRIX)
    expected = seeded_run(goal, table, **TABLE)
    mixed = table.take(np.random.default_rng(0).permutation(len(table)))
    lines = [f" 00{row['person']};{row['set'].upper()}" for row in mixed.to_pylist()]
    (tmp_path / "a.csv").write_text("\n".join(["Visits", "Person;Set", *lines, "", *lines[:99]]))
    for form in (mixed, tmp_path / "a.csv"):
        assert seeded_run(goal, form, **TABLE) == expected


class InParts:
    """Whole people in several chunks, as on a cluster."""

    def __init__(self, matrix, count):
        self.passes, self.chunks = 0, []
        for rows in np.array_split(np.random.default_rng(count).permutation(1500), count):
            people, sets = matrix[rows].nonzero()
            names = pa.array(["", *map(str, rows)], pa.large_string())[1:]
            self.chunks.append(People(sets[None].astype(float), people.astype(np.int64), names))

    def total(self, statistic):
        self.passes += 1
        totals = np.zeros(statistic.shape, np.int64)
        for chunk in self.chunks:
            statistic.add(chunk, totals)
        return totals


def run_on(data, goal, monkeypatch):
    monkeypatch.setattr(
        CoverRequest, "open", lambda self, meter: nullcontext(mechanism.Members(40, data, meter))
    )
    return seeded_run(goal, MATRIX)


@pytest.mark.parametrize(("goal", "watched"), [*((goal, 512) for goal in GOALS), ("order", 9)])
def test_passes_give_the_same_release_as_memory(goal, watched, monkeypatch):
    monkeypatch.setattr(mechanism, "WATCHED", watched)
    names = pa.array(map(str, range(1500)), pa.large_string())
    expected = run_on(Incidence.of_pairs(*MATRIX.nonzero(), names, 40), goal, monkeypatch)
    assert run_on(InParts(MATRIX, 3), goal, monkeypatch) == expected


@pytest.mark.parametrize("goal", GOALS)
def test_a_running_tally_gives_the_same_release_whenever_it_starts(goal, monkeypatch):
    monkeypatch.setattr(mechanism, "RECOUNTS", 10**6)
    expected = seeded_run(goal, MATRIX)
    for recounts in (0, 1, 2):
        monkeypatch.setattr(mechanism, "RECOUNTS", recounts)
        assert seeded_run(goal, MATRIX) == expected


@pytest.mark.parametrize("block", [1, 7, 2**15])
@pytest.mark.parametrize(("depth", "width"), [(1, 30), (3, 30), (20, 30), (2, 2**16 + 9)])
def test_a_running_tally_equals_a_fresh_count(depth, width, block, monkeypatch):
    monkeypatch.setattr(running_tally, "BLOCK", block)
    rng = np.random.default_rng(0)
    members = rng.random((2000, 30)) < 0.2
    members[[0, 50, -1]] = members[:, 4] = False
    unused = scipy.sparse.csc_array((2000, width - 30), dtype=bool)
    matrix = Incidence.of(scipy.sparse.hstack([unused, scipy.sparse.csc_array(members)]))
    expected = rng.integers(max(depth - 3, 0), depth + 1, 2000)
    tally = running_tally.RunningTally(matrix, expected.astype(np.uint8), depth)
    for chosen in [4, *rng.integers(30, size=40)]:
        tally.pick(width - 30 + chosen)
        expected = np.minimum(expected + members[:, chosen], depth)
        classes = np.eye(depth + 1, dtype=int)[expected]
        assert np.array_equal(tally.counts[-31:], [*members.T @ classes, classes.sum(axis=0)])


@pytest.mark.parametrize("goal", ["order", "partial", "fractional", "dense"])
def test_a_long_run_counts_the_members_only_a_few_times(goal, monkeypatch):
    counted, gains, tally = [], Incidence.gains, Incidence.tally

    def counting_gains(self, sets, *more):
        counted.append(np.diff(self.starts)[sets].sum())
        return gains(self, sets, *more)

    def counting_tally(self, *more):
        counted.append(len(self.people))
        return tally(self, *more)

    monkeypatch.setattr(Incidence, "gains", counting_gains)
    monkeypatch.setattr(Incidence, "tally", counting_tally)
    members = np.random.default_rng(0).random((2000, 40)) < 0.1
    seeded_run(goal, members)
    assert sum(counted) <= 6 * members.sum()


def test_first_places_hold_more_sets_than_two_bytes_can():
    order = np.arange(2**16)
    rows = scipy.sparse.csr_array(([1], ([0], [2**16 - 1])), shape=(2, 2**16))
    assert Incidence.of(rows).first_places(order).tolist() == [2**16 - 1, 2**16]


def test_one_pass_serves_several_picks(monkeypatch):
    run_on(source := InParts(MATRIX, 2), "many", monkeypatch)
    assert source.passes <= 7


def test_a_table_names_its_sets(seeded):
    result = po.cover.max_coverage(table_of(MATRIX), 12, epsilon=5, **TABLE)
    assert result.labels == tuple(f"site {at}" for at in result.sets)
    assert covered(MATRIX, result.sets) > 0.97 * covered(MATRIX, plain_greedy(MATRIX)[:12])
    numbered = {"who": [1, 2, 3, 3], "shop": [2, 2, 0, 2]}
    found = po.cover.max_coverage(numbered, 1, sets=3, column="shop", person="who", epsilon=99)
    assert (found.sets.tolist(), found.labels) == ([2], None)


def test_a_wrong_list_of_sets_stops_the_release(seeded):
    with pytest.raises(po.UnusableDataError, match="not listed"):
        po.cover.max_coverage(table_of(MATRIX), 1, sets=["a", "b"], person="person", epsilon=5)


@pytest.mark.parametrize("goal", GOALS)
def test_nobody_gives_an_ordinary_release_that_saves_and_loads(goal, tmp_path, seeded):
    for data, more in ((np.zeros((0, 40)), {}), (table_of(MATRIX)[:0], TABLE)):
        result = GOALS[goal](data, epsilon=1, **more)
        result.save(tmp_path / "a.release")
        loaded = po.load(tmp_path / "a.release")
        assert (loaded.to_dict(), repr(loaded)) == (result.to_dict(), repr(result))


@pytest.mark.parametrize("goal", GOALS)
def test_a_ledger_is_charged_its_share(goal, ledger):
    receipt = GOALS[goal](MATRIX, ledger=ledger, share=0.25).statement.ledger
    assert receipt.share == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize(
    ("function", "data", "options", "remedy"),
    [
        ("max_coverage", MATRIX, {"k": 41}, "from 1 to 40"),
        ("max_coverage", MATRIX, {"k": 2, "sets": ["a"]}, "each of the matrix's 40"),
        ("max_coverage", MATRIX, {"k": 2, "person": np.arange(1500)}, "merge each person"),
        ("max_coverage", "a.csv", {"k": 2, "sets": 3}, "set person"),
        ("max_coverage", "a.csv", {"k": 2, "person": "id"}, "public list"),
        ("max_coverage", "a.csv", {"k": 1, "person": "id", "sets": "b.csv"}, "list of the sets"),
        ("max_coverage", "a.csv", {"k": 1, "person": "id", "sets": ["a", "a"]}, "twice"),
        ("max_coverage", [[1], [1, 0]], {"k": 1}, "a row for each person"),
        ("max_coverage", np.zeros((3, 0)), {"k": 1}, "from 1 to 1,000,000 sets"),
        ("set_cover", scipy.sparse.csr_array((1, 60_000)), {}, "List fewer"),
        ("set_cover", MATRIX, {"costs": -COSTS}, "positive"),
        ("set_cover", MATRIX, {"costs": [1, 2]}, "each of the 40"),
        ("partial_cover", MATRIX, {"fraction": 90}, "to 0.9999"),
        ("partial_cover", MATRIX, {"fraction": 0.5, "confidence": 1}, "confidence"),
        ("fractional_cover", MATRIX, {"alpha": 0}, "alpha"),
        ("fractional_cover", MATRIX, {"method": "best"}, "'auto' or 'dense'"),
        ("fractional_cover", MATRIX, {"method": "dense", "costs": COSTS}, "no costs"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(function, data, options, remedy, ledger):
    before = ledger.balance()
    with pytest.raises(po.InputError, match=remedy):
        getattr(po.cover, function)(data, ledger=ledger, share=0.5, **options)
    assert ledger.balance() == before


def test_assign_gives_the_first_chosen_set_or_none():
    result = po.cover.max_coverage(np.array([[1, 0, 0]] + [[0, 0, 1]] * 2), 2, epsilon=999)
    assert result.assign([[1, 0, 1], [1, 1, 0], [0, 1, 0]]).tolist() == [2, 0, -1]
    with pytest.raises(po.InputError, match="3 columns"):
        result.assign([[1, 0]])


@pytest.mark.parametrize(
    "costs", [{"b": 1, "a": 100}, pd.Series({"b": 1, "a": 100}), pd.Series([100, 1])]
)
def test_costs_that_are_named_go_by_name(costs):
    ordering = po.cover.set_cover(np.ones((900, 2)), sets=["a", "b"], costs=costs, epsilon=1)
    assert ordering.labels == ("b", "a")


@pytest.mark.parametrize("costs", [{1: 5}, pd.Series([100, 1]), pd.Series({"a": 1, "b": 2})])
def test_costs_whose_names_are_missing_or_unclear_are_refused(costs):
    with pytest.raises(po.InputError, match="in the order of the sets"):
        po.cover.set_cover(np.ones((9, 2)), sets=[1, 0], costs=costs, epsilon=1)
