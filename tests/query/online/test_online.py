import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from meters import new_meter
from scipy import optimize

import privopt as po
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.cellwise import CellFilter
from privopt.privacy.primitives.continual_counter import SquareRoot
from privopt.query.linear.mechanism import measurements
from privopt.query.linear.strategy import Strategy
from privopt.query.online import weights as fitting
from privopt.query.online.mechanism import HistogramFilter, ThresholdTests, counting
from privopt.query.online.session import LeastSquares
from privopt.query.online.weights import FittedHistogram

pytestmark = pytest.mark.usefixtures("seeded")
q = po.query
BUDGETS = [{"rho": 0.5}, {"epsilon": 1}]
COUNTS = np.round(3000 * np.exp(-(((np.arange(64) - 20) / 4) ** 2)))
STARTS = {
    "counter": lambda **budget: q.counter(4, **budget),
    "session": lambda **budget: q.session(COUNTS, **budget),
    "sparse_vector": lambda **budget: q.sparse_vector(COUNTS, positives=6, **budget),
    "multiplicative_weights": lambda **budget: q.multiplicative_weights(COUNTS, **budget),
}


def some_ranges(count):
    ends = np.sort(np.random.default_rng(0).integers(64, size=(count, 2)))
    return (ends[:, :1] <= np.arange(64)) & (np.arange(64) <= ends[:, 1:])


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_the_whole_budget_is_charged_at_once_and_cannot_be_copied(start, ledger):
    holder = start(ledger=ledger, share=0.25)
    assert ledger.spent == pytest.approx(0.25)
    assert "NOT PRIVATE" in repr(holder)
    for duplicate in copy.copy, copy.deepcopy, pickle.dumps:
        with pytest.raises(TypeError, match="cannot be copied"):
            duplicate(holder)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_cannot_spend(forks):
    counter, tests = q.counter(4, rho=1), q.sparse_vector([1], rho=1)

    def spend():
        for call in lambda: counter.add(1), lambda: tests.exceeds([1], 5):
            with pytest.raises(po.BudgetExceededError, match="process"):
                call()

    child = forks.Process(target=spend)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_the_counter_beats_the_plain_square_root():
    assert q.counter(1024, rho=0.5).deviations.max() < 3.09


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_counter_has_the_errors_that_it_predicts(budget):
    counts = np.arange(50) % 7 * 10**7
    counters = [q.counter(50, **budget) for _ in range(100)]
    for counter in counters:
        for count in counts:
            counter.add(count)
    scaled = ([counter.totals for counter in counters] - counts.cumsum()) / counters[0].deviations
    assert np.sqrt(np.mean(scaled**2)) == pytest.approx(1, abs=0.07)
    assert np.allclose(scaled.std(axis=0), 1, atol=0.3)
    with pytest.raises(po.BudgetExceededError, match="all its 50 steps"):
        counters[0].add(0)


@pytest.mark.parametrize("budget", [*BUDGETS, {"rho": 1e-11}, {"epsilon": 1e12}, {"rho": 1e12}])
@pytest.mark.parametrize("steps", [1, 2, 9, 1000])
def test_a_counter_lasts_all_its_steps(steps, budget):
    counter = q.counter(steps, **budget)
    value, low, high = [counter.add(2) for _ in range(steps)][-1]
    assert abs(value - 2 * steps) <= 2 * (high - low)


@pytest.mark.parametrize("count", [-1, 0.5, np.nan, "1", [1, 2], None])
def test_a_bad_count_uses_no_step(count):
    counter = q.counter(1, rho=1e9)
    with pytest.raises(po.InputError):
        counter.add(count)
    assert counter.add(3).value == pytest.approx(3, abs=0.01)


def test_the_belief_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(12, 5)) @ rng.normal(size=(5, 8))
    values, deviations, known = rng.normal(size=12), rng.uniform(0.1, 9, 12), LeastSquares(8)
    for query, *measured in zip(queries, values, deviations, strict=True):
        found = known.observe(known.split(query), *measured)
        assert found == pytest.approx((known.split(query).value, known.split(query).variance))
    asked = queries[0] - queries[7]
    weights = asked @ np.linalg.pinv(queries / deviations[:, None])
    expected = weights @ (values / deviations), weights @ weights
    assert (known.split(asked).value, known.split(asked).variance) == pytest.approx(expected)


def test_nearly_equal_queries_leave_their_sums_in_the_span():
    places, known = np.linspace(0, 1, 9000), LeastSquares(9000)
    queries = np.exp(-((places - np.linspace(0, 1, 40)[:, None]) ** 2) * 200)
    for query in queries:
        known.observe(known.split(query), query @ places, 1.0)
    split = known.split(queries.sum(axis=0))
    assert split.new is None
    assert split.value == pytest.approx(queries.sum(axis=0) @ places)


@pytest.mark.parametrize("weights", [[0, 1], [-1, 0, 1], [0, 0.3, 1]])
def test_a_fit_scales_each_cell_by_its_weight(weights):
    rng = np.random.default_rng(0)
    prior, query = rng.dirichlet(np.ones(300)), rng.choice(weights, 300) * (np.arange(300) > 140)
    fit, wanted = FittedHistogram(prior, 1000.0), 1000 * query @ prior + 100
    fit.learn(query, wanted, 0.01)
    rate = optimize.brentq(lambda x: (1000 * query - wanted) @ (prior * np.exp(x * query)), -9, 9)
    expected = prior * np.exp(rate * query)
    assert fit.cells == pytest.approx(1000 * expected / expected.sum(), rel=1e-3)


def test_a_fit_is_the_same_whether_queries_are_listed_or_in_blocks(monkeypatch):
    rng, found = np.random.default_rng(0), []
    queries = rng.choice([-1.0, 1, 1], (9, 300)) * (rng.random((9, 300)) < rng.random((9, 1)) ** 2)
    answers = queries @ rng.dirichlet(np.ones(300)) * 1000
    for thin in 0, fitting.THIN, 2:
        monkeypatch.setattr(fitting, "THIN", thin)
        fit = FittedHistogram(np.full(300, 1 / 300), 1000.0)
        for query, answer in zip(queries, answers, strict=True):
            fit.learn(query, answer, 0.1)
        found.append(fit.cells)
    assert np.allclose(found, found[0])
    assert queries @ found[0] == pytest.approx(answers, abs=0.5)


def test_editing_the_histogram_leaves_the_guess_alone():
    guesser = q.multiplicative_weights(COUNTS, rho=0.5)
    guesser.histogram[:] = 0
    assert guesser.histogram.sum() == pytest.approx(COUNTS.sum(), rel=0.01)


def test_a_query_names_columns_as_a_file_may():
    schema = po.Schema({"home_town": 2, "x": 2, "X": 2})
    session = q.session(np.tile([1, 0, 1], (500, 1)), schema=schema, rho=1e4)
    assert session.ask({"Home Town": 1, "X": 1}, rmse=0.1).value == pytest.approx(500, abs=1)
    assert session.ask({"x": 1}, rmse=0.1).value == pytest.approx(0, abs=1)
    for name in "town", 0:
        with pytest.raises(po.InputError, match="no column"):
            session.ask({name: 1}, rmse=1)


def test_a_session_pays_only_for_what_it_lacks():
    session = q.session([10, 20, 30], rho=0.5)
    first = session.ask([1, 0, 0], rmse=2)
    assert session.ask([1, 0, 0], rmse=2) == first
    second = session.ask([0, 1, 0], rmse=2)
    assert session.ask([1, 1, 0], rmse=3).value == pytest.approx(first.value + second.value)
    session.ask([1, 1, 1], rmse=4)
    assert session.spent == pytest.approx(1 / 4, rel=1e-4)
    with pytest.raises(po.BudgetExceededError, match="larger rmse"):
        session.ask([1, 0, 0], rmse=0.9)
    session.ask([0, 0, 1], rmse=2)
    assert session.spent == pytest.approx(1 / 4, rel=1e-4)


@pytest.mark.parametrize(("budget", "rmse"), [(BUDGETS[0], 1), (BUDGETS[1], np.sqrt(2))])
def test_one_query_can_have_the_whole_budget(budget, rmse):
    session = q.session([10, 20], **budget)
    session.ask([1, 1], rmse=rmse)
    assert session.spent == pytest.approx(1, rel=1e-5)
    assert session.ratio() == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 5}])
def test_a_session_keeps_to_the_error_asked_for(budget):
    queries, scaled = some_ranges(60) * 0.3, []
    for _ in range(12):
        session = q.session(COUNTS * 10**3, **budget)
        value, _, high = np.transpose([session.ask(query, rmse=10) for query in queries])
        deviations = (high - value) / (1.96 if "rho" in budget else 2.12)
        assert deviations.max() < 10.001
        scaled.append((session.answers - queries @ COUNTS * 10**3) / deviations)
    assert np.sqrt(np.mean(np.square(scaled))) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("budget", [*BUDGETS, {"epsilon": 1, "delta": 1e-6}])
def test_sparse_vector_finds_the_large_counts_and_then_stops(budget):
    tests = q.sparse_vector([0, 500] + [3] * 60 + [500], positives=2, **budget)
    assert tests.deviation < 4.2
    assert [at for at, cell in enumerate(np.eye(63)) if tests.exceeds(cell, 250)] == [1, 62]
    with pytest.raises(po.BudgetExceededError, match="more positives"):
        tests.exceeds(np.ones(63), 1)
    with pytest.raises(po.InputError, match="from 0 to 1"):
        tests.exceeds(np.full(63, 2), 1)


@pytest.mark.parametrize("budget", BUDGETS)
def test_multiplicative_weights_learn_and_their_intervals_hold(budget):
    guesser, queries = q.multiplicative_weights(COUNTS, **budget), some_ranges(500)
    value, low, high = np.transpose([guesser.ask(query) for query in queries])
    truth = queries @ COUNTS
    assert np.mean((low <= truth) & (truth <= high)) > 0.95
    assert np.std(value - truth) < 0.04 * COUNTS.sum()
    assert np.std(queries @ guesser.histogram - truth) < 0.04 * COUNTS.sum()


def test_multiplicative_weights_stop_when_the_updates_run_out():
    guesser = q.multiplicative_weights([0, 1000], updates=1, tolerance=0, rho=100)
    while guesser.updates_left:
        assert guesser.ask([1, 0]).value == pytest.approx(0, abs=2)
    with pytest.raises(po.BudgetExceededError, match="more updates"):
        guesser.ask([1, 0])


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(
    "workload", [q.ranges(64), q.product(some_ranges(99)), q.product(q.prefixes(8), -np.eye(8))]
)
def test_mwem_fits_a_workload(workload, budget):
    fitted = q.mwem(workload, COUNTS, rounds=25, **budget)
    assert fitted.histogram.min() >= 0
    assert np.std(fitted.answers - workload.answer(COUNTS)) < 0.01 * COUNTS.sum()


def test_mwem_takes_nobody_and_refuses_other_weights():
    assert q.mwem(q.ranges(4), np.zeros(4), rounds=50, rho=1).count() < 15
    for workload in [[0.5, 1]], np.full((1, 8), 2), np.repeat([[1, 2]], 8, axis=1):
        with pytest.raises(po.InputError, match="-1, 0 and 1"):
            q.mwem(workload, np.ones(np.shape(workload)[1]), rho=1)


def test_a_domain_that_is_too_large_is_refused_before_the_data_is_read(unreadable):
    for start in q.session, q.sparse_vector, q.multiplicative_weights:
        with pytest.raises(po.InputError, match="the limit is"):
            start(unreadable, schema={"a": 10**4, "b": 10**4}, person=None, rho=1)


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("size", [5e-324, 1e-305, 1e-200, 1e40])
def test_a_query_of_any_size_is_paid_for_and_spoils_nothing(size, budget):
    session, cell = q.session(COUNTS, **budget), np.eye(64)[20]
    assert np.isfinite(session.ask(size * cell, rmse=max(20 * size, 1))).all()
    assert 0 < session.spent < 0.1
    assert session.ask(cell, rmse=5).value == pytest.approx(3000, abs=50)
    with pytest.raises(po.BudgetExceededError):
        session.ask(cell, rmse=0.5)


@pytest.mark.parametrize(("weight", "scale"), [(-(2**63), 2**50), (1, -1), (1, 2**60), (0.5, 9)])
def test_no_measurement_out_of_range_changes_what_is_spent(weight, scale):
    cells = CellFilter(new_meter(epsilon=1), "test", np.zeros(1, np.int64), split=False)
    with pytest.raises((OverflowError, TypeError)):
        cells.measure(np.array([weight]), np.array([3]), scale)
    assert not cells.spent.any()


def test_the_longest_counter_can_take_its_last_step():
    cells = CellFilter(new_meter(rho=0.5), "test", np.zeros(2**16, np.int64), split=False)
    SquareRoot(2**16, 0.5).total(2**16 - 1, np.ones(2**16, np.int64), cells)
    assert 0.8 < cells.spent[-1] <= 1


@pytest.mark.parametrize("count", ["5", None, 1.5, -1, np.nan, 2**70, [1, [2]]])
def test_a_bad_count_takes_no_step(count):
    counter = q.counter(2, rho=1)
    with pytest.raises(po.InputError, match="one step's count"):
        counter.add(count)
    assert counter.steps == 0


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pa.table, lambda x: pd.Series(x["a"]).value_counts()]
)
def test_a_frame_is_never_taken_for_a_histogram(form, ledger):
    """Its shape would be published, and it is the number of people or of occupied cells."""
    with pytest.raises(po.InputError, match="set schema and person"):
        q.session(form({"a": [3, 3, 7]}), ledger=ledger, share=0.5)
    assert ledger.spent == 0


def test_a_statistic_that_moves_more_than_a_histogram_is_refused():
    doubled, meter = (
        Exact.proved(np.zeros(3, np.int64), l1=2 * UNIT, monotone=True),
        new_meter(epsilon=1),
    )
    for use in (
        lambda: HistogramFilter(meter, "test", doubled),
        lambda: ThresholdTests(meter, doubled, 1, 1, monotone=True),
        lambda: counting(po.query.prefixes(3))(doubled),
        lambda: measurements([doubled], [Strategy(3, None)], 1),
    ):
        with pytest.raises(TypeError, match="histogram"):
            use()
    assert meter.remaining == 1
