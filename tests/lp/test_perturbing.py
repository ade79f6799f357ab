import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import privopt as po
from privopt.lp import Columns, Objective, Program, Rhs, Rows

pytestmark = pytest.mark.usefixtures("seeded")
BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}, {"rho": 0.5}]


def solve(program, private, **more):
    return po.lp.solve(program, private=private, **(more if "rho" in more else BUDGETS[0] | more))


def mixed(seed, size=1.0):
    """Rows of both directions and with two sides, over variables of every sign, and its optimum."""
    generator = np.random.default_rng(seed)
    matrix, costs = generator.normal(size=(12, 5)), generator.normal(size=5)
    low, high = -size * generator.uniform(1, 2, 12), size * generator.uniform(1, 2, 12)
    bounds = [(0, None), (None, 0), (None, None), (-size, size), (0, size)]
    low[:3], high[3:6] = -np.inf, np.inf
    limits = np.append(high, -low)
    finite = np.isfinite(limits)
    best = linprog(
        costs,
        np.vstack([matrix, -matrix])[finite],
        limits[finite] / size,
        bounds=[tuple(end and end / size for end in pair) for pair in bounds],
    )
    return Program(costs, ranges=(matrix, low, high), bounds=bounds), best.fun * size


def holds_exactly(program, x):
    values = [
        sum(map(lambda a, b: Fraction(a) * Fraction(b), row, x)) for row in program.A.toarray()
    ]
    return all(program.row_lower <= values) and all(values <= program.row_upper)


@pytest.mark.parametrize("part", [Rhs, Rows, Columns])
@pytest.mark.parametrize("sensitivity", [1e-30, 1e-12, 1e-8, 1e-3])
def test_no_true_inequality_is_violated_in_exact_arithmetic(part, sensitivity):
    for seed, budget in enumerate(BUDGETS * 2):
        program, optimum = mixed(seed)
        solution = po.lp.solve(program, private=part(sensitivity), **budget)
        assert holds_exactly(program, solution.x)
        assert solution.guarantee.violation == 0
        assert solution.objective == pytest.approx(optimum, abs=1e-6 + 1000 * sensitivity)
        if part is Rhs:
            assert solution.objective - optimum <= solution.guarantee.loss + 1e-12


@pytest.mark.parametrize("size", [1e-6, 1e9, 1e15, 1e25])
@pytest.mark.parametrize("sensitivity", [1e-12, 1e-9])
def test_values_far_beyond_the_lattice_are_solved(size, sensitivity):
    program, optimum = mixed(0, size)
    solution = solve(program, Rhs(sensitivity))
    assert holds_exactly(program, solution.x)
    assert solution.objective == pytest.approx(optimum, rel=1e-6, abs=1000 * sensitivity)


@pytest.mark.parametrize("size", [1e-14, 1e16, 1e60])
def test_rows_and_costs_of_any_size_are_solved(size):
    matrix = np.array([[size, 2 * size], [3, 1]])
    program = Program([2 * size, 3 * size], matrix, [4 * size, 7], maximize=True)
    for part in (Rhs(1e-30), Rows(1e-30), Objective(1e-30)):
        assert solve(program, part).x == pytest.approx([2, 1])


def test_a_value_beyond_the_largest_is_never_trusted():
    solution = solve(Program([1], [[-1]], [-1e250]), Rhs(1))
    assert solution.x is None


def test_a_violation_that_the_solver_would_accept_is_removed():
    # HiGHS sees no difference between these limits, and takes whichever row comes first.
    for limits in ([1, 1 - 3e-8], [1 - 3e-8, 1]):
        program = Program([1, 1], [[1, 1], [1, 1]], limits, bounds=(0, 1), maximize=True)
        assert holds_exactly(program, solve(program, Rhs(1e-12)).x)


def test_the_shift_is_the_least_that_delta_allows_and_does_not_grow_with_the_rows():
    program = Program(np.ones(2000), np.eye(2000), np.full(2000, 100), maximize=True)
    solution = solve(program, Rhs(sensitivity=1))
    assert 100 - solution.x.mean() == pytest.approx(np.log(1 + (np.e - 1) / 2e-6), abs=0.1)
    assert solution.x.std() == pytest.approx(2**0.5, rel=0.1)
    assert solution.guarantee.confidence == 1
    assert solve(program, Rhs(1), confidence=0.9).x.mean() > solution.x.mean() + 3


def test_a_ranged_row_gets_twice_the_noise_on_each_side():
    program = Program(np.ones(1000), ranges=(np.eye(1000), 100, 300))
    assert solve(program, Rhs(1)).x.std() == pytest.approx(2 * 2**0.5, rel=0.15)


def test_gaussian_noise_is_chosen_when_a_person_is_spread_thin():
    program = Program(np.ones(400), np.eye(400), np.full(400, 1e4), maximize=True)
    for part in (Rhs, Objective):
        for per_entry, mechanism in ((1, "real-gaussian"), (50, "real-truncated")):
            steps = solve(program, part(90, per_entry=per_entry)).statement.steps
            expected = mechanism if part is Rhs else mechanism.replace("truncated", "laplace")
            assert [step.mechanism for step in steps] == [expected]


def test_without_room_there_is_no_x_unless_a_floor_or_a_tolerance_gives_some():
    program = Program([1, 1], [[1, 0], [0, 1], [-1, 0]], [2, 100, -1], maximize=True)
    tight = solve(program, Rhs(1, rows=[0, 1]))
    assert (tight.status, tight.x, tight.tight_rows) == ("too tight", None, ("0",))
    assert "Rows short of room: 0." in tight.message
    assert tight.nearest[0] - 2 <= tight.guarantee.violation < 28
    assert solve(program, Rhs(1), tolerance=np.inf).status == "solved"
    floored = solve(program, Rhs(1, rows=[0, 1], bounds=([1.5, 0], None)))
    assert floored.x[0] == pytest.approx(1.5)
    assert floored.guarantee.violation == 0
    assert solve(program, Rhs(1, rows=[1])).x[0] == 2


@pytest.mark.parametrize("integrality", [0, 1])
def test_a_row_without_room_is_held_at_its_least_value(integrality):
    # A small capacity, an empty row and a demand that takes all there is, beside a row with room.
    matrix, bounds = [[0.3, 0, 0], [0, 0, 0], [0, -1, 0], [1, 1, 1]], [(0, None), (0, 7), (0, None)]
    program = Program(
        [3, -1, 1], matrix, [2, 0, -7, 500], bounds=bounds, maximize=True, integrality=integrality
    )
    solution = solve(program, Rhs(1))
    assert solution.x[:2].tolist() == [0, 7]
    assert holds_exactly(program, solution.x)
    assert solution.guarantee.violation == 0
    assert "if the true program is feasible" in str(solution.guarantee)
    optimum = 20 - 7 + 493 - 20 / 3
    assert integrality or optimum - solution.objective <= solution.guarantee.loss < 400
    assert not solve(program, Rhs(1, rows=3)).guarantee.if_feasible


def test_inequalities_that_amount_to_an_equality_may_be_missed_beside_a_private_one():
    program = Program([1, 1], [[1, -1], [-1, 1]], [0, 0], [[1, 1]], [2])
    solution = solve(program, Rhs(1e-6))
    assert abs(solution.x[0] - solution.x[1]) <= solution.guarantee.violation < 1e-4
    assert solve(program, Rhs(1e-6, rows=program.inequalities)).x is None
    assert solve(program, Rhs(1e-3)).x is None


def test_a_program_with_no_interior_reaches_its_optimum_and_says_how_nearly():
    program = Program([1, 1], [[1, -1], [-1, 1], [1, 1]], [0, 0, 2], maximize=True)
    solution = solve(program, Rhs(1e-12))
    assert solution.x == pytest.approx([1, 1])
    assert abs(solution.x[0] - solution.x[1]) <= solution.guarantee.violation < 1e-9
    assert solve(program, Rhs(1e-12), tolerance=0).x is None


@pytest.mark.parametrize("part", [Rhs(1), Rows(1e-3)])
def test_equalities_that_noise_makes_contradict_are_nearly_met(part):
    matrix, targets = np.array([[1, 1], [1, 1], [1, -1]]), np.array([500, 500, 100])
    program = Program([1, 2], [[1, 0]], [400], matrix, targets)
    for _ in range(5):
        solution = solve(program, part)
        missed = np.abs(matrix @ solution.x - targets).max()
        assert 0 < missed <= solution.guarantee.equality_violation < 30
        assert solution.x[0] <= 400


@pytest.mark.parametrize("integrality", [0, 1])
@pytest.mark.parametrize("part", [Rhs(1), Objective(0.01)])
def test_infeasible_and_unbounded_programs_say_so(part, integrality):
    for limit, status in ((-100, "infeasible"), (100, "unbounded")):
        program = Program([1, 1], [[1, 0]], [limit], maximize=True, integrality=integrality)
        solution = solve(program, part)
        assert (solution.status, solution.x, solution.objective) == (status, None, None)
        assert status in repr(solution)


def test_integer_variables_stay_whole():
    program = Program([5, 4], [[6, 4], [1, 2]], [2400, 600], integrality=[1, 0], maximize=True)
    x = solve(program, Rhs(1)).x
    assert x[0] == round(x[0]) > 280
    assert holds_exactly(program, x)


@pytest.mark.parametrize("budget", BUDGETS)
def test_private_costs_lose_no_more_than_is_guaranteed(budget):
    generator = np.random.default_rng(0)
    matrix, costs = generator.random((8, 30)), generator.uniform(200, 300, 30)
    optimum = -linprog(-costs, matrix, np.ones(8)).fun
    program = Program(costs, matrix, np.ones(8), maximize=True, constant=7)
    solution = po.lp.solve(program, private=Objective(2), public_constant=True, **budget)
    assert (matrix @ solution.x <= 1 + 1e-9).all()
    assert optimum - costs @ solution.x <= solution.guarantee.loss < optimum / 3
    assert 0 < abs(solution.objective - 7 - costs @ solution.x) < 20


def test_a_level_ray_does_not_make_private_costs_unbounded():
    program = Program(np.append(1, np.zeros(20)), bounds=(1, None))
    assert solve(program, Objective(1e-9)).x[0] == 1


def test_only_the_picked_coefficients_are_noised():
    program = Program([1, 1], np.eye(2), [1, 1], maximize=True, column_names=["a", "b"])
    for part in (Columns(1e-3, columns="b", pattern=np.eye(2)), Rows(1e-3, rows=1)):
        x = solve(program, part).x
        assert x[0] == 1
        assert 0.9 < x[1] < 1


@pytest.mark.parametrize(
    ("private", "more", "cause"),
    [
        (lambda: Objective("high"), {}, "allocate"),
        (lambda: Columns(np.inf), {}, "allocate"),
        (lambda: Rhs("high"), {}, "Counts"),
        (lambda: Rows("high"), {}, "Use Constraints"),
        (Rhs, {}, "Set sensitivity"),
        (lambda: Rhs(0), {}, "Set sensitivity"),
        (lambda: Rhs(1, rows=[]), {}, "No right-hand sides"),
        (lambda: Rhs(1, rows="a"), {}, "row_names"),
        (lambda: Rhs(1, bounds=(2, 1)), {}, "bounds"),
        (lambda: Rows(1, pattern=np.eye(2)), {}, "shape"),
        (lambda: Rhs, {}, "private must be"),
        (lambda: Rhs(1), {"method": "gradient"}, "method"),
        (lambda: Rhs(1), {"tolerance": -1}, "tolerance"),
        (lambda: Rhs(1), {"oracle": print}, "oracle"),
        (lambda: Rhs(1), {"method": "weights"}, "radius"),
        (lambda: Rhs(1), {"method": "weights", "radius": 1, "confidence": 1}, "certain"),
        (lambda: Rows(1), {"method": "weights", "radius": 1}, "public range"),
        (lambda: Objective(1), {"method": "weights"}, "perturb"),
        (po.lp.Constraints, {}, "public bounds"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(ledger, private, more, cause):
    with pytest.raises(po.InputError, match=cause):
        solve(Program([1, 1], [[1, 1]], [50]), private(), ledger=ledger, **more)
    assert ledger.spent == 0


def test_a_solution_charges_a_ledger_and_saves(ledger, tmp_path):
    program = Program([1, 2], [[1, 1]], [500], maximize=True, column_names=["a", "b"])
    solution = po.lp.solve(program, private=Rhs(1), ledger=ledger, share=0.25)
    assert ledger.spent == pytest.approx(0.25, rel=0.01)
    assert "promise" in str(solution.statement)
    solution.save(tmp_path / "a.release")
    assert po.load(tmp_path / "a.release").to_dict() == solution.to_dict()


def test_the_reconstruction_shows_both_rates(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "lp_reconstruction.py"))
    lines = capsys.readouterr().out.splitlines()
    limit, *rates = (float(line.split()[-1][:-1]) for line in lines if line.endswith("%"))
    assert (limit, rates[::2]) == (73.1, [100] * 3)
    assert max(rates[1::2]) < limit
    assert sum("No private method can" in line for line in lines) == 3
