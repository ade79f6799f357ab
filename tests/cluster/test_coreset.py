import subprocess
import sys

import numpy as np
import pytest
from by_hand import OBJECTIVES, SQUARE, cost_of
from scipy.spatial.distance import cdist

import privopt as po
from privopt.testing import seeded_noise

PEOPLE = np.random.default_rng(0).beta(2, 4, (20_000, 2)) * 10
GOOD, POOR = np.array([[2.0, 2], [5, 2], [3, 5]]), np.array([[8.0, 8], [1, 9]])


def release(people):
    with seeded_noise(0):
        return po.coreset(people, domain=SQUARE, epsilon=1, delta=1e-6)


def truth(sites, objective):
    trips = cdist(PEOPLE, sites).min(axis=1)
    return cost_of(trips, np.ones(len(trips)), objective, **OBJECTIVES[objective])


@pytest.fixture(scope="module")
def coreset():
    return release(PEOPLE)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_cost_is_near_the_truth(coreset, objective):
    value, low, high = coreset.cost(GOOD, objective, **OBJECTIVES[objective])
    assert low < value < high < 1.7 * low
    assert abs(value - truth(GOOD, objective)) < high - low


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_compare_gives_a_verdict(coreset, objective):
    def compare(a, b):
        return coreset.compare(a, b, objective, **OBJECTIVES[objective])

    difference = truth(GOOD, objective) - truth(POOR, objective)
    assert compare(GOOD, POOR).value == pytest.approx(difference, rel=0.03)
    assert compare(GOOD, POOR).verdict == "a is better"
    assert compare(POOR, GOOD).verdict == "b is better"
    assert compare(GOOD, GOOD[::-1]).verdict == "too close to call"


def test_center_inverts_coverage(coreset):
    value, low, high = coreset.cost(GOOD, "center", quantile=0.9)
    assert coreset.coverage(GOOD, value).value == pytest.approx(0.9, abs=0.005)
    assert coreset.coverage(GOOD, low).high < 0.9 <= coreset.coverage(GOOD, high).low


def test_loads_are_near_the_truth(coreset):
    counts = np.bincount(cdist(PEOPLE, GOOD).argmin(axis=1))
    assert coreset.loads(GOOD) == pytest.approx(counts, rel=0.03)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_plan_reports_the_cost_of_all_its_sites(coreset, objective):
    plan = coreset.solve(2, objective, existing=POOR, **OBJECTIVES[objective])
    assert plan.cost == pytest.approx(
        coreset.cost(plan.all_sites, objective, **OBJECTIVES[objective])
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_release_of_nobody_still_answers(objective):
    plan = release(np.empty((0, 2))).solve(5, objective, **OBJECTIVES[objective])
    assert plan.sites.shape == (5, 2)
    assert np.isfinite(plan.cost).all()


def test_a_saved_coreset_gives_the_same_answers(coreset, tmp_path):
    coreset.save(tmp_path / "city.coreset")
    loaded = po.load(tmp_path / "city.coreset")
    assert np.array_equal(loaded.points, coreset.points)
    assert np.array_equal(loaded.weights, coreset.weights)
    assert (loaded.domain, loaded.statement) == (coreset.domain, coreset.statement)
    assert loaded.solve(4).to_dict() == coreset.solve(4).to_dict()


def test_a_cut_off_file_is_refused(coreset, tmp_path):
    path = tmp_path / "city.coreset"
    coreset.save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(po.InputError, match="damaged"):
        po.load(path)


def test_the_points_cannot_be_changed_by_accident(coreset):
    with pytest.raises(ValueError, match="read-only"):
        coreset.points[0] = 0


@pytest.mark.parametrize("sites", [[], [[1, 2, 3]], [[1, np.inf]], [["a", "b"]], None])
def test_bad_sites_are_refused(coreset, sites):
    for ask in (coreset.cost, coreset.loads, lambda b: coreset.compare(GOOD, b)):
        with pytest.raises(po.InputError, match="sites"):
            ask(sites)


def test_a_plain_solve_imports_no_heavy_library(coreset, tmp_path):
    coreset.save(tmp_path / "city.coreset")
    coreset.solve(2)
    script = "import sys, privopt; privopt.load(sys.argv[1]).solve(2); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "city.coreset"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in imported
    assert not {"scipy.optimize", "scipy.special", "sklearn", "highspy", "bokeh"} & set(imported)


def test_no_figure_passes_what_the_domain_allows():
    spread, center = np.random.default_rng(0).normal(0, 100, (3000, 5)), np.zeros((1, 5))
    spread *= 1.5 / np.linalg.norm(spread, axis=1, keepdims=True)
    with seeded_noise(0):
        coreset = po.coreset(spread, domain=po.Ball(center[0], 1), epsilon=1)
    for objective in ("median", "means"):  # Everybody is moved to the rim.
        assert coreset.cost(center, objective).high == 1


@pytest.mark.parametrize(
    ("header", "person", "names"),
    [
        ("id, age ,Income (k)", "id", ("age", "Income (k)")),
        ("id,age,income", None, None),
        ("id,12kg,3m", "id", None),
    ],
)
def test_columns_take_their_names_from_the_header(seeded, tmp_path, header, person, names):
    rows = "".join(f"{row},0.5,0.5\n" for row in range(2000))
    (tmp_path / "rows.csv").write_text(f"{header}\n{rows}")
    domain = po.Box([0] * (2 if person else 3), 2000)
    coreset = po.coreset(tmp_path / "rows.csv", person=person, domain=domain, epsilon=4)
    assert coreset.columns == (names if person else tuple(header.split(",")))
    if names:
        for axes, site in ("Income (k),age", [2, 1]), ("x1,x2", [1, 2]):
            (tmp_path / "sites.csv").write_text(f"{axes}\n1,2\n")
            assert coreset.cost(tmp_path / "sites.csv") == coreset.cost([site])


@pytest.mark.parametrize(("words", "numbers"), [(30, 0), (2000, 4000)])
def test_the_first_row_of_a_file_with_no_header_is_not_published(seeded, tmp_path, words, numbers):
    (tmp_path / "rows.csv").write_text("Alice,positive\n" * words + "0.5,0.5\n" * numbers)
    coreset = po.coreset(tmp_path / "rows.csv", person=None, domain=po.Box([0, 0], 1), epsilon=4)
    assert coreset.columns is None
