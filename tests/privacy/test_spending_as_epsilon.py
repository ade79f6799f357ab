import copy
from fractions import Fraction

import numpy as np
import pytest
from meters import new_meter

import privopt as po
from privopt.privacy.meter import open_meter


def granted(meter, share=1.0):
    seen = []
    meter._primitive(
        "x", "laplace", lambda *given: seen.extend(given[:2]) or np.zeros(1), share=share
    )
    return tuple(seen)


@pytest.mark.parametrize(("keep", "delta"), [(False, 0), (True, Fraction(1, 2 * 10**6))])
def test_a_primitive_gets_its_share_of_epsilon_and_delta(keep, delta):
    meter = new_meter(epsilon=1, delta=1e-6)
    meter.spend_as_epsilon(delta=keep)
    assert granted(meter, 0.5) == (Fraction(1, 2), delta)
    assert ("pure" in meter.statement(protects="").guarantee) != keep
    with pytest.raises(RuntimeError):
        meter.spend_as_epsilon()


def test_under_zcdp_a_primitive_costs_half_its_epsilon_squared():
    epsilon, delta = granted(new_meter(rho=0.3), 0.5)
    assert 0.15 - 1e-8 < epsilon**2 / 2 <= Fraction(15, 100)
    assert delta == 0


def test_a_ledger_charges_the_same_however_the_budget_is_spent(ledger):
    with open_meter("", epsilon=1, delta=1e-6, ledger=ledger) as meter:
        meter.spend_as_epsilon(delta=True)
        epsilon, delta = granted(meter)
    balance = ledger.balance()
    assert ledger.spent == pytest.approx(0.131588, rel=1e-5)
    assert balance.charges[0].cost == min(epsilon / balance.allowance.order, epsilon**2 / 2)
    assert 0 < delta == balance.charges[0].delta <= 1e-8 * ledger.spent


@pytest.mark.parametrize("budgets", [[{"share": 0.25}] * 4, [{"epsilon": 3, "delta": 1e-6}]])
def test_whatever_a_ledger_affords_can_be_spent_as_epsilon(ledger, budgets):
    for budget in budgets:
        with open_meter("", ledger=ledger, **budget) as meter:
            meter.spend_as_epsilon(delta=True)
            assert granted(meter)[1] > 0
    assert 0.999 < ledger.spent <= 1


@pytest.fixture
def meter(ledger):
    with open_meter("", ledger=ledger, share=0.5) as meter:
        yield meter


def test_a_lasting_meter_is_paid_once_and_cannot_be_copied(ledger, meter):
    meter.pay_ahead()
    granted(meter, 0.1)
    assert ledger.spent == pytest.approx(0.5)
    with pytest.raises(TypeError, match="second time"):
        copy.deepcopy(meter)


def test_a_forked_meter_spends_nothing_and_frees_nothing(forks, ledger, meter):
    granted(meter, 0.1)

    def spend():
        with pytest.raises(po.BudgetExceededError):
            granted(meter, 0.1)
        meter.close()

    child = forks.Process(target=spend)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert ledger.spent == pytest.approx(0.5)


def test_no_delta_can_be_taken_after_the_ledger_is_paid(meter):
    meter.pay_ahead()
    with pytest.raises(RuntimeError):
        meter.spend_as_epsilon(delta=True)
    assert not meter.budget.pure
