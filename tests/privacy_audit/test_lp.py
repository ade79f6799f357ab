"""The replay audit of po.lp.solve.

A replay does not look inside a primitive, so what goes into the noise on floats is compared here,
and the noise itself is tested in tests/privacy/primitives/test_real_noise.py.
"""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from replay import Leak, audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.lp import Bounds, Columns, Constraints, Counts, Objective, Program, Rhs, Rows
from privopt.lp.iterative import dense, descent, primal, scaling
from privopt.privacy.primitives.real_noise import add_noise

BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}, {"rho": 0.1}]
MATRIX = np.array([[1, 0, 0.5], [0.25, 1, 0], [0, 0.5, 1], [1, 1, 1]])
STEP = 2.0**-10

pytestmark = pytest.mark.parametrize("budget", BUDGETS)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(primal, "ROUNDS", np.array([16]))
    for module in (dense, descent, scaling):
        monkeypatch.setattr(module, "ROUNDS", 8)
        monkeypatch.setattr(module, "PURE_ROUNDS", 8)


@pytest.fixture
def check(monkeypatch):
    """Audit a mechanism, and return the largest part of a sensitivity that a neighbour used."""
    calls = []

    def noted(meter, what, values, kind, *, sensitivity, **more):
        calls.append((values, 2 if kind == "gaussian" else 1, sensitivity))
        return add_noise(meter, what, values, kind, sensitivity=sensitivity, **more)

    def check(mechanism, data, *neighbours):
        calls.clear()
        original = record(mechanism, data)
        assert original.observed["errors"] is None
        statement, own, used = original.result.statement, calls.copy(), 0
        pure = statement.rho is None
        spent = sum(cost_of(step, pure=pure) for step in statement.steps)
        assert spent <= (statement.epsilon if pure else statement.rho)
        for neighbour in neighbours:
            calls.clear()
            used = max(used, check_sensitivity(original, replay(mechanism, neighbour, original)))
            for (before, power, bound), (after, *same) in zip(own, calls, strict=True):
                moves = map(lambda a, b: abs(Fraction(a) - Fraction(b)), before, after)
                part = sum((move / Fraction(bound)) ** power for move in moves)
                if part > 1 or same != [power, bound]:
                    raise Leak("The sensitivity of the noise on floats is exceeded.")
                used = max(used, part)
        return used

    monkeypatch.setattr("privopt.lp.mechanism.add_noise", noted)
    return check


def program_with(costs=(1, 2, 3), matrix=MATRIX, sides=(1, 1, 1, 2)):
    """An upper limit, a lower one, both, and an equality."""
    low, high = np.subtract(sides, [np.inf, 0.5, 0.5, 0]), np.add(sides, [0, np.inf, 0.5, 0])
    return Program(costs, ranges=(matrix, low, high), bounds=[(0, 2), (-1, 2), (0, None)])


def moved(values, step=STEP):
    """Each entry up and down by the step, in turn."""
    places = np.eye(np.size(values)).reshape(-1, *np.shape(values))
    return [values + sign * step * place for place in places for sign in (1, -1)]


def test_costs(check, budget):
    def mechanism(costs):
        return po.lp.solve(program_with(costs), private=Objective(STEP), **budget)

    assert check(mechanism, [0, 2, 3], *moved([0, 2, 3])) > 0.99


@pytest.mark.parametrize("method", ["perturb", "weights"])
@pytest.mark.parametrize("step", [2.0**-40, STEP, 64])
def test_right_hand_sides(check, budget, method, step):
    more = {"method": method, "radius": 4} if method == "weights" else {}

    def mechanism(sides):
        return po.lp.solve(program_with(sides=sides), private=Rhs(step), **more, **budget)

    used = check(mechanism, [1, 1, 1, 2], *moved([1, 1, 1, 2], step))
    assert used > 0.99 or (method, step) == ("weights", 2.0**-40)


@pytest.mark.parametrize("method", ["perturb", "weights"])
@pytest.mark.parametrize("part", [Rows, Columns])
def test_coefficients_and_which_of_them_are_zero(check, budget, method, part):
    more = {"method": method, "radius": 4} if method == "weights" else {}

    def mechanism(matrix):
        private = part(STEP, bounds=(-1, 2))
        return po.lp.solve(program_with(matrix=matrix), private=private, **more, **budget)

    assert check(mechanism, MATRIX, *moved(MATRIX)[::3]) > 0.99


@pytest.mark.parametrize("method", ["perturb", "weights"])
def test_no_size_of_a_private_value_shows(budget, method):
    def mechanism(sides):
        program = Program([1, 1], np.eye(2), sides, bounds=(0, 9), maximize=True)
        private = Rhs(1e-12, bounds=(0, None))
        return po.lp.solve(program, private=private, method=method, **budget)

    original = record(mechanism, [1, 2])
    assert original.result.status == "solved"
    for sides in ([1e308, -1e308], [5e-324, 1e20], [0, -0.0]):
        replay(mechanism, sides, original)


def test_whether_two_private_sides_are_equal_does_not_show(check, budget, tmp_path):
    def from_arrays(width):
        program = Program([1], ranges=([[1]], [5 - width], [5]))
        return po.lp.solve(program, private=Rhs(STEP), **budget)

    def from_file(width):
        text = f"NAME\nROWS\n N c\n L r\nCOLUMNS\n x c 1 r 1\nRHS\n R r 5\nRANGES\n R r {width}\n"
        (tmp_path / "a.mps").write_text(text + "ENDATA\n")
        program = po.lp.read(tmp_path / "a.mps")
        return po.lp.solve(program, private=Rhs(STEP, rows=program.inequalities), **budget)

    for mechanism in (from_arrays, from_file):
        assert check(mechanism, 0, STEP, 1e-30) > 0


@pytest.mark.parametrize("part", [Objective, Rows])
def test_a_zero_that_a_file_leaves_out_does_not_show(check, budget, tmp_path, part):
    def mechanism(term):
        terms = (term, "") if part is Objective else ("", term)
        text = "Max\n obj: {} b\nst\n r: {} c + b <= 1\n s: b + c + a <= 2\nEnd\n".format(*terms)
        (tmp_path / "a.lp").write_text(text)
        return po.lp.solve(po.lp.read(tmp_path / "a.lp"), private=part(STEP), **budget)

    assert check(mechanism, "", "0 a +", f"{STEP} a +") > 0.99


def test_a_coefficient_that_the_reader_drops_moves_no_further(check, budget, tmp_path):
    def mechanism(value):
        (tmp_path / "a.lp").write_text(f"Max\n obj: a + b\nst\n r: {value} a + b <= 1\nEnd\n")
        return po.lp.solve(po.lp.read(tmp_path / "a.lp"), private=Rows(1e-13), **budget)

    check(mechanism, 0.99e-12, 1.01e-12)
    assert check(mechanism, 3e-12, 3.0999e-12) > 0.99


@pytest.mark.parametrize("method", ["perturb", "weights"])
def test_counts(check, budget, method):
    def mechanism(rows):
        table = dict(zip(("who", "row", "kg"), zip(*rows, strict=True), strict=True))
        counts = Counts(table, "row", person="who", amount="kg", most=3, scale=-2, offset=1e4)
        program = Program([1, 1], np.eye(2), [len(rows), 0], bounds=(0, 1e4), maximize=True)
        return po.lp.solve(program, private=Rhs(counts=counts), method=method, **budget)

    rows = [(f"p{at}", at % 2, 1.0) for at in range(50)]
    extras = [("x", 0, 1e300)], [("x", at % 3, 2.0) for at in range(99)], [("x", 1, np.nan)]
    extras += ([("x", 0, 2.9), ("x", 1, 0.1)], [("x", 0, 1e9), ("x", 1, 1e-9), ("x", 1, 7.0)])
    assert check(mechanism, rows, *(rows + extra for extra in extras)) > 0.99


@pytest.mark.parametrize(
    "more",
    [{}, {"method": "weights"}, {"oracle": lambda turn: turn.choose([[1, 1], [-1, 0], [0, 9]])}],
)
@pytest.mark.parametrize("people", [0, 40])
def test_constraints(check, budget, more, people):
    def mechanism(rows):
        # A constraint's last number is its person.
        private = Constraints(
            rows[:, :2], rows[:, 2], person=rows[:, 3], unidentified="drop", unsatisfied=3
        )
        program = Program([1, 2], [[1, 1]], [1.5], bounds=(-1, 1), maximize=True)
        return po.lp.solve(program, private=private, **more, **budget)

    rows = np.column_stack([np.tile([1.0, 1, 0], (people, 1)), np.arange(people)])
    extras = (
        [[-1, -1, -5, 99]],
        [[1e308, -1e308, -1e308, 99]],
        [[5e-324, 0, -1, 99]],
        [[np.nan, 1, 0, 99]],
        [[np.inf, 1, np.nan, 99]],
        [[0, 0, -1, 99]],
        [[-1, 0, -2, 99]] * 30,
        [[1, 0, -2, np.nan]] * 30,
    )
    neighbours = (np.vstack([extra, rows]) for extra in extras)
    assert check(mechanism, rows, *neighbours) == 1


@pytest.mark.parametrize("method", ["gradient", "weights"])
def test_the_search_for_the_scale_of_constraints(budget, method, monkeypatch):
    monkeypatch.setattr(scaling, "STAGE_SHARE", 0.02)
    monkeypatch.setattr(scaling, "PURE_ROUNDS", 3)
    monkeypatch.setattr(scaling, "ROUNDS", 3)

    def mechanism(rows):
        private = Constraints(rows[:, :3], rows[:, 3], person=rows[:, 4])
        program = Program([1, 2, 1], bounds=(-1e3, 1e3), maximize=True)
        return po.lp.solve(program, private=private, method=method, **budget)

    rows = np.column_stack([np.random.default_rng(0).random((4000, 4)), np.arange(4000)])
    rows[:, 2] = 0
    extras = (
        [[1, 1, 1, 0.5, -1]],
        [[0, 0, 1, -1e9, -1]],
        [[1e308, -1e308, 5e-324, -1e308, -1]],
        [[1, 0, 0, 0.5, -1], [1, -1, 0, -1e6, -1]] * 15,
    )
    steps = {
        step.what
        for step in audit(
            mechanism, rows, *(np.vstack([extra, rows]) for extra in extras)
        ).result.statement.steps
    }
    assert {"coarse directions", "the constraints within reach"} <= steps


def test_an_oracle_learns_nothing_from_the_program_it_is_shown(budget):
    def mechanism(people):
        def oracle(turn):
            print(pickle.dumps(turn.program))
            return [0.5]

        names = ["own", *(f"p{at}" for at in range(people))]
        program = Program([1], np.ones((people + 1, 1)), 1, bounds=(0, 1), row_names=names)
        return po.lp.solve(program, private=Constraints(rows="p*"), oracle=oracle, **budget)

    assert audit(mechanism, 3, 4).result.status == "solved"


def test_the_audit_sees_a_broken_promise_and_an_undeclared_place(check, budget):
    def mechanism(sides):
        return po.lp.solve(program_with(sides=sides), private=Rhs(STEP, rows=[0, 1]), **budget)

    with pytest.raises(Leak, match="sensitivity"):
        check(mechanism, [1, 1, 1, 2], [1 + 2 * STEP, 1, 1, 2])
    with pytest.raises(Leak, match="results differ"):
        audit(mechanism, [1, 1, 1, 2], [1, 1, 1, 2 + STEP])


@pytest.mark.parametrize(
    ("private", "more"),
    [
        (Rhs(1), {}),
        (Rhs(1), {"method": "weights"}),
        (Objective(1), {}),
        (Constraints(np.ones((9, 2)), 500), {}),
    ],
)
def test_the_constant_shows_only_if_it_is_declared_public(budget, private, more):
    def mechanism(constant, **declared):
        program = Program([1, 2], [[1, 1]], [900], bounds=(0, 600), constant=constant)
        return po.lp.solve(program, private=private, **more, **declared, **budget)

    assert not audit(mechanism, 0, 7919).result.includes_constant
    with pytest.raises(Leak, match="results differ"):
        audit(lambda constant: mechanism(constant, public_constant=True), 0, 7919)


@pytest.mark.parametrize("side", ["upper", "lower", "both"])
def test_variable_bounds(check, budget, side):
    def mechanism(middles):
        low = np.subtract(middles, 1) if side != "upper" else [-9, -9]
        high = np.add(middles, 1) if side != "lower" else [9, 9]
        program = Program([1, -1], bounds=np.column_stack([low, high]))
        return po.lp.solve(program, private=Bounds(STEP, side=side), **budget)

    # Two halves of one change use half of the squared L2 bound.
    assert check(mechanism, [1, 2], *moved([1, 2])) > (0.49 if side == "both" else 0.99)


def test_a_file_does_not_round_the_bound_of_an_integer(check, budget, tmp_path):
    def mechanism(top):
        text = f"Max\n obj: a\nst\n r: a <= 9\nBounds\n a <= {top}\nGeneral\n a\nEnd\n"
        (tmp_path / "a.lp").write_text(text)
        return po.lp.solve(tmp_path / "a.lp", private=Bounds(STEP), **budget)

    assert check(mechanism, 1, 1 - STEP, 1 + STEP) > 0.99


def test_a_person_who_moves_every_part_at_once(check, budget):
    def mechanism(step):
        matrix = MATRIX + step * (np.arange(12).reshape(4, 3) == 1)
        bounds = [(0, 2 + step), (0, 2), (0, 2)]
        program = Program([1 + step, 2, 3], matrix, [1, 1, 1 + step, 2], bounds=bounds)
        parts = [Rhs(STEP), Objective(STEP), Bounds(STEP), Rows(STEP)]
        return po.lp.solve(program, private=parts, **budget)

    assert check(mechanism, 0, STEP, -STEP) > 0.99


@pytest.mark.parametrize("in_program", [False, True])
def test_demand_that_is_released_or_fills_two_parts(check, budget, in_program):
    def mechanism(rows):
        table = dict(zip(("who", "shop", "kg"), zip(*rows, strict=True), strict=True))
        counts = Counts(table, "shop", person="who", amount="kg", most=3)
        if not in_program:
            return po.lp.release(counts, ["a", "b"], **budget)
        program = Program([len(rows), 1], bounds=(0, len(rows)), column_names=["a", "b"])
        parts = [Bounds(counts=counts, columns=["a", "b"]), Objective(counts=counts)]
        return po.lp.solve(program, private=parts, **budget)

    rows = [(f"p{at}", "ab"[at % 2], 1.0) for at in range(50)]
    extras = [("x", "a", 1e300)], [("x", "abc"[at % 3], 2.0) for at in range(99)], [("x", "c", 1.0)]
    assert check(mechanism, rows, *(rows + extra for extra in extras)) > 0.99
