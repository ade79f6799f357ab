import pytest

import privopt as po
from privopt.demo import previewing


def test_more_people_or_more_budget_give_better_answers():
    few, many = (po.preview(people, k=3, epsilon=0.3) for people in (1000, 10_000))
    generous = po.preview(1000, k=3, epsilon=3)
    assert few.cost_margin.typical > 2 * many.cost_margin.typical
    assert few.cost_error.worst > 2 * generous.cost_error.worst
    assert many.extra_distance.typical < 0.01


@pytest.mark.parametrize("delta", [None, 1e-6])
def test_a_sample_predicts_the_whole_population(monkeypatch, delta):
    whole = po.preview(40_000, k=3, epsilon=0.05, delta=delta)
    monkeypatch.setattr(previewing, "MAX_SIMULATED", 5000)
    sample = po.preview(40_000, k=3, epsilon=0.05, delta=delta)
    assert sample.cost_margin.typical == pytest.approx(whole.cost_margin.typical, rel=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"people": 1000, "epsilon": None}, "no default"),
        ({"people": 1e11}, "people must be a whole number"),
        ({"people": 100.5}, "people must be a whole number"),
        ({"people": float("nan")}, "people must be a whole number"),
        ({"people": 1000, "k": 101}, "k must be"),
        ({"people": 8}, "more than k"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(po.InputError, match=message):
        po.preview(**{"epsilon": 1, **arguments})
