"""People's constraints in a box that is far too wide, and results that leave many out."""

import numpy as np
import pytest

import privopt as po
from privopt.lp import Constraints, Program

pytestmark = pytest.mark.usefixtures("seeded")
APPROXIMATE, PURE = {"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}
GENERATOR = np.random.default_rng(0)
NEEDS, LIMITS = GENERATOR.random((20_000, 4)), GENERATOR.uniform(1, 3, 20_000)
COSTS, FAR, WIDE = np.array([1, 2, 1.5, 1]), np.array([3000, -7000, 500, 6000]), (-1e4, 1e4)


def solved(bounds, needs=NEEDS, limits=LIMITS, costs=COSTS, budget=APPROXIMATE, **more):
    """The solution, and how many it leaves out."""
    program = Program(costs, bounds=bounds, maximize=True)
    found = po.lp.solve(program, private=Constraints(needs, limits), **more, **budget)
    return found, np.sum(needs @ found.x > limits)


@pytest.mark.parametrize("method", ["gradient", "weights"])
@pytest.mark.parametrize(("budget", "most"), [(APPROXIMATE, 400), (PURE, 1400)])
def test_a_wide_box_is_searched_wherever_the_solution_is_and_in_any_units(method, budget, most):
    units = np.array([1e-3, 1, 30, 1e3])
    limits, bounds = LIMITS + NEEDS @ FAR, np.outer(units, WIDE)
    found, out = solved(bounds, NEEDS / units, limits, COSTS / units, budget, method=method)
    assert (found.status, found.left_out) == ("solved", None)
    assert out < most
    assert found.objective - COSTS @ FAR > 1.7


def test_the_search_crosses_the_box_to_its_corner():
    for _ in range(3):
        assert solved((-1, 2e4), budget=PURE)[1] < 1400


def test_each_variable_gets_its_own_scale():
    sizes = np.array([1, 1, 100, 100])
    found, out = solved((0, 1e3), NEEDS * sizes, costs=COSTS * sizes)
    assert out < 400
    assert found.objective > 1.9


@pytest.mark.parametrize("budget", [APPROXIMATE, PURE])
def test_a_tight_box_spends_little_on_the_search(budget):
    steps = solved((-1, 1), budget=budget)[0].statement.steps
    assert sum(step.share for step in steps if step.what.endswith("of violations")) > 0.78


def test_an_optimum_on_a_distant_bound_is_still_reached():
    found, out = solved(WIDE, costs=COSTS * [-1, 1, 1, 1])
    assert found.objective > 10_000
    assert out < 400


def test_a_variable_that_nobody_limits_goes_to_its_bound():
    found, out = solved(WIDE, NEEDS * [1, 1, 1, 0], costs=COSTS * [1, 1, 1, 0.1])
    assert found.x[3] > 9900
    assert np.abs(found.x[:3]).max() < 10
    assert out < 400


def test_a_limit_that_most_people_share_does_not_hide_the_rest():
    limits = np.where(np.arange(20_000) < 1500, 1.0, 2.0)
    found, out = solved((0, 5), np.ones((20_000, 1)), limits, [1])
    assert found.x[0] == pytest.approx(1, abs=0.1)
    assert out <= 1500


def test_public_rows_hold_in_the_frame_that_is_found():
    program = Program(COSTS, [[0, 1, 1, 0]], [0.6], bounds=(0, 1e4), maximize=True)
    found = po.lp.solve(program, private=Constraints(NEEDS, LIMITS), **APPROXIMATE)
    assert 0.5 < found.x[1:3].sum() < 0.6 + 1e-6
    assert np.sum(NEEDS @ found.x > LIMITS) < 400


@pytest.mark.parametrize("method", ["gradient", "weights"])
def test_a_result_that_leaves_out_many_says_so(method, tmp_path):
    signs = np.resize([1.0, -1, 1], 3000)
    found, out = solved((-5, 5), signs[:, None], -np.ones(3000), [1], method=method)
    found.save(tmp_path / "plan.release")
    found = po.load(tmp_path / "plan.release")
    assert (found.status, found.left_out) == ("partial", pytest.approx(out / 3000, abs=0.03))
    assert f"{found.left_out:.0%} are left out" in repr(found)
    assert f"{found.left_out:.0%} are left out" in found.message


def test_neither_a_request_nor_noise_makes_a_result_partial():
    program = Program(COSTS, bounds=(0, 1), maximize=True)
    asked = Constraints(NEEDS[:3000], LIMITS[:3000], unsatisfied=1000)
    nobody = Constraints(NEEDS[:5], 99)
    for part in (asked, *[nobody] * 4):
        assert po.lp.solve(program, private=part, **PURE).status == "solved"


def test_a_search_that_runs_out_of_budget_is_not_called_solved():
    program = Program(COSTS, bounds=(0, 1e30))
    private = Constraints(-NEEDS - 0.2, -100 * LIMITS)
    found = po.lp.solve(program, private=private, **APPROXIMATE)
    assert (found.status, found.gap) == ("feasible", np.inf)
    assert "tighter bounds" in found.message


def test_public_rows_hold_in_a_very_wide_box():
    rows = {"A_eq": [[1, -1, 0, 0]], "b_eq": [0.2], "A_ub": [[0, -1, 1, 0]], "b_ub": [0.1]}
    program = Program(COSTS, **rows, bounds=(0, 1e9), maximize=True)
    for _ in range(3):
        found = po.lp.solve(program, private=Constraints(NEEDS, LIMITS), epsilon=2, delta=1e-6)
        assert found.x[0] - found.x[1] == pytest.approx(0.2, abs=1e-5)
        assert found.guarantee.public_violation == 0
