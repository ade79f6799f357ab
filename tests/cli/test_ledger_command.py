import json

import numpy as np
import pytest


def test_a_budget_is_kept_across_commands(run, blobs, tmp_path):
    np.savetxt("people.csv", blobs, delimiter=",", header="x,y", comments="")
    release = "release people.csv --one-row-per-person --box 0:1,0:1 --ledger year --share 0.6 -o"
    assert run("ledger create year --epsilon 1 --delta 1e-6")[0] == 0
    assert run(f"{release} first")[0] == 0

    status, text = run(f"{release} second")
    assert status == 1
    assert "40% is left" in text
    assert not (tmp_path / "second").exists()

    assert "coreset: 60%" in run("ledger show year")[1]
    facts = json.loads(run("ledger show year --json")[1])
    assert (facts["epsilon"], facts["spent"], facts["remaining"]) == (1, 0.6, 0.4)
    assert [(entry["purpose"], entry["share"]) for entry in facts["charges"]] == [("coreset", 0.6)]


def test_a_release_takes_a_label(run, blobs):
    np.savetxt("people.csv", blobs, delimiter=",", header="x,y", comments="")
    release = "release people.csv --one-row-per-person --box 0:1,0:1 --epsilon 1 --label board -o a"
    assert "Give --ledger" in run(release)[1]
    run("ledger create year --epsilon 2")
    assert run(f"{release} --ledger year")[0] == 0
    shown = run("ledger show year")[1]
    assert 'coreset "board": 50%' in shown
    assert "each row being a different person" in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ledger create year --epsilon 9", "already exists"),
        ("ledger create other", "Set epsilon"),
        ("ledger create other --epsilon nan", "epsilon must be a number"),
        ("ledger show other", "no ledger at"),
    ],
)
def test_a_mistake_exits_with_a_message_and_changes_nothing(run, tmp_path, command, message):
    created = run("ledger create year --rho 0.5 --json")
    status, text = run(command)
    assert status == 1
    assert message in text
    assert run("ledger show year --json") == created
    assert [path.name for path in tmp_path.iterdir()] == ["year"]
