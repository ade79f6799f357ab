import numpy as np
import pytest

import privopt as po

POINTS = np.random.default_rng(0).random((200, 2))
REQUEST = {"domain": po.Box([0, 0], 1), "epsilon": 1}


@pytest.mark.parametrize(
    "call",
    [
        lambda: po.rings.weak_net(POINTS, 0.5, epsilon=1),
        lambda: po.rings.exponential_coreset(POINTS, 1, side=2, size=2, epsilon=1),
        lambda: po.lsh.candidates(POINTS, 2, epsilon=1),
        lambda: po.local.simulate(POINTS, epsilon=1),
        lambda: po.local.Client(POINTS[0], epsilon=1),
        lambda: po.local.Server(epsilon=1, people=5),
    ],
)
def test_a_missing_domain_is_explained(call):
    with pytest.raises(po.InputError, match="not read off the data"):
        call()


def test_a_whole_result_in_place_of_its_points_is_explained():
    found = po.lsh.candidates(POINTS, 2, **REQUEST)
    with pytest.raises(po.InputError, match=r"its \.points"):
        po.lsh.local_search(POINTS, found, 1, **REQUEST)


@pytest.mark.parametrize("method", ["tree", "rings", "lsh"])
def test_no_cost_is_longer_than_half_way_round_the_earth(method):
    world = po.Region(west=-180, south=-90, east=180, north=90)
    released = po.coreset(POINTS, domain=world, epsilon=1e-4, method=method)
    assert released.cost([[100, 0]]).high < 20_040
