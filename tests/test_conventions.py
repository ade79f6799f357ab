"""Budgets and results behave alike in every family."""

import json
import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from private_calls import (
    BUDGET_NAMES,
    CALLS,
    LOCAL,
    NEED_DELTA,
    SPEND_NOTHING,
    make,
    names_that_take,
    parameters,
    public,
)
from saved_files import contents

import privopt as po

BUDGETS = {"pure": {"epsilon": 2}, "delta": {"epsilon": 2, "delta": 1e-6}, "rho": {"rho": 0.5}}
# Pufferfish guarantees are not differential privacy, and do not add up.
REFUSED = {("query.pufferfish", kind) for kind in ("delta", "rho", "ledger")}
REFUSED |= {(name, kind) for name in NEED_DELTA for kind in ("pure", "rho")}
# These hold private data and a budget, and answer over time.
HOLDERS = {"query.counter", "query.multiplicative_weights", "query.session", "query.sparse_vector"}
# These follow scikit-learn, so their attributes end in _ and they are saved by pickling.
ESTIMATORS = {"KMeans", "KMedian", "PCA"}
SHAPED = {
    *(name for name in CALLS if name.startswith("cover.")),
    *("lp.allocate", "lsh.local_search_in_table", "query.aggregate"),
    *("query.low_rank", "query.mwem", *HOLDERS - {"query.counter"}),
}

pytestmark = pytest.mark.usefixtures("seeded")
every_call = pytest.mark.parametrize("name", CALLS)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def statement_of(name, result):
    return result.statement_ if name in ESTIMATORS else result.statement


def stand_in(name, unreadable):
    """Where the data's shape is public and checked first, one whose values would be refused."""
    data = CALLS[name].data
    if name == "lp.solve":
        return data
    if name == "query.keywords":
        return "no such file.csv"
    if name == "query.evaluate":
        return [-1, -1]
    return np.full(np.shape(data), np.nan) if name in SHAPED else unreadable


def check_saving(name, result):
    if name in HOLDERS:
        with pytest.raises(TypeError, match="cannot be copied"):
            pickle.dumps(result)
    elif name in ESTIMATORS:
        assert pickle.loads(pickle.dumps(result)).statement_ == result.statement_
    else:
        result.save("first")
        loaded = po.load("first")
        loaded.save("second")
        assert (type(loaded), repr(loaded)) == (type(result), repr(result))
        assert contents("first") == contents("second")
        plain = json.loads(json.dumps(result.to_dict()))
        assert plain == json.loads(json.dumps(loaded.to_dict()))
        assert (plain["kind"], plain["guarantee"]) == (result.KIND, result.statement.guarantee)
        assert po.Statement.from_dict(plain["statement"]) == result.statement


def test_no_call_that_takes_a_budget_is_left_out():
    assert set(names_that_take("epsilon")) == CALLS.keys() | LOCAL | SPEND_NOTHING


@every_call
def test_the_budget_is_given_by_keyword_and_has_no_default(name):
    for parameter in map(parameters(public(name)).get, BUDGET_NAMES):
        assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, None)
    with pytest.raises(po.InputError, match="has no default"):
        make(name, {})


@pytest.mark.parametrize("name", sorted(LOCAL))
def test_the_local_model_has_no_default_either(name):
    parameter = parameters(public(name))["epsilon"]
    assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, parameter.empty)


@pytest.mark.parametrize("kind", BUDGETS)
@every_call
def test_each_kind_of_budget_gives_a_result_that_states_it_and_is_saved(name, kind):
    budget = BUDGETS[kind]
    if (name, kind) in REFUSED:
        with pytest.raises(po.InputError, match="epsilon"):
            make(name, budget)
        return
    result = make(name, budget)
    statement = statement_of(name, result)
    if "rho" in budget:
        # A mechanism may run as pure ε, which implies ρ = ε² / 2.
        assert (statement.rho or statement.epsilon**2 / 2) == pytest.approx(budget["rho"])
        assert statement.delta is None
    else:
        assert statement.epsilon == budget["epsilon"]
        assert statement.delta in (None, budget.get("delta"))
    assert statement.protects
    assert sum(step.share for step in statement.steps) <= 1
    check_saving(name, result)


@pytest.mark.parametrize("kind", BUDGETS)
@every_call
def test_a_ledger_is_charged_and_refuses_to_overspend_before_reading(name, kind, unreadable):
    ledger = po.Ledger.create("year.ledger", **BUDGETS[kind])
    budget = {"ledger": ledger, "share": 0.6}
    if (name, "ledger") in REFUSED or (name, kind) in REFUSED:
        with pytest.raises(po.InputError, match="ledger"):
            make(name, budget)
        assert ledger.spent == 0
        return
    receipt = statement_of(name, make(name, budget)).ledger
    assert ledger.spent == pytest.approx(0.6, rel=1e-6)
    assert (receipt.name, receipt.share) == ("year.ledger", pytest.approx(ledger.spent))
    before = ledger.balance()
    Path("visits.stream").unlink(missing_ok=True)
    with pytest.raises(po.BudgetExceededError):
        make(name, budget, stand_in(name, unreadable))
    assert ledger.balance() == before


def test_the_version_is_the_installed_one():
    assert po.__version__ == version("privopt")
