"""Primal weights, dense weights and gradient descent."""

import numpy as np
import pytest
from scipy.optimize import linprog

import privopt as po
from privopt.lp import Columns, Constraints, Program, Rhs, Rows

pytestmark = pytest.mark.usefixtures("seeded")
BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}]
GENERATOR = np.random.default_rng(0)
QUERIES, SHARES = GENERATOR.random((3000, 12)) < 0.5, GENERATOR.dirichlet(np.full(12, 0.3))
NEEDS, LIMITS = GENERATOR.random((6000, 4)), GENERATOR.uniform(1, 3, 6000)


@pytest.mark.parametrize("budget", BUDGETS)
def test_weights_are_the_default_when_a_person_moves_thousands_of_rows(budget):
    matrix, answers = np.vstack([QUERIES, np.ones(12)]), np.append(QUERIES @ SHARES, 1)
    program = Program(np.zeros(12), A_eq=matrix, b_eq=answers)
    part = Rhs(3000 / 8000, per_entry=1 / 8000, rows=range(3000))
    solution = po.lp.solve(program, private=part, **budget)
    assert solution.method == "weights"
    assert solution.x.sum() == pytest.approx(1)
    assert (
        np.abs(matrix @ solution.x - answers).max() <= solution.guarantee.equality_violation < 0.2
    )
    assert solution.guarantee.public_violation == 0


def test_weights_are_no_default_if_they_would_bend_a_public_constraint():
    program = Program(np.zeros(12), QUERIES, np.full(3000, 99), np.ones((1, 12)), 1, (0, 0.5))
    part = Rhs(1, per_entry=1 / 3000, rows=range(3000))
    assert po.lp.solve(program, private=part, epsilon=1).method == "perturb"
    assert po.lp.solve(program, private=part, epsilon=1, method="weights").x.sum() == pytest.approx(
        1
    )


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(
    "part",
    [Rhs(1e-3), Rows(1e-3, rows=[0, 5, 7], bounds=(0, 1)), Columns(2e-4, columns=1, bounds=(0, 1))],
)
def test_weights_near_the_optimum_without_being_told_it(part, budget):
    costs, bounds = np.array([1, 2, 1.5, 1]), [(0.1, None), (0, 0.2), (0, None), (-0.1, None)]
    matrix, optimum = NEEDS[:20], -linprog(-costs, NEEDS[:20], np.full(20, 0.5), bounds=bounds).fun
    program = Program(costs, matrix, np.full(20, 0.5), bounds=bounds, maximize=True)
    solution = po.lp.solve(program, private=part, method="weights", radius=1, **budget)
    guarantee = solution.guarantee
    assert (matrix @ solution.x).max() - 0.5 <= guarantee.violation < 0.35
    assert solution.x[1] - 0.2 <= guarantee.public_violation
    assert optimum - solution.objective <= min(guarantee.loss, 0.1)


def test_weights_report_an_infeasible_program():
    for costs in ([0, 0], [1, 2]):
        program = Program(costs, [[1, 1]], [-3])
        solution = po.lp.solve(program, private=Rhs(1e-3), method="weights", radius=1, epsilon=1)
        assert solution.status == "infeasible"


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(("method", "most"), [("auto", 900), ("weights", 2000)])
def test_most_people_are_satisfied_at_no_cost_to_the_objective(method, most, budget):
    costs, budget_row = np.array([1, 2, 1.5, 1]), [[0, 1, 1, 0]]
    program = Program(costs, budget_row, [0.6], bounds=(0, 1), maximize=True)
    optimum = -linprog(-costs, [*NEEDS, *budget_row], [*LIMITS, 0.6], bounds=(0, 1)).fun
    solution = po.lp.solve(program, private=Constraints(NEEDS, LIMITS), method=method, **budget)
    assert np.sum(NEEDS @ solution.x > LIMITS) <= solution.guarantee.exceptions < most
    assert solution.objective > 0.95 * optimum
    assert solution.x[1:3].sum() < 0.6 + 1e-6


@pytest.mark.parametrize("method", ["gradient", "weights"])
def test_the_number_left_out_follows_the_request(method):
    program = Program(np.ones(4), NEEDS, LIMITS, bounds=(0, 1), maximize=True)
    for _ in range(2):
        x = po.lp.solve(program, private=Constraints(unsatisfied=1000), method=method, rho=0.1).x
        assert np.sum(NEEDS @ x > LIMITS) == pytest.approx(1000, rel=0.15)


def test_an_oracle_of_single_sets_finds_a_fractional_cover():
    members = np.array([0.9, 0.5, 0.1, 0.1]) > NEEDS
    members[:, 1] |= ~members[:, 0]
    program = Program(np.ones(4), bounds=(0, 2))
    solution = po.lp.solve(
        program,
        private=Constraints(-1.0 * members, -np.ones(6000), unsatisfied=300),
        oracle=lambda turn: turn.choose(2 * np.eye(4)),
        tolerance=0.3,
        **BUDGETS[0],
    )
    assert (solution.method, solution.objective) == ("weights", pytest.approx(2))
    assert np.sum(members @ solution.x < 0.7) <= solution.guarantee.exceptions < 300


@pytest.mark.parametrize(
    ("oracle", "cause"),
    [
        (lambda turn: [turn.constraint(), turn.constraint()], "one question"),
        (lambda turn: turn.choose([1, 2]), "one row for each point"),
        (lambda turn: [np.nan] * 4, "NaN"),
        (lambda turn: [1], "each variable"),
    ],
)
def test_an_oracle_cannot_overspend_or_answer_nonsense(oracle, cause):
    program = Program(np.ones(4), bounds=(0, 1))
    with pytest.raises(po.InputError, match=cause):
        po.lp.solve(program, private=Constraints(NEEDS, LIMITS), oracle=oracle, epsilon=1)


def test_weights_are_no_worse_at_the_largest_budget(tmp_path):
    groups, shares = QUERIES[:300], np.random.default_rng(2).dirichlet(np.ones(12))
    program = Program(np.zeros(12), groups, groups @ shares, np.ones((1, 12)), 1)
    part = Rhs(0.03, per_entry=1e-4, rows=range(300))
    found = po.lp.solve(program, private=part, method="weights", epsilon=1e12)
    found.save(tmp_path / "fit.release")
    assert (groups @ (po.load(tmp_path / "fit.release").x - shares)).max() < 0.0025


@pytest.mark.parametrize(
    ("method", "epsilon"), [("weights", 1e12), ("gradient", 1e12), ("gradient", 1000)]
)
def test_a_large_pure_budget_reaches_the_optimum(method, epsilon):
    costs = np.array([1, 2, 1.5, 1])
    program = Program(costs, bounds=(0, 1), maximize=True)
    for needs, limits in zip(np.split(NEEDS, 3), np.split(LIMITS, 3), strict=True):
        part = Constraints(needs, limits)
        found = po.lp.solve(program, private=part, method=method, epsilon=epsilon)
        assert found.objective > -0.96 * linprog(-costs, needs, limits, bounds=(0, 1)).fun
        assert (needs @ found.x > limits).sum() <= 5
