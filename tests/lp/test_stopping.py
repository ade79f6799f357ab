"""Time limits, signals, forks and threads around HiGHS."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import highspy
import numpy as np
import pytest

import privopt as po
from privopt.audit.optima import planted_graph, unique_cover
from privopt.lp import Objective, Program, Rhs, solving
from privopt.lp.solver import Solver, TimedSearch
from privopt.numerics import highs

pytestmark = pytest.mark.usefixtures("seeded")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and forks")
BUDGET = {"epsilon": 1, "delta": 1e-6}


def knapsack(height=30, width=250):
    """At this size a point is found at once, and a proof takes hours."""
    generator = np.random.default_rng(0)
    weights = generator.integers(1, 1000, (height, width))
    values = weights.mean(0) + generator.integers(0, 500, width)
    limits = weights.sum(1) // 4
    return Program(values, weights, limits, bounds=(0, 1), integrality=1, maximize=True)


class Stop(BaseException):
    pass


@contextmanager
def signal_at_first_point(monkeypatch):
    def stop(*_):
        raise Stop

    def run(solver, *args, **more):
        sent = []

        def send(_):
            if not sent:
                sent.append(os.kill(os.getpid(), signal.SIGUSR1))

        solver.cbMipImprovingSolution.subscribe(send)
        highs.run(solver, *args, **more)

    monkeypatch.setattr("privopt.lp.solver.run", run)
    before = signal.signal(signal.SIGUSR1, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize("part", [Rhs(1), Objective(1)])
def test_at_the_limit_the_best_point_comes_with_its_gap(part, monkeypatch, tmp_path):
    monkeypatch.setattr(solving, "DEFAULT_SECONDS", 1.0)
    program = knapsack()
    po.lp.solve(program, private=part, **BUDGET).save(tmp_path / "plan.release")
    solution = po.load(tmp_path / "plan.release")
    assert solution.status == "feasible"
    assert (program.A @ solution.x <= program.row_upper).all()
    # A point worth 55,209 is known, and the linear relaxation is worth less than 57,000.
    assert solution.gap > 0
    assert 55_209 < solution.objective + solution.gap < 57_000
    assert "gap" in repr(solution)


def test_with_no_point_the_noisy_numbers_are_kept():
    program = knapsack()
    solution = po.lp.solve(program, private=Rhs(1), time_limit=0, **BUDGET)
    assert (solution.status, solution.x) == ("stopped", None)
    low, high = solution.intervals.T
    assert ((low < program.row_upper) & (program.row_upper < high) & (high - low < 28)).all()


def test_a_linear_program_cut_short_claims_no_optimum():
    program = knapsack()
    program.integer[:] = False
    solution = po.lp.solve(program, private=Rhs(1), time_limit=0, **BUDGET)
    assert (solution.status, solution.gap, solution.guarantee.loss) == ("feasible", np.inf, None)


def test_once_time_is_up_a_known_point_is_still_fitted_to_new_limits():
    search = TimedSearch(0)
    search.stopped = True
    program = Program([2, 1], [[1, 1]], [3.5], integrality=[1, 0], maximize=True)
    status, point = Solver(program, search, np.array([2.0, 1.6])).solve()
    assert (status, point.tolist()) == ("feasible", [2, 1.5])


@pytest.mark.parametrize(
    "more", [{"time_limit": -1}, {"time_limit": "1"}, {"time_limit": 1, "method": "weights"}]
)
def test_a_bad_time_limit_costs_nothing(ledger, more):
    with pytest.raises(po.InputError, match="time_limit"):
        po.lp.solve(knapsack(), private=Rhs(1), ledger=ledger, share=0.5, **more)
    assert ledger.spent == 0


@posix
def test_a_signal_ends_the_search_and_keeps_the_point(monkeypatch):
    program = knapsack()
    with signal_at_first_point(monkeypatch), pytest.raises(Stop) as stop:
        po.lp.solve(program, private=Rhs(1), **BUDGET)
    assert stop.value.solution.status == "feasible"
    assert (program.A @ stop.value.solution.x <= program.row_upper).all()
    deadline = time.monotonic() + 120
    while any(thread.name == "HiGHS" for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def small_solves():
    unique_cover(*planted_graph())
    po.audit.reconstruct(np.eye(3), [1, 0, 1], method="absolute")
    solver = Solver(knapsack(5, 25))
    # With one thread, as on a small machine, there would be no workers to wait for.
    solver.highs.setOptionValue("threads", 2)
    status, point = solver.solve()
    assert status == "solved"
    return point.tolist()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_solves_after_its_parent():
    small_solves()
    child = multiprocessing.get_context("fork").Process(target=small_solves)
    child.start()
    child.join(60)
    code = child.exitcode
    child.kill()
    assert code == 0


def test_solves_in_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        points = [task.result() for task in [pool.submit(small_solves) for _ in range(4)]]
    assert points == [small_solves()] * 4


def test_an_error_in_the_solver_reaches_the_caller():
    class Failing(highspy.Highs):
        def run(self):
            raise MemoryError

    with pytest.raises(MemoryError):
        highs.run(Failing())
