import copy
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimator_checks import DEPARTURES, AnyWidth
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
both = pytest.mark.parametrize("estimator", [po.KMeans, po.KMedian])


class AnyWidthKMeans(AnyWidth, po.KMeans):
    pass


@parametrize_with_checks(
    [AnyWidthKMeans(2, epsilon=1, delta=1e-6)], expected_failed_checks=lambda _: DEPARTURES
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@both
def test_centres_labels_and_distances_agree(estimator, blobs, blob_centers, square):
    model = estimator(3, domain=square, epsilon=1, delta=1e-6)
    labels = model.fit_predict(blobs)
    assert cdist(blob_centers, model.cluster_centers_).min(axis=1).max() < 0.01
    assert np.allclose(model.transform(blobs), cdist(blobs, model.cluster_centers_))
    assert np.array_equal(labels, model.transform(blobs).argmin(axis=1))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(blobs), labels)


def test_the_median_resists_a_far_minority_and_the_mean_does_not(square):
    rows = np.repeat([[0.1, 0.5], [0.9, 0.5]], [3000, 1000], axis=0)
    mean, median = (kind(1, domain=square, epsilon=5).fit(rows) for kind in (po.KMeans, po.KMedian))
    assert mean.cluster_centers_[0] == pytest.approx([0.3, 0.5], abs=0.02)
    assert median.cluster_centers_[0] == pytest.approx([0.1, 0.5], abs=0.02)


def test_distances_in_a_region_are_kilometres():
    region = po.Region(west=9, south=-1, east=11, north=1)
    model = po.KMedian(1, domain=region, epsilon=5).fit(np.tile([10.0, 0.0], (2000, 1)))
    assert model.transform([[11.0, 0.0]])[0, 0] == pytest.approx(111.3, rel=0.01)


@pytest.mark.filterwarnings("error")
def test_odd_rows_affect_only_their_own_predictions(blobs, square):
    model = po.KMeans(3, domain=square, epsilon=1).fit(blobs)
    rows = np.vstack([[np.nan, 0], [0, np.inf], [1e300, 0], blobs])
    labels = model.predict(rows)
    assert labels[:2].tolist() == [-1, -1]
    assert np.array_equal(labels[3:], model.predict(blobs))
    assert np.isnan(model.transform(rows)).all(axis=1).nonzero()[0].tolist() == [0, 1]
    assert model.predict(blobs[:0]).shape == (0,)
    assert model.transform(blobs[:0]).shape == (0, 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict])
def test_columns_are_found_by_their_names_at_fitting(frame, blobs, square):
    x, y = blobs.T.copy()
    model = po.KMeans(3, domain=square, epsilon=1, person="who")
    labels = model.fit_predict(frame({"who": np.arange(len(x)), "a": x, "b": y}))
    assert model.feature_names_in_.tolist() == ["who", "a", "b"]
    assert np.array_equal(model.predict(frame({"b": y, "a": x})), labels)
    assert np.array_equal(model.predict(blobs), labels)
    with pytest.raises(po.InputError, match="'a', 'b'"):
        model.predict(frame({"c": x, "d": y}))


@both
def test_it_works_in_a_pipeline_with_named_output(estimator, blobs, square):
    halve = FunctionTransformer(lambda frame: frame / 2, feature_names_out="one-to-one")
    pipeline = make_pipeline(halve, estimator(3, domain=square, epsilon=1, person=None))
    frame = pd.DataFrame(blobs * 2, columns=["a", "b"])
    distances = pipeline.set_output(transform="pandas").fit_transform(frame)
    names = [f"{estimator.__name__.lower()}{index}" for index in range(3)]
    assert list(distances) == pipeline.get_feature_names_out().tolist() == names
    assert np.array_equal(pipeline.predict(frame), distances.to_numpy().argmin(axis=1))


def test_identifiers_are_given_to_fit_and_are_not_kept(blobs, square):
    people = [f"secret{row // 3}" for row in range(len(blobs))]
    model = po.KMeans(3, domain=square, epsilon=1).fit(blobs, person=people)
    assert "with all their rows" in model.statement_.protects
    assert b"secret" not in pickle.dumps(model)
    with pytest.raises(po.InputError, match=r"fit\(X, person="):
        model.set_params(person=people).fit(blobs)


@pytest.mark.parametrize("count", [0, -1, 2.5, "3", None, True, 10**9])
def test_a_bad_number_of_clusters_is_refused(count, square, unreadable):
    with pytest.raises(po.InputError, match="n_clusters"):
        po.KMeans(count, domain=square, epsilon=1).fit(unreadable)


@pytest.mark.parametrize("opened", [po.Ledger, str], ids=["object", "path"])
def test_every_copy_charges_the_one_ledger(opened, ledger, blobs, square, monkeypatch, forks):
    monkeypatch.chdir(ledger.path.parent)
    model = po.KMeans(2, domain=square, ledger=opened(ledger.path.name), share=0.1)
    elsewhere = ledger.path.parent / "elsewhere"
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    decoy = po.Ledger.create(ledger.path.name, epsilon=1)

    for twin in (model, clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.fit(blobs)
    assert ledger.spent == 0.4
    search = GridSearchCV(model, {"n_clusters": [2, 3]}, cv=2, scoring=lambda *_: 0.0)
    search.fit(blobs)
    assert ledger.spent == 0.9
    with ProcessPoolExecutor(2, forks) as pool:
        errors = [fit.exception() for fit in [pool.submit(model.fit, blobs) for _ in range(2)]]
    assert {type(error) for error in errors} == {type(None), po.BudgetExceededError}
    assert (ledger.spent, decoy.spent) == (1, 0)
