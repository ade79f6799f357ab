"""PCA, low-rank approximation, untrusted functions and Pufferfish."""

import logging
import sys
import warnings

import numpy as np
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.measure import moments
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import Meter
from privopt.privacy.unsealing import unsealed
from privopt.query.pca import spectrum

budgets = pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 2}], ids=["zcdp", "pure"])


def check_ordinary(run, budget):
    assert run.observed["errors"] is None
    assert not run.observed["warnings"]
    assert not run.observed["messages"]
    allowed = parse_budget(**budget)
    assert sum(cost_of(step, pure=allowed.pure) for step, _ in run.tape.calls) <= allowed.amount


def length_squared(change):
    return sum(change.astype(object) ** 2)


def trace_squared(change):
    assert np.linalg.eigvalsh(change)[0] >= -1e-12 * change.trace()
    return int(change.trace()) ** 2


@pytest.fixture
def measured(monkeypatch):
    """The mean's and the moments' exact values, norms and bounds. The tape misses a primitive's."""
    inputs = []

    def watch(owner, name, wanted, norm):
        real = getattr(owner, name)

        def noting(meter, what, exact, **options):
            if what == wanted and "trace" in options:
                inputs.append((exact.copy(), norm, options["trace"]))
            elif what == wanted:
                inputs.append((unsealed(exact).copy(), norm, exact.l2))
            return real(meter, what, exact, **options)

        monkeypatch.setattr(owner, name, noting)

    watch(spectrum, "noisy_euclidean", "the mean", length_squared)
    watch(Meter, "noisy", "second moments", length_squared)
    watch(moments, "noisy_wishart", "second moments", trace_squared)
    return inputs


@budgets
@pytest.mark.parametrize("domain", [po.Ball([5, 5], 9), po.Box(np.zeros(12), 300)], ids=["2", "12"])
def test_pca(budget, domain, measured):
    rng, width = np.random.default_rng(0), domain.dimension
    rows, people = rng.normal(5, 1, (3000, width)), np.arange(3000) // 2

    def fit(data):
        return po.PCA(2, domain=domain, **budget).fit(data[0], person=data[1])

    far, bad = np.full((1, width), 1e300), np.full((1, width), np.nan)
    newcomers = [far, -far, bad, far.repeat(64, axis=0), np.vstack([rows[::30], far, bad])]
    neighbours = [(np.vstack([new, rows]), np.r_[[-7] * len(new), people]) for new in newcomers]
    check_ordinary(audit(fit, (rows, people), *neighbours), budget)
    calls = len(measured) // (1 + len(neighbours))
    assert calls >= 2
    for call in range(calls):
        (original, norm, bound), *others = measured[call::calls]
        moved = max(norm(other - original) for other, *_ in others)
        assert (0.99 if call in (0, calls - 1) else 0) * bound**2 < moved <= bound**2
    check_ordinary(audit(fit, (rows[:0], people[:0]), (rows[:1], people[:1])), budget)


@budgets
@pytest.mark.parametrize("method", ["power", "entries"])
@pytest.mark.parametrize(("shape", "symmetric"), [((4, 3), False), ((4, 4), False), ((4, 4), True)])
def test_low_rank(budget, method, shape, symmetric):
    def approximate(matrix):
        return po.query.low_rank(
            matrix, 1, sensitivity=0.3, symmetric=symmetric, method=method, **budget
        )

    matrix = np.random.default_rng(0).normal(size=shape)
    matrix[0] = [np.nan, np.inf, *[-1e308] * (shape[1] - 2)]
    original, used = record(approximate, matrix), []
    check_ordinary(original, budget)
    for row, column in np.ndindex(shape):
        changed = matrix.copy()
        changed[row, column] += 0.3
        if shape[0] == shape[1] and row != column:
            changed[column, row] -= 0.3
        used.append(check_sensitivity(original, replay(approximate, changed, original)))
    assert max(used) > 0.99


def careless(values):
    """It shows what it sees in every way, and for some inputs fails or jumps."""
    total = int(values.sum())
    print(values)
    print(values, file=sys.stderr)
    logging.getLogger("careless").error(values)
    warnings.warn(str(values), stacklevel=1)
    values[:] = 0
    if total % 7 == 3:
        raise ValueError(total)
    if total % 7 == 4:
        sys.exit(total)
    return {5: np.nan, 6: "text"}.get(total % 7, total * (-1e200) ** (total % 2))


@budgets
def test_a_function_that_lies_about_its_constant(budget):
    def evaluate(counts):
        return po.query.evaluate(careless, counts, caps=[8, 6], lipschitz=1, **budget)

    original = record(evaluate, [0, 0])
    assert original.observed["errors"] is None
    walk = [[min(step, 9), max(step - 9, 0)] for step in range(18)]
    runs = [replay(evaluate, counts, original) for counts in walk]
    assert max(map(check_sensitivity, runs, runs[1:])) == 1


@budgets
def test_sample_and_aggregate(budget):
    def aggregate(rows):
        return po.query.aggregate(
            lambda block: careless(block * 7), rows, bounds=(0, 1), blocks=200, **budget
        )

    rows = np.ones(2000)
    check_ordinary(audit(aggregate, rows, np.r_[np.nan, rows], np.r_[3 / 7, rows]), budget)


def test_pufferfish():
    def release(value):
        return po.query.pufferfish(value, [({0: 1}, {3: 1})], secrets="A secret.", epsilon=2)

    original = record(release, 0)
    check_ordinary(original, {"epsilon": 2})
    assert check_sensitivity(original, replay(release, 3, original)) == 1
    for odd in (np.nan, -np.inf, 10**400):
        replay(release, odd, original)


@budgets
def test_pca_when_the_radius_is_chosen_again(budget):
    rng = np.random.default_rng(0)
    rows = np.vstack([np.zeros((20_000, 2)), rng.normal(size=(2000, 2))])

    def fit(rows):
        model = po.PCA(domain=po.Box([-9, -9], 9), **budget).fit(rows)
        assert [step.what for step in model.statement_.steps].count("the people clipped") == 2
        return model

    audit(fit, rows, np.vstack([rows, [9, -9]]), np.vstack([[0, 0], rows]))
