"""Partition selection fails no more often than its δ, and costs what it is charged."""

import numpy as np
import pytest
from meters import new_meter

import privopt as po
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.primitives.partition_selection import select_partitions

pytestmark = pytest.mark.usefixtures("seeded")


def meter_of(gaussian, epsilon, delta):
    meter = new_meter(epsilon=epsilon, delta=delta)
    meter.reserve_delta() if gaussian else meter.spend_as_epsilon(delta=True)
    return meter


def select(meter, amounts, whole=False, spread=1):
    texts = [f"é{at:06}" for at in range(len(amounts))]
    amounts = np.asarray(amounts, np.int64)
    return select_partitions(meter, "", texts, amounts, whole=whole, share=1, spread=spread)


@pytest.mark.parametrize("gaussian", [False, True])
def test_somebody_alone_is_released_with_the_probability_of_failure(gaussian):
    meter = meter_of(gaussian, 1, 0.1)
    rate = len(select(meter, [UNIT] * 100_000, whole=True).texts) / 100_000
    assert rate == pytest.approx(float(meter.budget.failure), rel=0.25 if gaussian else 0.03)


@pytest.mark.parametrize("gaussian", [False, True])
def test_many_texts_of_one_person_are_together_no_likelier(gaussian):
    """A hundred people with a thousand texts each. A plain threshold would release hundreds."""
    meter = meter_of(gaussian, 0.5, 0.1)
    found = select(meter, [UNIT // 1000] * 100_000)
    assert len(found.texts) <= 100 * meter.budget.failure + 1


@pytest.mark.parametrize("gaussian", [False, True])
def test_common_texts_get_the_noise_that_was_paid_for(gaussian):
    meter = meter_of(gaussian, 1, 1e-6)
    found, paid = select(meter, [1000 * UNIT] * 5000), float(meter.budget.amount)
    assert found.texts == [f"é{at:06}" for at in range(5000)]
    assert found.deviation == pytest.approx((2 * paid) ** -0.5 if gaussian else 2**0.5 / paid)
    assert found.counts.std() == pytest.approx(found.deviation, rel=0.05)


@pytest.mark.parametrize("gaussian", [False, True])
def test_a_person_who_is_bounded_in_l2_is_no_likelier_to_show(gaussian):
    """People with 100 texts each. A threshold that ignored the spread would fail."""
    meter = meter_of(gaussian, 0.1, 0.1)
    people = 5000
    found = select(meter, np.full(100 * people, UNIT // 10), spread=10)
    assert len(found.texts) <= 1.3 * people * meter.budget.failure + 3


@pytest.mark.parametrize(("gaussian", "factor"), [(False, 10), (True, 1)])
def test_only_laplace_noise_grows_with_the_spread(gaussian, factor):
    narrow, wide = (select(meter_of(gaussian, 1, 1e-6), [UNIT], spread=each) for each in (1, 10))
    assert wide.deviation == pytest.approx(factor * narrow.deviation)
    assert wide.threshold > narrow.threshold


def test_the_order_of_the_texts_does_not_show():
    def selected(order):
        with po.testing.seeded_noise(1):
            meter, amounts = meter_of(False, 1, 1e-6), np.array([50, 0, 90, 70]) * UNIT
            texts = ["dbca"[at] for at in order]
            found = select_partitions(meter, "", texts, amounts[order], whole=True, share=1)
        return found.texts, found.counts.tolist()

    assert selected([0, 1, 2, 3]) == selected([3, 2, 0])


def test_a_reserve_of_delta_fits_the_stated_guarantee_and_claims_no_zcdp():
    from privopt.privacy.accounting.budget import epsilon_for

    meter = meter_of(True, 1, 1e-6)
    budget, statement = meter.budget, meter.statement(protects="")
    assert epsilon_for(budget.rho, budget.delta - budget.failure) <= 1
    assert (statement.epsilon, statement.delta, statement.rho) == (1, 1e-6, None)


def test_a_ledger_pays_for_the_reserve_and_lasts(ledger):
    for _ in range(4):
        with open_meter("", ledger=ledger, share=0.25) as meter:
            meter.reserve_delta()
            select(meter, [UNIT])
        assert ledger.balance().charges[-1].delta == meter.budget.failure > 0
    assert ledger.spent == pytest.approx(1)
