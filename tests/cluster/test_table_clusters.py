"""Estimators on a schema."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from patients import SCHEMA, patients
from sklearn.compose import ColumnTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")

BUDGET = {"epsilon": 1, "delta": 1e-6}
SHOPPERS = {"spend": po.Range(0, 1e7), "visits": po.Range(0, 1000), "share": po.Range(0, 1)}


def shoppers(count=9000):
    """Three segments, which only logarithms and scaling tell apart. Some spending is blank."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=count)
    spend = rng.lognormal(np.array([3, 5.5, 8])[kind], 0.4)
    return kind, pd.DataFrame(
        {
            "spend": np.where(rng.random(count) < 0.03, np.nan, spend),
            "visits": rng.poisson(np.array([3, 30, 4])[kind]),
            "share": rng.normal(np.array([0.5, 0.5, 0.56])[kind], 0.01),
            "card": np.array(["none", "gold", "blue"])[kind],
        }
    )


KINDS, ROWS = shoppers()


@pytest.fixture(scope="module")
def fitted():
    with po.testing.seeded_noise(0):
        return po.KMeans(3, domain=po.Schema(SHOPPERS), person=None, **BUDGET).fit(ROWS)


def test_columns_in_unlike_units_give_the_segments_in_those_units(fitted):
    assert adjusted_rand_score(KINDS, fitted.predict(ROWS)) > 0.95
    centers = fitted.cluster_centers_[fitted.cluster_centers_[:, 0].argsort()]
    wanted = [[20, 3, 0.5], [245, 30, 0.5], [2981, 4, 0.56]]
    assert centers == pytest.approx(np.array(wanted), rel=0.3)
    assert fitted.transform(ROWS).argmin(axis=1).tolist() == fitted.predict(ROWS).tolist()


def test_sizes_and_profiles_are_of_the_predicted_clusters(fitted):
    labels, sizes = fitted.predict(ROWS), fitted.sizes_
    assert (np.abs(np.bincount(labels) - sizes) < sizes.high - sizes.low).all()
    value, low, high = fitted.describe().mean("visits", 0)
    assert abs(value - ROWS.visits[labels == 0].mean()) < high - low
    assert sum(step.share for step in fitted.statement_.steps) == 1


def test_the_costs_show_the_number_of_segments(fitted):
    costs = fitted.describe().costs(range(1, 6))
    assert costs[2] - costs[3] > 4 * (costs[3] - costs[4])


def test_saved_and_pickled_clusters_predict_alike(fitted, tmp_path):
    fitted.save(tmp_path / "a.release")
    reordered = ROWS[["card", "share", "visits", "spend"]]
    for again in po.load(tmp_path / "a.release"), pickle.loads(pickle.dumps(fitted)):
        assert again.predict(reordered).tolist() == fitted.predict(ROWS).tolist()
    fitted.describe().report(tmp_path / "a.html")
    assert "How many clusters?" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("estimator", [po.KMeans, po.KMedian])
def test_labels_alone_make_clusters_whose_centres_are_labels(estimator):
    model = estimator(3, domain={"card": po.Labels()}, person=None, **BUDGET).fit(ROWS)
    assert sorted(model.cluster_centers_[:, 0]) == ["blue", "gold", "none"]


@pytest.mark.parametrize("count", [0, 5, 3000])
def test_every_kind_of_column_is_taken_and_every_row_gets_a_cluster(count):
    model = po.KMeans(4, domain=SCHEMA, person="id", **BUDGET).fit(patients(count))
    assert model.cluster_centers_.shape == (4, len(SCHEMA))
    assert model.predict(patients(50)).min() >= 0
    assert "cluster 3" in repr(model.describe())


def test_money_that_is_not_skewed_still_counts_by_ratio():
    rng = np.random.default_rng(0)
    income = np.append(rng.normal(8000, 2000, 9500), rng.uniform(0, 20, 500))
    model = po.KMeans(2, domain={"x": po.Range(0, 1e6)}, **BUDGET).fit(income[:, None])
    assert model.sizes_[1] == pytest.approx(500, abs=60)


@pytest.mark.parametrize("estimator", [po.KMeans, po.PCA])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_person_passes_through_a_pipeline(estimator, output, square, blobs):
    table = pd.DataFrame(blobs, columns=["x", "y"]).assign(id=np.arange(len(blobs)) // 6)
    pick = ColumnTransformer([("kept", "passthrough", ["x", "y"])]).set_output(transform=output)
    pipeline = make_pipeline(pick, estimator(2, domain=square, person="id", epsilon=1))
    with pytest.raises(po.InputError, match=r"pipeline\.fit\(X, person=identifiers\)"):
        pipeline.fit(table)
    with sklearn.config_context(enable_metadata_routing=True):
        for method in {"fit", "fit_transform", "fit_predict"} & {*dir(estimator)}:
            getattr(pipeline, method)(table, person=table.id)
            assert "the identifiers given" in pipeline[-1].statement_.protects


@pytest.mark.parametrize("count", [60, 100, 200])
def test_a_small_table_of_many_columns_keeps_within_its_budget(count):
    table = np.random.default_rng(0).random((count, 8))
    model = po.KMeans(3, domain=dict.fromkeys("abcdefgh", po.Range(0, 1)), **BUDGET)
    for _ in range(3):
        assert sum(step.share for step in model.fit(table).statement_.steps) == 1


def test_a_column_that_cannot_be_read_gets_no_prediction(fitted):
    with pytest.raises(po.InputError, match="No cell of 'spend' fits"):
        fitted.predict(ROWS.assign(spend="junk"))
    assert fitted.predict(ROWS[:1].assign(spend="junk"))[0] >= 0


def test_a_blank_column_has_no_centre():
    model = po.KMeans(2, domain=SHOPPERS, person=None, **BUDGET).fit(ROWS.assign(share=np.nan))
    assert np.isnan(model.cluster_centers_).tolist() == [[False, False, True]] * 2
