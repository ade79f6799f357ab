import pickle

import numpy as np
import pandas as pd
import pytest
from estimator_checks import DEPARTURES, AnyWidth
from sklearn import decomposition
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
BOX = po.Box(np.full(6, -40), 160)


class AnyWidthPCA(AnyWidth, po.PCA):
    pass


@parametrize_with_checks([AnyWidthPCA(epsilon=1)], expected_failed_checks=lambda _: DEPARTURES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    return rng.normal(size=(5000, 6)) * [9, 6, 4, 2, 1, 0.5] @ turn + np.arange(6) * 10


@pytest.mark.parametrize(
    ("budget", "floor"), [({"epsilon": 1, "delta": 1e-9}, 0.999), ({"epsilon": 1}, 0.998)]
)
def test_it_captures_nearly_all_that_exact_components_do(budget, floor):
    rows = np.random.default_rng(1).normal(size=(10_000, 50))
    rows *= np.sqrt([10, 8, 6, 4, 2] + [0.2] * 45)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    model, covariance = po.PCA(5, domain=po.Ball(np.zeros(50), 1), **budget), np.cov(rows.T)
    found = [model.fit(rows).transform(rows).var(axis=0).sum() for _ in range(5)]
    assert np.mean(found) > floor * np.linalg.eigvalsh(covariance)[-5:].sum()


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("wanted", [None, 2, 0.9])
@pytest.mark.parametrize("budget", [{"epsilon": 1e5}, {"rho": 1e9}])
def test_with_no_noise_to_speak_of_it_is_scikit_learns(rows, wanted, whiten, budget):
    ours = po.PCA(wanted, domain=BOX, whiten=whiten, **budget).fit(rows)
    theirs = decomposition.PCA(wanted, whiten=whiten).fit(rows)
    for name in vars(theirs):
        if name.endswith("_") and name != "n_samples_":
            assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=3e-3, abs=3e-3)
    projected = theirs.transform(rows)
    assert np.allclose(ours.transform(rows), projected, atol=0.05)
    assert np.allclose(
        ours.inverse_transform(projected), theirs.inverse_transform(projected), atol=0.05
    )
    assert np.allclose(
        ours.get_covariance(), theirs.set_params(whiten=False).get_covariance(), atol=0.1
    )


def test_loose_bounds_cost_little(rows):
    model = po.PCA(3, domain=po.Ball(np.zeros(6), 1e5), epsilon=2, delta=1e-6).fit(rows)
    assert model.explained_variance_ == pytest.approx([81, 36, 16], rel=0.15)
    assert model.mean_ == pytest.approx(rows.mean(axis=0), abs=0.6)


def test_clipping_leaves_the_variances_of_a_small_table_under_pure_epsilon():
    rows = np.random.default_rng(0).normal(size=(3000, 8)) / np.arange(1, 9)
    model = po.PCA(1, domain=po.Box(np.full(8, -6), 10), epsilon=1)
    found = [model.fit(rows).explained_variance_[0] for _ in range(9)]
    assert np.median(found) == pytest.approx(1, abs=0.12)


def test_the_statement_says_how_many_components_are_only_noise():
    rows = np.random.default_rng(0).normal(size=(5000, 40)) * ([1, 1] + [0.01] * 38)
    model = po.PCA(2, domain=po.Ball(np.zeros(40), 5), epsilon=2)
    assert not model.fit(rows).statement_.findings
    assert "Only 2 of the 4" in model.set_params(n_components=4).fit(rows).statement_.findings[0]


def test_a_person_with_many_rows_counts_once(rows, tmp_path):
    loud = np.outer(np.resize([1, -1], 20_000), np.eye(6)[0] * 30) + rows.mean(axis=0)
    frame = pd.DataFrame(np.vstack([rows, loud]), columns=list("abcdef"))
    frame["who"] = np.r_[np.arange(len(rows)) // 10, np.full(len(loud), -1)]
    frame.to_parquet(tmp_path / "rows.parquet")
    model = po.PCA(2, domain=BOX, rho=1e4, person="who", columns=list("abcdef"))
    model.fit(tmp_path / "rows.parquet")
    assert model.explained_variance_ == pytest.approx([81, 36], rel=0.06)
    projected = model.set_output(transform="pandas").transform(frame.iloc[:9, ::-1])
    assert list(projected) == ["pca0", "pca1"]
    assert np.allclose(projected, (rows[:9] - model.mean_) @ model.components_.T)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "budget", [{"epsilon": 1e-4}, {"epsilon": 1e12}, {"rho": 1e-11}, {"rho": 1e12}]
)
@pytest.mark.parametrize(
    "data", [np.empty((0, 3)), np.ones((1, 3)), np.ones((500, 3)), np.ones((9, 1))]
)
def test_degenerate_data_gives_an_ordinary_fit(budget, data):
    width = data.shape[1]
    model = po.PCA(domain=po.Box(np.zeros(width), 2), whiten=True, **budget).fit(data)
    assert np.allclose(model.components_ @ model.components_.T, np.eye(width))
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)
    projected = model.transform([[np.nan] * width, [1e300] * width])
    assert np.isnan(projected).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"n_components": wrong}, "n_components") for wrong in (0, 7, 1.5, "mle", True)]
    + [({"domain": wrong}, "Box") for wrong in (None, po.Region(west=0, south=0, east=1, north=1))]
    + [({"whiten": "no"}, "whiten"), ({"epsilon": None}, "budget is required")],
)
def test_bad_parameters_are_refused_before_the_data_is_read(options, remedy, unreadable):
    with pytest.raises(po.InputError, match=remedy):
        po.PCA(**{"domain": BOX, "epsilon": 1} | options).fit(unreadable)


def test_copies_charge_the_one_ledger(rows, ledger):
    model = po.PCA(2, domain=BOX, ledger=ledger, share=0.25)
    for twin in (model, clone(model), pickle.loads(pickle.dumps(model))):
        twin.fit(rows)
    assert ledger.spent == 0.75
