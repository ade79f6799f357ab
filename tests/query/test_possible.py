"""Estimates stay within what is possible, and unbiased values remain for sums."""

import numpy as np
import pytest

import privopt as po

q = po.query
pytestmark = pytest.mark.usefixtures("seeded")
EMPTY, CELLS = np.zeros(200, int), np.eye(200)


def check_counts_of_nobody(estimates, unbiased):
    value, low, high = np.transpose(estimates)
    assert value == pytest.approx(np.maximum(unbiased, 0))
    assert min(unbiased) < 0 == low.min()
    assert np.mean(low == 0) > 0.9
    assert (high > value).all()


def test_marginals_of_empty_cells():
    release = q.marginals(np.zeros((0, 1)), {"a": 200}, k=1, epsilon=1)
    table = release.table("a")
    check_counts_of_nobody([row[1:] for row in table.rows()], table.counts)
    check_counts_of_nobody([release.count({"a": at}) for at in range(200)], table.counts)
    assert table.estimates[0] - table.raised == pytest.approx(table.counts)
    assert release.count({"a": range(100)}).value == pytest.approx(max(table.counts[:100].sum(), 0))
    assert "-" not in repr(table)


def test_planned_answers_are_clipped_by_the_signs_of_their_weights():
    release = q.plan(CELLS, rho=0.5).release(EMPTY)
    check_counts_of_nobody([release.count(at) for at in range(200)], release.answers)
    check_counts_of_nobody([release.ask(cell) for cell in CELLS], release.answers)
    assert np.max([release.ask(-cell) for cell in CELLS]) == 0
    signed = [release.ask(cell).value for cell in np.diff(CELLS, axis=0)]
    assert signed == pytest.approx(np.diff(release.answers))


def test_a_session_and_a_counter_keep_their_unbiased_answers():
    session, counter = q.session(EMPTY, rho=0.5), q.counter(200, rho=0.5)
    check_counts_of_nobody([session.ask(3 * cell, rmse=9) for cell in CELLS], session.answers)
    check_counts_of_nobody([counter.add(0) for _ in EMPTY], counter.totals)


def test_a_correction_is_never_negative():
    guesser = q.multiplicative_weights(EMPTY, updates=200, tolerance=0, rho=0.5)
    assert np.min([guesser.ask(cell) for cell in CELLS]) == 0


def test_nobody_is_nearer_than_a_balls_surface():
    release = q.distances(np.zeros((0, 2)), domain=po.Ball([0, 0], 1), epsilon=0.1)
    assert release.mean([3, 4])[1:] == pytest.approx((4, 6))


def test_no_variance_is_more_than_the_domain_allows():
    halves = np.array([1, 1, 0.01])
    for _ in range(10):
        model = po.PCA(domain=po.Box(-halves, halves), epsilon=0.01).fit(np.zeros((50, 3)))
        variances = model.explained_variance_ / (1 + 1e-9)
        assert (np.diff(variances) <= 0).all()
        assert variances.sum() <= halves @ halves
        assert (variances <= (np.abs(model.components_) @ halves) ** 2).all()
        assert (model.get_covariance().diagonal() <= halves**2 * (1 + 1e-9)).all()
