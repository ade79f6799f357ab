"""Marginals and synthetic rows keep blanks and strays, and find their own bins and labels."""

import numpy as np
import pandas as pd
import pytest
from patients import EXACT, SCHEMA, WARDS, patients
from scipy.stats import ks_2samp

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")

q, ROWS = po.query, patients(20_000)
BUDGET = {"person": None, "epsilon": 1, "delta": 1e-6}
AGES = {"age": po.Bins([0, 18, 65, 90]), "sex": ["F", "M"]}


def drawn(values, kind, **budget):
    return q.synthesize({"x": values}, {"x": kind}, **BUDGET | budget).sample()["x"]


def test_a_stray_in_one_column_drops_nobody_from_another():
    release = q.marginals(ROWS, AGES, k=2, person=None, **EXACT)
    assert release.table("age").labels[0][3:] == ("(above 90)", "(below 0)", None, "(other)")
    truths = [
        ({"sex": "F"}, ROWS.sex == "F"),
        ({"age": "[0, 18)"}, ROWS.age > 200),
        ({"age": "(below 0)", "sex": None}, (ROWS.age < 0) & ROWS.sex.isna()),
        ({"sex": "(other)"}, ROWS.sex == "X"),
    ]
    for asked, chosen in truths:
        assert release.count(asked).value == pytest.approx(chosen.sum(), abs=0.01)
    assert "About 8.2% of 'age' is below 0, outside its bounds." in release.statement.findings


@pytest.mark.parametrize("blanks", [0, 4, 12, 30, 100])
@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 0.1}])
def test_intervals_cover_however_few_the_blanks_are(blanks, budget):
    rows = np.zeros((300, 2))
    rows[:blanks, 0], hits = np.nan, []
    for _ in range(150):
        release = q.marginals(rows, {"a": 2, "b": 2}, k=1, **budget)
        for asked, truth in ({"b": 0}, 300), ({"a": 0}, 300 - blanks), ({"a": None}, blanks):
            hits.append(release.count(asked).low <= truth <= release.count(asked).high)
    assert np.reshape(hits, (-1, 3)).mean(axis=0).min() >= 0.89  # Three deviations below 95%.


def test_tables_print_with_their_labels_and_become_frames():
    release = q.marginals(ROWS, AGES, k=2, **BUDGET)
    table = release.table("age", "sex")
    header, *lines = (line.split() for line in repr(table).splitlines()[1:])
    assert header == ["age", "F", "M", "(blank)", "(other)"]
    assert [line[0] for line in lines] == ["[0,", "[18,", "[65,", "(below"]
    frame = table.to_pandas()
    assert [*frame] == ["age", "sex", "count", "low", "high", "raised"]
    assert [*frame.itertuples(index=False)][-1][:-1] == [*table.rows()][-1]
    assert len(release.to_pandas()) == table.counts.size


def test_a_range_and_dates_are_counted_in_bins_of_their_own():
    schema = {name: SCHEMA[name] for name in ("bill", "admitted")}
    release = q.marginals(ROWS, schema, k=1, **BUDGET)
    assert release.count({"bill": 0}).value == pytest.approx((ROWS.bill == 0).sum(), abs=30)
    assert release.table("bill").counts.max() < 0.2 * len(ROWS)
    days = [row for row in release.table("admitted").rows() if " to " in str(row[0])]
    assert sum(label[8:10] == "01" for label, *_ in days) >= 12
    for label, count, _, _ in days:
        assert count == pytest.approx(ROWS.admitted.between(*label.split(" to ")).sum(), abs=30)
    with pytest.raises(po.InputError, match="give that column Bins"):
        q.marginals_rmse(schema, k=1, epsilon=1)


def test_a_lone_column_of_labels_has_the_common_ones_with_sharp_counts(tmp_path):
    truth, hits = ROWS.clinic.value_counts(), []
    for _ in range(15):
        release = q.marginals(ROWS, {"clinic": po.Labels()}, k=1, **BUDGET)
        *rows, _, (_, _, low, high) = release.table("clinic").rows()
        assert {*truth.index[truth > 25]} <= {row[0] for row in rows} <= {*truth.index[truth > 2]}
        hits += [low <= len(ROWS) - sum(truth[row[0]] for row in rows) <= high]
        hits += [low <= truth[label] <= high for label, _, low, high in rows]
    assert np.mean(hits) >= 0.93
    release.save(tmp_path / "a")
    _, low, high = po.load(tmp_path / "a").count({"clinic": "clinic 1"})
    assert high - low < 7


def test_spellings_of_a_found_label_are_one_and_numbers_stay_numbers():
    table = {"a": ["North"] * 600 + ["north "] * 300 + ["NORTH"], "b": [7.0] * 900 + [np.nan]}
    release = q.marginals(table, dict.fromkeys("ab", po.Labels()), k=2, person=None, **EXACT)
    assert release.table("a", "b").labels == (("North", None, "(other)"), (7, None, "(other)"))
    assert release.count({"a": "North"}).value == pytest.approx(901, abs=0.01)


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 1}])
@pytest.mark.parametrize(
    "call", [q.synthesize, q.summarize, lambda *a, **k: q.marginals(*a, k=1, **k)]
)
def test_labels_need_a_delta(call, budget, unreadable):
    with pytest.raises(po.InputError, match="needs a delta"):
        call(unreadable, {"a": po.Labels()}, person=None, **budget)


@pytest.mark.parametrize("bounds", [(0, 1e4), (-1e5, 1e9)])
def test_skewed_numbers_keep_their_shape_and_their_zeros(bounds):
    bills = ROWS.bill.dropna()
    made = drawn(bills, po.Range(*bounds))
    assert ks_2samp(made, bills).statistic < 0.02
    assert (made == 0).mean() == pytest.approx((bills == 0).mean(), abs=0.005)
    assert made.mean() == pytest.approx(bills.mean(), rel=0.05)
    assert (made < 0).mean() < 0.002


@pytest.mark.parametrize(("center", "spread"), [(2000, 10), (37, 0.3), (-5e5, 1e3), (0, 1e-3)])
def test_narrow_numbers_are_found_within_loose_bounds(center, spread):
    values = np.random.default_rng(0).normal(center, spread, 10_000)
    assert ks_2samp(drawn(values, po.Range(-1e6, 1e6)), values).statistic < 0.05


def test_whole_numbers_stay_whole_and_fractions_stay_fractions():
    bins, rng = po.Bins([0, 2, 5]), np.random.default_rng(0)
    assert {*drawn(rng.integers(6, size=5000), bins).tolist()} == {0, 1, 2, 3, 4, 5}
    assert (drawn(rng.uniform(0, 5, 5000), bins) % 1 > 0).mean() > 0.98
    codes = np.append(rng.poisson(3, 5000), [999] * 500)
    made = drawn(codes, po.Range(0, 1e4))
    assert made.dtype == np.int64
    assert (made == 999).sum() == pytest.approx(500, abs=25)


def test_synthetic_rows_keep_blanks_strays_and_dates_with_their_relations(tmp_path):
    q.synthesize(ROWS, SCHEMA | WARDS, **BUDGET | {"epsilon": 3}).save(tmp_path / "a")
    made = (model := po.load(tmp_path / "a")).to_pandas()
    blanks = [table.bill.isna().groupby(table.ward).mean()[WARDS["ward"]] for table in (made, ROWS)]
    assert blanks[0].tolist() == pytest.approx(blanks[1].tolist(), abs=0.03)
    assert (made.age == -1).mean() == pytest.approx(0.08, abs=0.01)
    assert (made.sex == "(other)").mean() == pytest.approx(0.07, abs=0.01)
    assert (made.admitted.dt.year == 2026).mean() > 0.99
    model.to_csv(tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv", parse_dates=["admitted"])
    pd.testing.assert_frame_equal(written, made, check_dtype=False)


def test_a_complete_table_gets_no_strays():
    rows = np.random.default_rng(0).integers(3, size=(2000, 2))
    assert q.marginals(rows, {"a": 3, "b": 3}, k=2, epsilon=1).table("a", "b").counts.shape == (
        3,
        3,
    )
    assert q.synthesize(rows, {"a": 3, "b": 3}, epsilon=1).sample()["a"].dtype == np.int64


def test_intervals_allow_for_the_rounding_of_hundreds_of_rows_a_person():
    people, schema, budget = np.arange(60_000) // 600, {"a": 2}, {"epsilon": 1e6}
    asked = {"schema": schema, "person": people}
    rows = np.zeros((len(people), 1))
    for _, low, high in (
        q.marginals(rows, k=1, **asked, **budget).total,
        q.summarize(rows, **asked, **budget).size(),
        q.plan(q.ranges(2), **budget).release(rows, **asked).count(0),
    ):
        assert low <= 100 <= high < low + 0.02


@pytest.mark.parametrize("common", ["(other)", "(Other)", "-0.0"])
def test_a_label_that_looks_like_another_loses_nobody(common):
    cells = ["0"] * 500 + [common] * 100 + [f"rare {at}" for at in range(1000)]
    total = q.marginals({"x": cells}, {"x": po.Labels()}, k=1, **BUDGET).total
    assert total.value == pytest.approx(len(cells), abs=200)


def test_found_labels_past_the_limit_say_what_was_spent():
    table = dict.fromkeys("abc", np.arange(450).repeat(3))
    with pytest.raises(po.UnusableDataError, match=r"which is the limit.*stopped after spending"):
        q.marginals(table, dict.fromkeys("abc", po.Labels()), k=3, person=None, **EXACT)
