"""Each heuristic of the builders meets a limit that is missed without it."""

import pytest
from heuristics import HEURISTICS


@pytest.mark.parametrize(
    "heuristic",
    [pytest.param(each, id=each.name, marks=[pytest.mark.slow] * each.slow) for each in HEURISTICS],
)
def test_the_heuristic_pays(heuristic):
    assert heuristic.measure(on=True) < heuristic.limit < heuristic.measure(on=False)
