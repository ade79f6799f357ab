from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from heuristics import case_named, embeddings, groups
from scipy.spatial.distance import cdist

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
BUDGET = {"epsilon": 1, "delta": 1e-6}


def excess(case, runs=1, **options):
    fits = (case.fit(po.KMeans, BUDGET | options) for _ in range(runs))
    return np.mean([case.excess(model.cluster_centers_, 2) for model in fits])


@pytest.fixture(scope="module")
def split():
    """People, and public rows of the same kind."""
    case = embeddings(128, 60, 5500)
    return replace(case, rows=case.rows[500:]), case.rows[:500]


def test_public_examples_of_the_same_kind_help(split):
    case, public = split
    assert excess(case, public=public) < 0.4 * excess(case)


def test_unrelated_examples_do_no_harm(split):
    case, public = split
    alone, rng = excess(case, 3), np.random.default_rng(0)
    for unrelated in rng.permutation(public, axis=1), public[:1], np.ones((50, 128)):
        assert excess(case, 3, public=unrelated) < 1.1 * alone


def test_examples_help_where_particles_place_the_centres(split):
    case, public = replace(split[0], k=8), split[1]
    assert excess(case, 4, public=public) < excess(case, 4)


def test_examples_are_read_by_the_names_of_the_data(split, tmp_path):
    case, public = split
    pd.DataFrame({"note": "x", "vector": list(public)}).to_parquet(path := tmp_path / "a.parquet")
    data, found = pd.DataFrame({"vector": list(case.rows)}), []
    for given in path, public:
        model = po.KMeans(60, domain=case.domain, columns="vector", public=given, **BUDGET)
        with po.testing.seeded_noise(0):
            found.append(model.set_params(person=None).fit(data).cluster_centers_)
    assert np.allclose(*found)


@pytest.mark.parametrize(
    ("dimension", "public", "message"),
    [
        (5, np.ones((9, 4)), "laid out like the data"),
        (5, np.full((9, 5), np.nan), "mostly not numbers"),
        (5, np.ones((0, 5)), "public"),
        (2, np.ones((9, 2)), "more than three"),
    ],
)
def test_examples_that_cannot_serve_are_refused_at_no_cost(dimension, public, message, tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", **BUDGET)
    model = po.KMeans(2, domain=po.Sphere(dimension), public=public, ledger=ledger, share=1)
    with pytest.raises(po.InputError, match=message):
        model.fit(np.ones((100, dimension)))
    model.set_params(public=None).fit(np.ones((100, dimension)))


def test_a_coreset_has_more_cells_for_a_larger_budget_and_its_intervals_hold():
    case, cells = case_named("embeddings, 128-d"), []
    for epsilon in 4, 16:
        coreset = case.coreset({"epsilon": epsilon, "delta": 1e-6})
        cells.append(len(coreset.summary.centers))
        for sites in *case.placements, case.best(2), case.sites_from(coreset):
            _, low, high = coreset.cost(sites)
            assert low <= case.distances(sites).mean() <= high
    assert cells[1] > 2 * cells[0]


def test_rows_too_wide_for_second_moments_are_clustered():
    case = groups(2100, [500] * 4, 0.2)
    model = case.fit(po.KMeans, {"epsilon": 30, "delta": 1e-6})
    assert "the main directions" in str(model.statement_)
    assert sorted(np.bincount(model.predict(case.rows))) == [500] * 4


@pytest.mark.parametrize("far", [0, 150])
def test_a_group_that_a_sample_misses_still_gets_a_centre(far):
    rows = groups(5, [150_000] * 4, 0.005, within=0.05).rows
    rows[:far] += 0.8
    model = po.KMeans(5, domain=po.Box([-1] * 5, 1), **BUDGET).fit(rows)
    assert cdist(rows[::50], model.cluster_centers_).min(axis=1).max() < (0.5 if far else 0.05)
    assert model.sizes_.value.sum() == pytest.approx(len(rows), rel=0.002)
