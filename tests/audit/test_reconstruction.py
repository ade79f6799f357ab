import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression, QuantileRegressor
from sklearn.svm import SVC

import privopt as po
from privopt.privacy.exact import Exact
from privopt.privacy.meter import open_meter


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def instance(generator, sums, people):
    return generator.integers(2, size=(sums, people)), generator.integers(2, size=people)


@pytest.mark.parametrize("method", ["auto", "squares", "absolute"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_lightly_noised_sums_give_up_the_secret(generator, method, form):
    queries, secret = instance(generator, 200, 50)
    answers = queries @ secret + generator.normal(size=200)
    assert po.audit.reconstruct(form(queries), answers, method=method).recovered(secret) == 1


@pytest.mark.parametrize("method", ["auto", "absolute"])
def test_wild_answers_are_discounted(generator, method):
    queries, secret = instance(generator, 200, 50)
    answers = queries @ secret + (np.arange(200) < 40) * generator.normal(0, 1000, 200)
    assert po.audit.reconstruct(queries, answers, method=method).recovered(secret) == 1


def test_fewer_exact_sums_than_people_are_enough(generator):
    queries, secret = instance(generator, 60, 100)
    assert po.audit.reconstruct(queries * 1e6, queries @ secret * 1e6).recovered(secret) == 1


def test_our_noise_holds_recovery_below_the_limit(generator, seeded):
    _, secret = instance(generator, 1, 2000)
    with open_meter("test", epsilon=1) as meter:
        answers = meter.noisy("bits", Exact.proved(secret * 64, l1=64), share=1, unit=64).values
    recovered = po.audit.reconstruct(sparse.eye_array(2000), answers, method="squares")
    assert 0.65 < recovered.recovered(secret) < po.audit.recovery_limit(1)
    assert po.audit.recovery_limit(1, 0.1) == pytest.approx((np.e + 0.1) / (1 + np.e))


def squared(features, secret):
    rounded = np.linalg.lstsq(features, secret)[0].round(3)
    return po.audit.Fit(features, rounded, tolerance=5e-4)


def logistic(features, secret):
    model = LogisticRegression(fit_intercept=False).fit(features, secret)
    return po.audit.Fit(features, model.coef_, "logistic", l2=1)


def lasso(features, secret):
    model = Lasso(0.1, fit_intercept=False, tol=1e-8).fit(features, secret)
    return po.audit.Fit(features, model.coef_, l1=0.1 * len(secret))


def hinge(features, secret):
    model = SVC(kernel="linear", tol=1e-6).fit(features[:, :-1], secret)
    theta = np.r_[model.coef_[0], model.intercept_]
    return po.audit.Fit(features, theta, "hinge", l2=[1, 1, 1, 0])


def absolute(features, secret):
    model = QuantileRegressor(alpha=0, fit_intercept=False).fit(features, secret)
    return po.audit.Fit(features, model.coef_, "absolute")


def quantile_with_a_secret_feature(features, secret):
    response = np.sin(99 * features[:, 0]) + secret
    model = QuantileRegressor(quantile=0.7, alpha=0, fit_intercept=False)
    model.fit(np.c_[features, secret], response)
    return po.audit.Fit(features, model.coef_, lambda p, y: (p > y) - 0.7, response=response)


def huber(features, secret):
    theta, response = np.zeros(5), 3 * np.sin(99 * features[:, 0]) + secret
    design = np.c_[features, secret]
    inverse = np.linalg.pinv(design)
    for _ in range(100):
        theta += inverse @ (response - design @ theta).clip(-1.345, 1.345)
    return po.audit.Fit(features, theta, "huber", response=response)


@pytest.mark.parametrize(
    "fit", [squared, logistic, lasso, hinge, absolute, quantile_with_a_secret_feature, huber]
)
def test_published_models_give_up_the_secret(generator, fit):
    secret = generator.permutation(40) % 2
    tables = np.dstack([generator.normal(3, 2, (30, 40, 3)), np.ones((30, 40))])
    guess = po.audit.reconstruct_from_fits(fit(features, secret) for features in tables)
    assert guess.recovered(secret) >= 0.95


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: po.audit.reconstruct(np.eye(3), [1, 2]), "shapes"),
        (lambda: po.audit.reconstruct(np.eye(2), [1, np.nan]), "finite"),
        (lambda: po.audit.reconstruct(np.eye(2), [1, 0]).recovered([1, -1]), "0 or 1"),
        (lambda: po.audit.reconstruct_from_fits([]), "one or more"),
        (lambda: po.audit.reconstruct_from_fits(po.audit.Fit([1, 2], [1, 2])), "intercept"),
        (lambda: po.audit.reconstruct_from_fits(po.audit.Fit([1, 2], [1], "l3")), "hinge"),
        (lambda: po.audit.reconstruct_from_fits(po.audit.Fit(np.ones(9999), 1)), "fewer people"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(po.InputError, match=message):
        call()
