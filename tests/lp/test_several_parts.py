"""Private bounds, and programs with more than one private part."""

import pickle

import numpy as np
import pytest
from scipy.optimize import linprog

import privopt as po
from privopt.errors import RefusedInputError, UnusableDataError
from privopt.lp import Bounds, Columns, Constraints, Counts, Objective, Program, Rhs, Rows
from privopt.lp.mechanism import split

pytestmark = pytest.mark.usefixtures("seeded")

BUDGET = {"epsilon": 1, "delta": 1e-6}
SALES = Program([3, 2], [[1, 1]], [1000], bounds=(0, 600), maximize=True, column_names=["a", "b"])


def solve(program, private, **more):
    return po.lp.solve(program, private=private, **BUDGET, **more)


@pytest.mark.parametrize("whole", [0, 1])
def test_a_solution_stays_inside_both_true_bounds(whole):
    program = Program([-1, 1], bounds=[(100, 500), (200, 900)], integrality=whole)
    for _ in range(10):
        solution = solve(program, Bounds(1, side="both"))
        assert 440 < solution.x[0] < 500
        assert 200 < solution.x[1] < 260
        assert whole or solution.objective + 300 <= solution.guarantee.loss
    assert (solution.guarantee.confidence, solution.guarantee.violation) == (1, 0)


def test_a_bound_too_small_for_the_noise_goes_unused():
    solution = solve(Program([1, 1], bounds=[(0, 2), (0, 500)], maximize=True), Bounds(1))
    assert solution.x == pytest.approx([0, 486], abs=14)
    assert solution.guarantee.if_feasible


def test_counts_fill_open_bounds_in_the_order_picked():
    counts = Counts(["a"] * 300 + ["b"] * 100, scale=[2, 1])
    program = Program([1, 1], maximize=True, column_names=["a", "b"])
    part = Bounds(counts=counts, columns=["b", "a"])
    x = po.lp.solve(program, private=part, epsilon=1000, delta=1e-6).x
    assert x == pytest.approx([300, 200], abs=1)


def test_a_bound_with_no_room_is_named():
    program = Program([1], [[-1]], [-599], bounds=(0, 600), column_names=["a"])
    solution = solve(program, Bounds(1))
    assert (solution.status, solution.tight_rows) == ("too tight", ("the bound of a",))


@pytest.mark.parametrize("lowest", [0, -50])
@pytest.mark.parametrize("coefficients", [Rows(1e-4, rows=[0, 1, 2]), Columns(1e-4, columns=1)])
def test_all_parts_together_violate_nothing_and_lose_little(coefficients, lowest):
    generator = np.random.default_rng(0)
    for _ in range(5):
        matrix, sides = generator.uniform(-0.2, 1, (6, 8)), generator.uniform(500, 900, 6)
        costs, tops = generator.uniform(50, 100, 8), generator.uniform(100, 200, 8)
        bounds = [(lowest, top) for top in tops]
        ranges = -matrix[3:], -sides[3:], np.inf
        program = Program(costs, matrix[:3], sides[:3], bounds=bounds, ranges=ranges, maximize=True)
        parts = [Objective(0.01), Rhs(0.1, rows=[1, 3]), Rhs(0.1, rows=4), Bounds(0.1)]
        solution = solve(program, [*parts, coefficients])
        assert (matrix @ solution.x <= sides + 1e-9).all()
        assert (matrix @ solution.x < sides)[[1, 3, 4]].all()
        assert (solution.x < tops).all()
        assert costs @ solution.x > -0.9 * linprog(-costs, matrix, sides, bounds=bounds).fun
        assert solution.objective == pytest.approx(costs @ solution.x, rel=0.01)
        assert (solution.guarantee.confidence, solution.guarantee.loss) == (1, None)


def test_an_equality_with_a_private_side_and_coefficients_misses_by_what_is_stated():
    program = Program([1], A_eq=[[2]], b_eq=[1000])
    solution = solve(program, [Rhs(1), Rows(1e-3)])
    assert 0 < abs(2 * solution.x[0] - 1000) <= solution.guarantee.equality_violation < 45


def test_constraints_get_most_of_the_budget_and_the_statement_names_each_part():
    statement = solve(SALES, [Objective(1), Bounds(2)]).statement
    assert [step.share for step in statement.steps] == pytest.approx([1 / 6, 5 / 6])
    assert "costs by at most 1" in statement.protects
    assert "variable bounds by at most 2" in statement.protects


def test_no_part_keeps_the_numbers_of_another():
    def seen(secret):
        program = Program([secret], [[secret]], [secret], bounds=(0, secret))
        parts = split(program, [Rhs(1), Objective(1), Rows(1), Bounds(1)])
        return [pickle.dumps(part.public) for part in parts]

    assert seen(1) == seen(7.5)


def test_a_level_ray_does_not_make_the_program_unbounded():
    program = Program(np.append(1, np.zeros(20)), -np.eye(1, 21), [-5], bounds=(1, None))
    assert solve(program, [Objective(1e-9), Rhs(1e-9)]).objective == pytest.approx(5)


@pytest.mark.parametrize(
    ("private", "more", "cause"),
    [
        ([], {}, "private must be"),
        ([Rhs(1), "costs"], {}, "private must be"),
        ([Rhs(1), Constraints()], {}, "alone"),
        ([Rhs(1), Rhs(2)], {}, "same right-hand sides"),
        ([Rows(1), Columns(1, columns="a")], {}, "same coefficients"),
        ([Bounds(1), Bounds(1, side="both")], {}, "same variable bounds"),
        (Bounds(1), {"method": "weights"}, "With Bounds or several"),
        (Rhs(1), {"public_constant": 7}, "True or False"),
    ],
)
def test_a_mistake_costs_nothing(private, more, cause, ledger):
    with pytest.raises(po.InputError, match=cause):
        po.lp.solve(SALES, private=private, ledger=ledger, share=0.5, **more)
    assert ledger.spent == 0


@pytest.mark.parametrize(
    ("rows", "error", "most"),
    [(",a\n" * 9000, RefusedInputError, 0), ("7,c\n", UnusableDataError, 0.02)],
    ids=["gate", "probe"],
)
def test_a_bad_second_table_stops_before_the_first_gets_noise(rows, error, most, ledger, tmp_path):
    more = "".join(f"p{at},c\n" for at in range(20_000))
    (tmp_path / "votes.csv").write_text(f"id,shop\n{rows}{more}")
    votes = Counts(tmp_path / "votes.csv", "shop", person="id")
    parts = [Bounds(counts=Counts(["a"] * 500), columns=["a", "b"]), Objective(counts=votes)]
    with pytest.raises(error):
        po.lp.solve(SALES, private=parts, ledger=ledger, share=0.9)
    assert ledger.spent <= most
