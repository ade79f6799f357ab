import math
import re
import sqlite3
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest

import privopt as po
from privopt.privacy.accounting.balance import Charge
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.exact import Exact
from privopt.privacy.meter import open_meter
from privopt.testing import SeededNoise, noise_from

TOTALS = [{"epsilon": 3}, {"epsilon": 3, "delta": 1e-6}, {"rho": 0.3}]
each_total = pytest.mark.parametrize("total", TOTALS, ids=["pure", "approximate", "zcdp"])


def step(meter, share):
    meter.noisy("count", Exact.proved(np.zeros(1, np.int64), l1=1), share=share)


def spend(ledger, **budget):
    with open_meter("test", ledger=ledger, **budget) as meter:
        step(meter, 0.02)
        step(meter, meter.remaining)
        return meter.statement(protects="one person")


@each_total
@pytest.mark.parametrize("shares", [[1], [0.1] * 10, [1 / 11] * 11, [0.7, 1 - 0.7], [1 / 3, 2 / 3]])
def test_shares_that_add_up_to_one_fit(tmp_path, total, shares):
    ledger = po.Ledger.create(tmp_path / "ledger", **total)
    for share in shares:
        spend(ledger, share=share)
    assert ledger.spent == pytest.approx(1, abs=1e-10)
    with pytest.raises(po.BudgetExceededError, match="nothing is left"):
        spend(ledger, share=1e-4)


@each_total
def test_a_release_may_ask_for_the_very_total(tmp_path, total):
    ledger = po.Ledger.create(tmp_path / "ledger", **total)
    spend(ledger, **total)
    assert (ledger.spent, ledger.remaining) == (1, 0)


@each_total
@pytest.mark.parametrize("first", [0.013, 1 / 3, 0.9, 0.999])
def test_what_is_said_to_be_left_can_be_spent(tmp_path, total, first):
    ledger = po.Ledger.create(tmp_path / "ledger", **total)
    spend(ledger, share=first)
    offer = re.search(r"one release at (.*)\.", str(ledger.balance()))[1]
    spend(ledger, **{name: float(value) for name, value in re.findall(r"(\w+)=([^,]+)", offer)})
    assert ledger.remaining < 0.03 * (1 - first)


def test_pure_epsilons_add_exactly(tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=0.3)
    for _ in range(3):
        spend(ledger, epsilon=0.1)
    assert ledger.remaining == 0
    with pytest.raises(po.InputError, match="epsilon alone"):
        spend(ledger, epsilon=0.1, delta=1e-6)


@pytest.mark.parametrize("epsilon", [0.1, 1, 3, 20])
def test_the_filter_keeps_its_guarantee_and_the_reserve_costs_little(tmp_path, epsilon):
    terms = po.Ledger.create(tmp_path / "ledger", epsilon=epsilon, delta=1e-6).balance().to_dict()
    order, rho = terms["order"], terms["rho"]
    # Canonne, Kamath and Steinke's bound in its other form: δ as a function of ε.
    delta = math.exp((order - 1) * (order * rho - epsilon)) * (1 - 1 / order) ** order / (order - 1)
    assert 0.9999e-6 < delta + terms["delta_reserve"] <= 1e-6
    assert rho > 0.998 * parse_budget(epsilon=epsilon, delta=1e-6).rho


@pytest.mark.parametrize("epsilon", [0.01, 0.2, 0.5, 1.5])
def test_a_pure_release_pays_for_its_worst_divergence(ledger, epsilon):
    spend(ledger, epsilon=epsilon)
    terms = ledger.balance().to_dict()
    order, truth = terms["order"], 1 / (1 + math.exp(-epsilon))
    # Randomised response has the largest divergence of any mechanism with this ε.
    moment = sum(p**order * (1 - p) ** (1 - order) for p in (truth, 1 - truth))
    charged = ledger.spent * terms["rho"] * order
    assert math.log(moment) / (order - 1) <= charged
    assert charged == pytest.approx(min(epsilon, order * epsilon**2 / 2))


def test_the_delta_reserve_cannot_be_overdrawn(ledger):
    nothing, half = Fraction(0), ledger.balance().allowance.delta_reserve / 2
    for key in "ab":
        ledger.add(Charge(key, "", "threshold", nothing, nothing, half))
    with pytest.raises(po.BudgetExceededError, match="reserve"):
        ledger.add(Charge("c", "", "threshold", nothing, nothing, half))


@pytest.mark.parametrize("share", [0, -0.5, 1.5, math.nan, "all", 1e-30])
def test_a_bad_share_is_refused(ledger, share):
    with pytest.raises(po.InputError, match="Try share="):
        spend(ledger, share=share)


def test_a_ledger_needs_exactly_one_budget(ledger):
    with pytest.raises(po.InputError, match="not both"):
        spend(ledger, share=0.5, epsilon=1)
    with pytest.raises(po.InputError, match="share of a ledger"):
        spend(ledger)


def test_each_charge_is_on_disk_before_its_noise_is_drawn(ledger):
    charged = []

    class Watcher(SeededNoise):
        def answer(self, step, exact):
            charged.append(po.Ledger(ledger.path).spent)
            return super().answer(step, exact)

    with noise_from(Watcher(0)):
        spend(ledger, share=0.5)
    assert charged == [0.5, 0.5]


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("shares", [[], [1 / 64], [1 / 64, 1 / 8], [1 / 64, 1 / 8, 1 / 2]])
def test_a_failure_costs_the_steps_that_ran(ledger, shares, failure):
    def fail_midway():
        with open_meter("test", ledger=ledger, share=0.5) as meter:
            for share in shares:
                step(meter, share)
            raise failure

    with pytest.raises(failure):
        fail_midway()
    assert ledger.spent == 0.5 * sum(shares)


def test_a_stop_frees_its_part_of_the_delta_reserve(ledger):
    def fail_midway():
        with open_meter("test", ledger=ledger, share=1) as meter:
            meter.spend_as_epsilon(delta=True)
            step(meter, 1 / 4)
            raise MemoryError

    with pytest.raises(MemoryError):
        fail_midway()
    with open_meter("test", ledger=ledger, share=0.74) as meter:
        meter.spend_as_epsilon(delta=True)
        step(meter, 1)
    first, second = ledger.balance().charges
    assert first.delta / second.delta == pytest.approx(0.25 / 0.74, rel=0.02)


def test_what_is_paid_ahead_is_never_given_back(ledger):
    def fail_midway():
        with open_meter("test", ledger=ledger, share=0.5) as meter:
            meter.pay_ahead()
            raise MemoryError

    with pytest.raises(MemoryError):
        fail_midway()
    assert ledger.spent == 0.5


def test_an_interruption_just_after_the_first_commit_ends_the_hold(ledger, monkeypatch):
    def add(self, charge, add=po.Ledger.add):
        add(self, charge)
        raise KeyboardInterrupt

    monkeypatch.setattr(po.Ledger, "add", add)
    with pytest.raises(KeyboardInterrupt):
        spend(ledger, share=0.5)
    assert ledger.spent == pytest.approx(0.01)


def test_a_ledger_that_cannot_end_a_hold_loses_no_release_and_hides_no_error(ledger, monkeypatch):
    def full(self, charge):
        raise po.LedgerError

    monkeypatch.setattr(po.Ledger, "settle", full)
    spend(ledger, share=0.5)
    assert ledger.spent == 0.5
    with pytest.raises(po.UnusableDataError), pytest.warns(UserWarning, match="stays charged"):
        po.coreset(np.full((50_000, 1), np.nan), domain=po.Box([0], 1), ledger=ledger, share=0.5)
    assert ledger.spent == 1


@pytest.mark.usefixtures("seeded")
def test_a_stop_after_several_steps_costs_what_its_message_says(ledger):
    table = {"sex": ["female", "male"] * 20_000}
    with pytest.raises(po.UnusableDataError, match=r"spending [\d.]+%") as stop:
        po.query.marginals(table, {"sex": ["F", "M"]}, k=1, person=None, ledger=ledger, share=0.02)
    said = float(str(stop.value).partition("spending ")[2].partition("%")[0])
    assert ledger.spent == pytest.approx(0.02 * said / 100, rel=0.05)


@pytest.mark.usefixtures("seeded")
def test_a_release_that_stops_at_the_probe_costs_only_the_probe(ledger, square):
    with pytest.raises(po.UnusableDataError):
        po.coreset(np.full((5000, 2), np.nan), domain=square, ledger=ledger, share=0.5)
    assert ledger.spent == pytest.approx(0.01)


def test_refusals_mistakes_and_reading_write_nothing(ledger, square, unreadable):
    spend(ledger, share=0.5)
    before = ledger.path.read_bytes()
    with pytest.raises(po.BudgetExceededError, match=r"needs 51%.*50% is left"):
        po.coreset(unreadable, domain=square, ledger=ledger, share=0.51)
    with pytest.raises(po.InputError):
        po.coreset(np.zeros((5, 3)), domain=square, ledger=ledger, share=0.5)
    assert ledger.balance() == ledger.balance()
    assert ledger.path.read_bytes() == before
    assert list(ledger.path.parent.iterdir()) == [ledger.path]


def test_the_statement_says_what_was_charged(ledger):
    spend(ledger, share=0.5)
    statement = spend(str(ledger.path), share=0.25)
    assert "Charged 25% of year.ledger, bringing it to 75%." in str(statement)
    assert "epsilon=3, delta=1e-06" in statement.sections()["Ledger"][1]
    assert str(ledger.path.parent) not in str(statement.to_dict())
    assert parse_budget(epsilon=statement.epsilon, delta=statement.delta).rho >= statement.rho


def test_create_never_overwrites_and_leaves_nothing_after_a_mistake(ledger, tmp_path):
    (tmp_path / "empty").touch()
    for path in (ledger.path, tmp_path / "empty", tmp_path):
        with pytest.raises(po.LedgerError, match="already exists"):
            po.Ledger.create(path, epsilon=100)
    with pytest.raises(po.LedgerError, match="Cannot create"):
        po.Ledger.create(tmp_path / "absent" / "ledger", epsilon=1)
    with pytest.raises(po.InputError, match="Set epsilon"):
        po.Ledger.create(tmp_path / "new")
    assert ledger.balance().allowance.epsilon == 3
    assert {path.name for path in tmp_path.iterdir()} == {"year.ledger", "empty"}


def test_any_file_name_works(tmp_path):
    path = tmp_path / "año 100%?mode=memory#1"
    spend(po.Ledger.create(path, epsilon=1), share=0.5)
    assert po.Ledger(path).spent == 0.5
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_ledger_is_an_error_and_is_not_recreated(ledger):
    ledger.path.unlink()
    for given in (ledger, ledger.path):
        with pytest.raises(po.LedgerError, match="no ledger at"):
            spend(given, share=0.1)
    assert not ledger.path.exists()


def test_a_ledger_replaced_during_a_release_stops_it(ledger):
    with open_meter("test", ledger=ledger, share=0.5) as meter:
        step(meter, 0.02)
        ledger.path.unlink()
        po.Ledger.create(ledger.path, epsilon=1)
        with pytest.raises(po.LedgerError, match="replaced"):
            step(meter, 0.5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("DELETE FROM charges", "damaged"),
        ("UPDATE charges SET cost = '0'", "damaged"),
        ("UPDATE allowance SET rho = '9'", "damaged"),
        ("DROP TABLE seal", "damaged"),
        ("PRAGMA application_id = 0", "not a privopt ledger"),
        ("PRAGMA user_version = 3", "newer privopt"),
    ],
)
def test_an_altered_ledger_is_an_error(ledger, command, message):
    spend(ledger, share=0.5)
    with closing(sqlite3.connect(ledger.path)) as database, database:
        database.execute(command)
    with pytest.raises(po.LedgerError, match=message):
        spend(ledger, share=0.1)


def test_damaged_bytes_never_change_the_balance(ledger):
    spend(ledger, share=0.5)
    whole, balance = ledger.path.read_bytes(), ledger.balance()
    for content in (b"", b"lon,lat\n1,2\n", whole[:100], whole[: len(whole) // 2], whole[:-1]):
        ledger.path.write_bytes(content)
        with pytest.raises(po.LedgerError, match="damaged"):
            ledger.balance()
    for at in np.flatnonzero(np.frombuffer(whole, np.uint8)):
        for flip in (0x01, 0x80):
            ledger.path.write_bytes(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :])
            try:
                assert ledger.balance() == balance
            except po.LedgerError:
                continue


def test_a_locked_ledger_is_an_error_after_a_wait(ledger, monkeypatch):
    monkeypatch.setattr("privopt.privacy.database.WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(ledger.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(po.LedgerError, match="locked"):
            spend(ledger, share=0.1)
    assert ledger.spent == 0
