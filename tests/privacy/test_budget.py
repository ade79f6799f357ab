import math
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest

import privopt as po
from privopt.privacy.accounting.budget import epsilon_for, parse_budget, rounded

ENTRY_POINTS = {
    "coreset": po.coreset,
    "KMeans": lambda data, **options: po.KMeans(2, **options).fit(data),
    "KMedian": lambda data, **options: po.KMedian(2, **options).fit(data),
}
NOT_AMOUNTS = [0, -1, math.nan, math.inf, -math.inf, 1e300, 1e-300, "1", True, [1], 1j]
REFUSALS = [
    ({}, "Set epsilon"),
    ({"delta": 1e-6}, "Set epsilon"),
    ({"epsilon": 1, "rho": 0.1}, "not both"),
    ({"delta": 1e-6, "rho": 0.1}, "not both"),
    ({"share": 0.5}, "Set ledger"),
    ({"epsilon": 1, "ledger": 3}, "ledger must be"),
    ({"epsilon": 1, "domain": None}, "Set domain"),
    ({"epsilon": 1, "domain": ([0, 0], [1, 1])}, r"Box\(lower, upper\)"),
    ({"epsilon": 1, "method": "best"}, "method must be"),
    *(({"epsilon": value}, "Try epsilon=1") for value in NOT_AMOUNTS),
    *(({"rho": value}, "Try rho=") for value in NOT_AMOUNTS),
    *(({"epsilon": 1, "delta": value}, "Try delta=") for value in (-1e-6, 1, math.nan, "1e-6")),
]


@pytest.mark.parametrize("release", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
def test_a_bad_request_names_its_remedy_before_any_data_is_read(release, square, unreadable):
    for options, remedy in REFUSALS:
        with pytest.raises(po.InputError, match=remedy):
            release(unreadable, **{"domain": square, **options})


@pytest.mark.parametrize("release", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
@pytest.mark.parametrize("unknown", ["epsilom", "detla", "random_state", "seed"])
def test_an_unknown_parameter_is_an_error(release, unknown, square, unreadable):
    with pytest.raises(TypeError, match=unknown):
        release(unreadable, domain=square, epsilon=1, **{unknown: 1})


def test_a_good_request_does_read_the_data(square, unreadable):
    with pytest.raises(pytest.fail.Exception, match="was read"):
        po.coreset(unreadable, domain=square, epsilon=1)


@pytest.mark.parametrize("tenth", [0.1, np.float32(0.1), np.float64(0.1), Fraction(1, 10)])
def test_numbers_are_read_as_typed(tenth):
    assert parse_budget(epsilon=tenth).amount * 10 == 1


@pytest.mark.parametrize("delta", [None, 0, 0.0])
def test_no_delta_means_pure(delta):
    assert parse_budget(epsilon=1, delta=delta).pure


def opendp_epsilon(rho, delta):
    dp.enable_features("contrib")
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    gaussian = dp.m.make_gaussian(*space, scale=1 / math.sqrt(2 * rho))
    return dp.c.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(delta)


@pytest.mark.parametrize("epsilon", [1e-3, 0.1, 1, 3, 10, 1000])
@pytest.mark.parametrize("delta", [1e-30, 1e-9, 1e-6, 1e-4])
def test_conversion_is_safe_and_tight_by_opendp(epsilon, delta):
    rho = parse_budget(epsilon=epsilon, delta=delta).rho
    theirs = opendp_epsilon(float(rho), delta)
    assert epsilon * 0.9999 < theirs <= epsilon
    assert theirs <= epsilon_for(rho, delta) < theirs * 1.0001


def test_rounding_goes_the_stated_way():
    assert rounded(Fraction(2, 3), 3, up=False) == Fraction("0.666")
    assert rounded(Fraction(1, 3), 3, up=True) == Fraction("0.334")
    assert rounded(0.25, 3, up=True) == rounded(0.25, 3, up=False) == Fraction(1, 4)
