import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from districts import AREA, centres, distances, residents
from patients import EXACT, SCHEMA, WARDS, patients

import privopt as po
from privopt.estimation.columns.distributions import Distribution

pytestmark = pytest.mark.usefixtures("seeded")

summarize, ROWS = po.query.summarize, patients()
EAST = ROWS[ROWS.ward == "east"]
SITES = pd.DataFrame({"name": [*"ABC"], "lon": [10.1, 10.4, 10.9], "lat": [50.2, 50.8, 50.5]})


def near(value):
    return pytest.approx(value, rel=1e-4, abs=0.01)


@pytest.fixture(scope="module")
def exact():
    with po.testing.seeded_noise(0):
        return summarize(ROWS, SCHEMA, by=WARDS, person="id", **EXACT)


def test_a_large_budget_gives_the_true_figures(exact):
    assert exact.groups == [*WARDS["ward"], None]
    assert exact.size("East").value == near(len(EAST))
    assert exact.size(None).value == near((ROWS.ward == "annexe").sum())
    assert exact.size(["east", "west"]).value == near(ROWS.ward.isin(["east", "west"]).sum())
    assert exact.mean("bill", "east").value == near(EAST.bill.mean())
    assert exact.total("bill").value == near(ROWS.bill.sum())
    assert exact.share("sex", "F", "east").value == near((EAST.sex == "F").mean())
    assert exact.share("bill", None, "east").value == near(EAST.bill.isna().mean())
    assert exact.share("clinic", "Clinic 2").value == near((ROWS.clinic == "Clinic 2").mean())
    assert exact.share("stay", "[1, 7)").value == near(ROWS.stay.between(1, 6.95).mean())
    assert abs(exact.mean("admitted").value - ROWS.admitted.mean()) < pd.Timedelta(days=1)
    assert exact.quantile("bill", 0.1) == (0, 0, 0)
    _, low, high = exact.quantile("bill", 0.5, "east")
    assert low <= EAST.bill.median() <= high < 1.2 * low


def test_a_mean_says_where_it_is_capped_and_a_quantile_is_not(exact):
    mean = exact.mean("age")
    assert mean.value == near(ROWS.age.clip(0).mean())
    assert mean.capped == exact.caps["age"] == (0, 120)
    assert "capped at 0.0 and 120.0" in repr(mean)
    assert "Means of 'age' cap its values at 0 and 120." in repr(exact)
    assert exact.quantile("age", 0.01) == (0, -np.inf, 0)


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 0.05}])
def test_intervals_cover_the_truth(budget):
    schema, hits = {name: SCHEMA[name] for name in ("bill", "age", "sex")}, defaultdict(list)
    parts = {ward: ROWS[ROWS.ward == ward] for ward in WARDS["ward"]} | {...: ROWS}
    for _ in range(60):
        summary = summarize(ROWS, schema, by=WARDS, person=None, **budget)
        for group, rows in parts.items():
            bills, ages = rows.bill.dropna(), rows.age.clip(0)
            figures = {
                "size": (summary.size(group), len(rows)),
                "skewed": (summary.mean("bill", group), bills.mean()),
                "mean": (summary.mean("age", group), ages.mean()),
                "total": (summary.total("age", group), ages.sum()),
                "share": (summary.share("sex", "M", group), (rows.sex == "M").mean()),
                "quantile": (summary.quantile("bill", 0.7, group), bills.quantile(0.7, "lower")),
            }
            for name, ((_, low, high), truth) in figures.items():
                hits[name].append(low <= truth <= high)
    assert min(map(np.mean, hits.values())) >= 0.9  # Three deviations below 95%.
    assert np.mean(hits["mean"] + hits["size"] + hits["share"]) < 0.985


def test_loose_bounds_cost_a_mean_little_unless_it_may_not_be_capped():
    def means(**options):
        made = (
            summarize(ROWS, {"bill": SCHEMA["bill"]}, person=None, epsilon=1, **options)
            for _ in range(9)
        )
        return np.array([summary.mean("bill") for summary in made]) / ROWS.bill.mean()

    capped, whole = means(), means(cap=False)
    assert np.median(np.abs(capped[:, 0] - 1)) < 0.05
    assert np.median(capped[:, 2] - capped[:, 1]) < 0.7
    assert np.median(whole[:, 2] - whole[:, 1]) > 20


def test_a_person_counts_once_unless_rows_are_asked_for():
    table = {"id": [1] * 4 + [2] + [3] * 10, "x": [2.0] * 4 + [8] + [1] * 10}
    asked = {"schema": {"x": po.Range(0, 10)}, "person": "id", **EXACT}
    people, rows = summarize(table, **asked), summarize(table, most_rows=5, **asked)
    assert [people.size().value, people.total("x").value] == near([3, 11])
    assert [rows.size().value, rows.total("x").value] == near([10, 21])
    assert "count rows" in " ".join(rows.statement.rules)


def test_groups_may_be_several_columns_and_of_any_kind():
    by = {"sex": ["F", "M", None], "age": po.Bins([0, 65, 120]), "ward": po.Labels()}
    summary = summarize(ROWS, {"age": SCHEMA["age"]}, by=by, person=None, **EXACT)
    old = EAST[(EAST.age >= 65) & EAST.sex.isna()]
    assert summary.mean("age", (None, "[65, 120)", "east")).value == near(old.age.mean())
    assert summary.size({"sex": "(other)"}).value == near((ROWS.sex == "X").sum())


def test_numbers_that_are_labels_have_a_mean_and_exact_quantiles():
    table = {"stars": [1] * 10 + [4] * 50 + [5] * 40 + [None]}
    summary = summarize(table, {"stars": [5, 4, 3, 2, 1]}, person=None, **EXACT)
    assert (summary.mean("stars").value, summary.quantile("stars", 0.5)) == (near(4.1), (4, 4, 4))


def test_files_and_frames_give_the_same_release(tmp_path):
    ROWS.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    ROWS.sample(frac=1, random_state=0).to_parquet(tmp_path / "a.parquet")

    def saved(data):
        with po.testing.seeded_noise(0):
            summarize(data, SCHEMA, by=WARDS, person="id", epsilon=1, delta=1e-6).save(
                tmp_path / "r"
            )
        return (tmp_path / "r").read_bytes()

    sources = tmp_path / "a.csv", tmp_path / "a.parquet", pl.from_pandas(ROWS)
    assert {*map(saved, sources)} == {saved(ROWS)}


def test_a_saved_summary_gives_the_same_table_and_page(exact, tmp_path):
    exact.save(tmp_path / "a")
    frame = (again := po.load(tmp_path / "a")).to_pandas()
    assert repr(again) == repr(exact)
    [row] = frame.query("ward == 'west' and column == 'bill' and figure == 'mean'").itertuples()
    assert (row.value, row.low, row.high) == exact.mean("bill", "west")
    again.report(tmp_path / "a.html", title="<b>Wards")
    assert "&lt;b&gt;Wards" in (tmp_path / "a.html").read_text()
    (tmp_path / "mine.html").write_text("<p>Mine")
    with pytest.raises(po.InputError, match="is not a report"):
        again.report(tmp_path / "mine.html")


@pytest.mark.parametrize(
    "budget", [{"epsilon": 1e-3, "delta": 1e-9}, {"epsilon": 1, "delta": 1e-6}]
)
@pytest.mark.parametrize("count", [0, 3])
def test_too_few_people_give_an_ordinary_release(count, budget):
    summary = summarize(ROWS[:count], SCHEMA, by=WARDS, person=None, **budget)
    assert "Too few people" in repr(summary)
    assert summary.mean("bill", "east")[1:] == (0, 1e7)
    with tempfile.TemporaryDirectory() as folder:
        summary.to_csv(Path(folder, "a.csv"))
        summary.report(Path(folder, "a.html"))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda summary: summary.mean("sex"), "holds labels"),
        (lambda summary: summary.mean("height"), "Choose from bill"),
        (lambda summary: summary.total("admitted"), "no total"),
        (lambda summary: summary.size("south"), "Choose from 'east'"),
        (lambda summary: summary.size({"sex": "F"}), "mapping from 'ward'"),
        (lambda summary: summary.quantile("bill", 50), "between 0 and 1"),
    ],
)
def test_a_question_that_it_cannot_answer_names_the_remedy(exact, question, message):
    with pytest.raises(po.InputError, match=message):
        question(exact)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "room"}, "maps a column to its labels"),
        ({"by": po.KMeans(2)}, "has been fitted"),
        ({"by": {"a": 10**4, "b": 10**4}}, "cells, which is the limit"),
        ({"columns": ["bill"]}, "leave them out of the schema"),
        ({"most_rows": 0}, "most_rows"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(asked, message, ledger, unreadable):
    with pytest.raises(po.InputError, match=message):
        summarize(unreadable, SCHEMA, **asked, person=None, ledger=ledger, share=0.5)
    assert ledger.spent == 0


@pytest.mark.parametrize("dimension", [2, 7])
def test_a_plan_is_measured_directly_in_any_dimension(dimension):
    points = np.random.default_rng(0).random((3000, dimension))
    table = pd.DataFrame(points).add_prefix("x")
    box = po.Box([0] * dimension, 1)
    plan = po.coreset(table, domain=box, person=None, epsilon=1).solve(3)
    gaps = np.linalg.norm(points[:, None] - plan.sites, axis=2)
    summary = summarize(table, {"x1": po.Range(0, 1)}, by=plan, person=None, **EXACT)
    own = gaps.argmin(axis=1) == 2
    assert summary.mean("distance").value == pytest.approx(gaps.min(axis=1).mean(), rel=1e-5)
    assert [summary.size(2).value, summary.mean("x1", 2).value] == near(
        [own.sum(), points[own, 1].mean()]
    )
    assert summarize(points, by=plan, **EXACT).size(2).value == near(own.sum())


def test_a_plan_on_a_map_has_its_distances_and_drops_only_rows_with_no_place():
    rows = residents()
    plan = po.coreset(rows, domain=AREA, person="id", epsilon=1).solve(3, candidates=SITES)
    rows.loc[:99, "lon"] = np.nan
    summary = summarize(rows, {"age": ["young", "old"]}, by=plan, person="id", **EXACT)
    assert summary.mean("distance").value == near(distances(AREA, rows[100:], plan.sites).mean())
    assert summary.size().value == near(len(rows) - 100)
    assert "in km" in " ".join(summary.statement.rules)


def test_a_plan_keeps_its_travel_costs_and_capacities():
    rows, zones = residents(), po.Zones(centres(), id="code")
    minutes = np.random.default_rng(0).uniform(1, 9, (len(zones.ids), 3))
    minutes[:2] = np.inf
    travel = pd.DataFrame(minutes, pd.Index(zones.ids, name="origin"), [*"ABC"])
    coreset = po.coreset(rows, domain=zones, zone="code", person="id", epsilon=1e6)
    plan = coreset.solve(3, candidates=SITES.assign(capacity=[500, 3000, 3000]), travel=travel)
    summary = summarize(rows, by=plan, zone="code", person="id", **EXACT)
    assert summary.sizes[:3] == near(plan.loads.value)
    assert summary.size(None).value == near(rows.code.isin(zones.ids[:2]).sum())
    assert summary.mean("distance").value == near(plan.cost.value)
    assert "(no site)" in repr(summary)


@pytest.mark.parametrize("on_a_schema", [False, True])
def test_a_models_clusters_are_the_groups_that_it_predicts(on_a_schema):
    rows = ROWS.assign(stay=ROWS.stay.round())
    domain = SCHEMA if on_a_schema else po.Box([0, 0], [120, 30])
    options = {"domain": domain, "columns": ["age", "stay", *["clinic", "sex"] * on_a_schema]}
    model = po.KMeans(3, **options, person="id", epsilon=3, delta=1e-6).fit(rows)
    # Each of these is also one of the model's columns, which may read it in another way.
    schema = {"age": po.Range(-1, 99), "stay": 60, "clinic": po.Labels(), "sex": ["X", "F"]}
    summary = summarize(rows, schema, by=model, person="id", **EXACT)
    own = rows[model.predict(rows) == 1]
    assert [summary.size(1).value, summary.mean("age", 1).value] == near([len(own), own.age.mean()])
    assert summary.share("sex", "X", 1).value == near((own.sex == "X").mean())
    assert summary.mean("stay", 1).value == near(own.stay.mean())


@pytest.mark.parametrize(("count", "zeros", "q"), [(300, 0, 0.5), (20_000, 0.98, 0.99)])
def test_fractions_that_cannot_be_seen_spoil_no_quantile(count, zeros, q):
    rng = np.random.default_rng(0)
    values = rng.random(count) * (rng.random(count) >= zeros)
    values[: int(zeros * 5000)] = -2  # Enough whole numbers to pass for a column of them.
    rows, schema = np.column_stack([values, values > 0]), {"x": po.Range(-2, 1), "y": 2}
    found = [summarize(rows, schema, epsilon=1).quantile("x", q) for _ in range(60)]
    assert np.mean([low <= np.quantile(values, q) <= high for _, low, high in found]) >= 0.93


@pytest.mark.parametrize(
    ("cell", "kind", "mean"),
    [("2026-03-01", SCHEMA["admitted"], np.datetime64("2026-03-01")), (7.5, po.Range(0, 1e6), 7.5)],
)
def test_a_constant_column_has_a_sharp_mean(cell, kind, mean):
    found = summarize({"x": [cell] * 5000}, {"x": kind}, person=None, epsilon=1).mean("x")
    assert (np.abs(np.array(found) - mean).astype(float) <= 1).all()


def test_a_column_that_is_read_in_two_ways_keeps_its_files_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("x\n" + "1.234\n2.500\n" * 50)
    file, asked = po.File(tmp_path / "a.csv", decimal=","), {"person": None, **EXACT}
    summary = summarize(file, {"x": po.Range(0, 5000)}, by={"x": [1234, 2500]}, **asked)
    assert summary.mean("x", 2500).value == near(2500)


def test_an_exact_median_is_printed_in_full():
    summary = summarize({"year": [2019] * 500}, {"year": po.Range(0, 3000)}, person=None, **EXACT)
    assert "median 2,019" in " ".join(repr(summary).split())


def test_an_interval_allows_for_those_who_are_seen_beyond_a_cap():
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(0, 1, 50_000), -np.geomspace(100, 3e4, 90))[:, None]
    for _ in range(5):
        summary = summarize(values, {"x": po.Range(-3e4, 3e4)}, epsilon=1)
        assert summary.mean("x").low <= values.mean() <= summary.mean("x").high
    assert "beyond its caps" in repr(summary)


def test_codes_for_missing_are_blanks():
    schema = po.Schema({"age": {"range": [0, 120], "missing": [-1, 999]}}).to_plain()
    summary = summarize(ROWS, schema, person=None, **EXACT)
    assert summary.mean("age").value == near(ROWS.age[ROWS.age > 0].mean())
    assert summary.share("age", None).value == near((ROWS.age < 0).mean())


def test_dates_make_groups_of_months():
    summary = summarize(ROWS, {"admitted": SCHEMA["admitted"]}, by="admitted", person=None, **EXACT)
    march = summary.size("2026-03-01 to 2026-03-31")
    assert march.value == near((ROWS.admitted.dt.month == 3).sum())


def test_bins_of_distance_give_the_share_within_a_radius():
    plan = po.coreset(rows := residents(), domain=AREA, person="id", epsilon=1).solve(2)
    summary = summarize(rows, {"distance": po.Bins([0, 15, 500])}, by=plan, person="id", **EXACT)
    within = (distances(AREA, rows, plan.sites) < 15).mean()
    assert summary.share("distance", "[0, 15)").value == near(within)


# Each has a tail that is too thinly spread to stand out in any one fine cell.
TAILED = {
    "rayleigh": (lambda rng, n: rng.rayleigh(5.2, n), po.Range(0, 59.4)),
    "normal": (lambda rng, n: rng.normal(0, 10, n), po.Range(-1e4, 1e4)),
    "lognormal": (lambda rng, n: rng.lognormal(10, 1, n), po.Range(0, 1e9)),
    "left tail": (lambda rng, n: 100 - rng.exponential(8, n), po.Range(-20, 100)),
    "two modes": (
        lambda rng, n: np.where(rng.random(n) < 0.9, rng.normal(20, 2, n), rng.normal(400, 80, n)),
        po.Range(0, 1e5),
    ),
}


@pytest.mark.parametrize("delta", [1e-6, None])
@pytest.mark.parametrize("count", [8000, 18_000, 100_000])
@pytest.mark.parametrize(("draw", "kind"), TAILED.values(), ids=TAILED)
def test_low_and_high_quantiles_are_found(draw, kind, count, delta):
    values = draw(np.random.default_rng(0), count)
    for _ in range(3):
        summary = summarize({"x": values}, {"x": kind}, person=None, epsilon=1, delta=delta)
        for q in (0.01, 0.05, 0.95, 0.99):
            (value, low, high), truth = summary.quantile("x", q), np.quantile(values, q)
            scale = max(abs(truth - np.median(values)), values.std())
            assert abs(value - truth) < scale / 4
            assert high - low < scale


def test_a_high_quantile_of_the_distance_to_a_plan_is_found():
    square, homes = po.Box([0, 0], 84), np.random.default_rng(0).normal(42, 5.2, (18_000, 2))
    plan = po.coreset(homes, domain=square, epsilon=1).solve(1, candidates=[[42, 42]])
    truth = np.quantile(np.hypot(*(homes - 42).T), 0.95)
    for _ in range(6):
        summary = summarize(homes, by=plan, epsilon=1, delta=1e-6)
        assert summary.quantile("distance", 0.95) == pytest.approx([truth] * 3, rel=0.2)


def extents(values, kind, norm, runs):
    """After one round of fine cells, with noise of a thousandth of the people."""
    rng, deviation = np.random.default_rng(0), len(values) / 1000
    edges = Distribution(kind, False, norm).first_cells(fine=True)
    counts = np.histogram(values, edges)[0]
    for _ in range(runs):
        noise = rng.laplace(0, 0.5**0.5, len(counts)) if norm == 1 else rng.normal(size=len(counts))
        distribution = Distribution(kind, False, norm)
        distribution.observe(edges, counts + deviation * noise, deviation)
        yield distribution.extent


@pytest.mark.parametrize("norm", [1, 2])
def test_people_who_stand_out_in_no_single_cell_are_found(norm):
    values = np.append(np.zeros(8000), np.linspace(300, 900, 2000))
    assert all(high > 800 for _, high in extents(values, po.Range(0, 1000), norm, 20))


@pytest.mark.parametrize("norm", [1, 2])
def test_noise_in_a_far_empty_cell_is_seldom_taken_for_people(norm):
    found = extents(np.linspace(10, 12, 10_000), po.Range(-1e6, 1e6), norm, 1000)
    assert sum(low < 0 or high > 100 for low, high in found) <= 15
