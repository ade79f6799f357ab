import json
import subprocess
import sys
from dataclasses import replace

import pytest

import privopt as po


def test_a_budget_is_put_in_words(run):
    status, text = run("risk --epsilon 1 --false-alarms 0.05")
    assert status == 0
    assert "at most 73.2% of the time" in text
    assert "5% false alarms finds at most 13.6%" in text


def test_a_target_gives_a_budget_that_meets_it(run):
    rho = json.loads(run("risk --advantage 0.1 --group 2 --json")[1])["rho"]
    assert 0.099 < json.loads(run(f"risk --rho {rho} --group 2 --json")[1])["advantage"] <= 0.1


def test_a_saved_release_gives_its_own_risk(run):
    with po.testing.seeded_noise(0):
        made = po.query.evaluate(sum, [1], caps=3, lipschitz=1, rho=0.02)
    replace(made, statement=replace(made.statement, private=True)).save("one.release")
    found = json.loads(run("risk one.release --group 3 --json")[1])
    assert found["advantage"] == po.risk(rho=0.18).advantage


@pytest.mark.parametrize("options", ["", "--delta 1e-6", "--rho 1 --advantage 0.1", "a --rho 1"])
def test_one_question_is_asked_at_a_time(run, options):
    status, text = run(f"risk {options}")
    assert status == 1
    assert "Give one of" in text


def test_neither_scipy_nor_numba_is_imported():
    script = (
        "import sys, privopt as po; str(po.risk(rho=1)); po.Statement;"
        "assert not {'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
