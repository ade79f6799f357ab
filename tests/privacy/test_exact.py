"""An Exact gives up nothing by accident, and each operation keeps its bound true."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from privopt.data.inputs import Owners
from privopt.measure.session import open_session
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.unsealing import unsealed
from privopt.query.lowrank.mechanism import PrivateMatrix

SECRET = Exact.proved(np.array([[271828, 314159]]), l1=1)
ACCIDENTS = [
    *(bool, float, int, list, max, sum, len, vars, hash, copy.copy, pickle.dumps),
    *(np.asarray, np.argmax, np.abs, np.nonzero),
    lambda exact: exact == 0,
    lambda exact: exact != 0,
    lambda exact: exact > 0,
    lambda exact: 0 in exact,
    lambda exact: np.ones(2) + exact,
    lambda exact: int(exact[0, 0]),
    lambda exact: np.concatenate([exact]),
    lambda exact: setattr(exact, "l1", 1),
    lambda exact: Exact(),
]
OPERATIONS = [
    lambda exact: exact[1:, ::2],
    lambda exact: exact[np.array([2, 0]), np.array([1, 1])],
    lambda exact: exact[np.array([True, False, True])],
    lambda exact: -exact.reshape(-1),
    lambda exact: exact.sum(0),
    lambda exact: exact.reshape(-1).merged(np.array([0, 5, 6])),
    lambda exact: exact.reshape(-1).grouped(np.arange(12) % 5, 5),
    lambda exact: Exact.concatenate([exact, exact.sum(1)]),
]


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_trying_to_read_it_is_a_type_error(accident):
    with pytest.raises(TypeError) as caught:
        accident(SECRET)
    assert "271828" not in f"{caught.value} {SECRET} {SECRET!r}"


@pytest.mark.parametrize("operation", OPERATIONS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(arrays(np.int64, (3, 4), elements=st.integers(-9, 9)).filter(np.any))
def test_the_bounds_hold_after_an_operation(operation, change):
    """The operations are linear, so what they do to a change is the change in their result."""
    length = int(np.ceil(np.linalg.norm(change)))
    after = operation(Exact.proved(change, l1=abs(change).sum(), l2=length, linf=abs(change).max()))
    for norm, bound in ((1, after.l1), (2, after.l2), (np.inf, after.linf)):
        assert np.linalg.norm(unsealed(after).ravel(), norm) <= bound


def test_no_value_is_used_twice():
    exact = Exact.proved(np.arange(4), l1=1)
    for twice in (
        lambda: exact[[1, 1]],
        lambda: exact[[3, -1]],
        lambda: exact.merged(np.array([0, 2, 0], np.uint32)),
        lambda: exact[:1].grouped(np.arange(4), 4),
    ):
        with pytest.raises(ValueError, match="twice"):
            twice()


def test_a_bound_in_l2_alone_allows_no_sum_and_no_laplace_noise():
    exact = Exact.proved(np.arange(4), l2=UNIT)
    with pytest.raises(TypeError, match="no bound in L1"):
        exact.sum(0)
    with open_meter("", epsilon=1) as meter, pytest.raises(TypeError, match="no bound in L1"):
        meter.noisy("", exact, share=1)


def test_the_meter_takes_no_plain_array():
    with open_meter("", epsilon=1) as meter:
        for spend in (meter.noisy, meter.select):
            with pytest.raises(TypeError, match="takes an Exact"):
                spend("", np.arange(4), share=1)


def test_a_session_shows_rows_to_nothing_but_a_statistic(blobs, square):
    class Peek:
        shape = (1,)

        def add(self, chunk, totals):
            pytest.fail("It saw the rows.")

    with (
        open_meter("", epsilon=1) as meter,
        open_session(blobs, square, None, Owners(None), meter) as session,
        pytest.raises(TypeError, match="Only a Statistic"),
    ):
        session.total(Peek())


def test_a_session_holds_nothing_raw_in_the_open(blobs, square):
    with (
        open_meter("", epsilon=1) as meter,
        open_session(blobs, square, None, Owners(np.arange(len(blobs))), meter) as session,
    ):
        public = {name for name in vars(session) if name[0] != "_"}
        assert public == {"domain", "meter", "probe", "columns"}


def test_a_basis_whose_squares_would_overflow_is_refused():
    matrix = PrivateMatrix(np.eye(3), 1, symmetric=False)
    for size in (2.0**16, np.nan):
        with pytest.raises(ValueError, match="sensitivity holds only"):
            matrix.times(np.full((3, 1), size), 2)
