"""`identifiers` and `unidentified` work in every call, and a refusal costs nothing."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from private_calls import (
    CODES,
    NEED_DELTA,
    POINTS,
    PROGRAM,
    SCHEMA,
    SITES,
    SQUARE,
    names_that_take,
    parameters,
    public,
)
from saved_files import SAVED
from sklearn.base import clone

import privopt as po
from privopt.data import gate, parsing
from privopt.errors import RefusedInputError

pytestmark = pytest.mark.usefixtures("seeded")

IDS = [f"p{at}" for at in range(len(POINTS))]
TABLE = {"id": IDS, "x": POINTS[:, 0], "y": POINTS[:, 1], "a": CODES[:, 0], "b": CODES[:, 1]}
PLACED = {"person": "id", "columns": ["x", "y"], "domain": SQUARE}
LABELLED = {"person": "id", "schema": SCHEMA}
SETS = {"person": "id", "column": "a", "sets": 3}
GOODS = {"x": 250, "y": 250}
BOUNDED = po.lp.Program([1, 1], bounds=(0, 1), maximize=True)


def on(*arguments, **options):
    return lambda call, said, budget: call(TABLE, *arguments, **options, **said, **budget)


def fitted(call, said, budget):
    return call(2, **PLACED, **said, **budget).fit(TABLE)


def constraints(call, said, budget):
    return po.lp.solve(BOUNDED, private=call(POINTS, 2, person=IDS, **said), **budget)


def counts(call, said, budget):
    part = po.lp.Rhs(counts=call(TABLE, "b", person="id", **said))
    return po.lp.solve(PROGRAM, private=part, **budget)


def planned(call, said, budget):
    return call(po.query.plan(np.tri(6), **budget), TABLE, **LABELLED, **said)


def created(call, said, budget):
    return call("s", **PLACED, **said, **budget).add(TABLE, period=1)


def added(call, said, budget):
    return call(po.Stream.create("s", **PLACED, **budget), TABLE, period=1, **said)


def bundles(call, said, budget):
    market = po.lp.allocate(POINTS, GOODS, **budget)
    return call(market, TABLE, person="id", **said)


CALLS = {
    "KMeans": fitted,
    "KMedian": fitted,
    "PCA": fitted,
    "Stream.add": added,
    "Stream.create": created,
    "coreset": on(**PLACED),
    "cover.fractional_cover": on(**SETS),
    "cover.max_coverage": on(2, **SETS),
    "cover.partial_cover": on(0.5, **SETS),
    "cover.set_cover": on(**SETS),
    "local.simulate": on(**PLACED),
    "lp.Constraints": constraints,
    "lp.Counts": counts,
    "lp.Market.bundles": bundles,
    "lp.allocate": on(GOODS, person="id"),
    "lsh.candidates": on(4, **PLACED),
    "lsh.coreset_around": on(SITES, **PLACED),
    "lsh.local_search": on(SITES, 2, **PLACED),
    "lsh.local_search_in_table": on(1, bound=1, person="id", columns=["x", "y"]),
    "query.Plan.release": planned,
    "query.aggregate": lambda call, said, budget: call(
        np.mean, TABLE, bounds=(0, 1), person="id", columns=["x"], **said, **budget
    ),
    "query.distances": on(metric="l1", **PLACED),
    "query.keywords": on("a", by={"b": 2}, person="id", delta=1e-6),
    "query.marginals": on(k=2, **LABELLED),
    "query.multiplicative_weights": on(**LABELLED),
    "query.mwem": lambda call, said, budget: call(np.tri(6), TABLE, **LABELLED, **said, **budget),
    "query.session": on(**LABELLED),
    "query.sparse_vector": on(**LABELLED),
    "query.summarize": on(**LABELLED),
    "query.synthesize": on(**LABELLED),
    "rings.bicriteria": on(2, **PLACED),
    "rings.exponential_coreset": on(1, side=2, size=2, **PLACED),
    "rings.ring_coreset": on(2, **PLACED),
    "rings.weak_net": on(0.5, **PLACED),
}
# As scikit-learn has it, these take only data. The options are the estimator's.
FITS = {f"{name}.fit" for name in ("KMeans", "KMedian", "PCA")}
FITS |= {"KMeans.fit_predict", "KMedian.fit_predict"}
# Their ledger is charged by an earlier call, or they have none.
UNCHARGED = {"Stream.add", "Stream.create", "local.simulate", "lp.Market.bundles"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(name, said, **budget):
    return CALLS[name](public(name), said, {"epsilon": 2, **budget})


def rules_of(result):
    return " ".join((getattr(result, "statement_", None) or result.statement).rules)


def test_no_call_that_takes_person_is_left_out():
    found = {name for name in names_that_take("person") if not name.endswith(".set_fit_request")}
    # A server's `person` is a number in a round.
    assert found - FITS - {"local.Server.receive", "check"} == CALLS.keys()


@pytest.mark.parametrize("name", CALLS)
def test_both_options_are_keywords_and_a_wrong_value_is_refused(name):
    for option, default in ("identifiers", None), ("unidentified", "refuse"):
        parameter = parameters(public(name))[option]
        assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, default)
        Path("s").unlink(missing_ok=True)
        with pytest.raises(po.InputError, match=f"{option} must be"):
            make(name, {option: "yes"})


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"lp.Market.bundles"}))
def test_a_call_reads_before_it_charges_and_states_what_was_chosen(name, monkeypatch):
    ledger, simplified = (
        po.Ledger.create("year.ledger", epsilon=10, delta=1e-6 * (name in NEED_DELTA)),
        parsing.simplified,
    )

    def before_any_charge(*arguments):
        assert ledger.spent == 0
        return simplified(*arguments)

    monkeypatch.setattr(parsing, "simplified", before_any_charge)
    budget = {} if name in UNCHARGED else {"ledger": ledger}
    rules = rules_of(make(name, {"identifiers": "exact", "unidentified": "drop"}, **budget))
    assert "(k7Q, K7q) are different people" in rules
    assert "Any number of rows may have been left out" in rules
    assert "refused" not in rules


def test_the_statement_of_the_defaults_and_of_no_identifiers():
    rules = rules_of(make("coreset", {}))
    assert "(k7Q, K7q) are refused" in rules
    assert "more than about 1% of such rows is refused" in rules
    assert "(k7Q, K7q) are one person" in rules_of(make("coreset", {"identifiers": "folded"}))
    assert "dentifier" not in rules_of(po.coreset(POINTS, domain=SQUARE, epsilon=1))


@pytest.mark.parametrize("name", sorted(CALLS.keys() - UNCHARGED))
def test_a_refusal_charges_nothing(name, monkeypatch):
    ledger = po.Ledger.create("year.ledger", epsilon=10, delta=1e-6 * (name in NEED_DELTA))
    before = ledger.balance()
    monkeypatch.setattr(parsing, "simplified", lambda *_: gate.refuse("Mend the file."))
    with pytest.raises(RefusedInputError):
        make(name, {}, ledger=ledger)
    assert ledger.balance() == before


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(os.name != "posix", reason="It holds a ledger's POSIX path.")
def test_estimators_pickled_without_the_options_clone_and_fit():
    for model in pickle.loads((SAVED / "estimators-0.3.0.pickle").read_bytes()).values():
        assert model.get_params()["unidentified"] == "refuse"
        model.set_params(ledger=None, share=None, epsilon=2, delta=None, rho=None, **PLACED)
        for each in clone(model), model:
            assert "(k7Q, K7q) are refused" in rules_of(each.fit(TABLE))


def test_an_agent_never_gets_the_bundle_of_one_whose_name_differs_in_case():
    table = {"id": ["k7Q", "K7q", " k7Q", *IDS], "good": ["gym", "clinic", "gym", *["gym"] * 600]}
    table["value"] = [4, 5, 4, *[1] * 600]
    layout, goods = {"person": "id", "good": "good"}, {"gym": 500, "clinic": 500}
    market = po.lp.allocate(table, goods, **layout, identifiers="exact", epsilon=5)
    letters = market.bundles(table, **layout, identifiers="exact").to_pylist()
    mine = [(row["id"], row["good"]) for row in letters if row["id"] not in IDS]
    assert sorted(mine) == [("K7q", "clinic"), ("k7Q", "gym")]
    with pytest.raises(RefusedInputError):
        market.bundles(table, **layout)
    with pytest.raises(po.InputError, match="the value that it had there"):
        market.bundles(table, **layout, identifiers="folded")


def test_released_demand_keeps_the_options_of_its_counts():
    counts = po.lp.Counts(TABLE, "b", person="id", identifiers="exact", unidentified="drop")
    rules = rules_of(po.lp.release(counts, range(2), epsilon=2))
    assert "are different people" in rules
    assert "Any number of rows" in rules
