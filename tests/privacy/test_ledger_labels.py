"""A ledger's entries say what they were for, and what they protect."""

import shutil

import pytest
from private_calls import CALLS, make
from saved_files import SAVED

import privopt as po

QUICK = {"Stream.create", "coreset", "graph.edge_count", "query.counter"}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow])
        for name in CALLS
        if name != "query.pufferfish"
    ],
)
def test_every_call_leaves_its_label_and_what_it_protects(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ledger = po.Ledger.create("a.ledger", epsilon=3, delta=1e-6)
    make(name, {"ledger": ledger.labelled("board paper"), "share": 0.5})
    [entry] = ledger.balance().to_dict()["charges"]
    assert (entry["label"], ledger.label) == ("board paper", "")
    assert entry["protects"].endswith(".")
    assert f"Protects: {entry['protects']}" in repr(ledger.balance())


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_ledger_takes_labels(version, tmp_path):
    ledger = po.Ledger(shutil.copy(SAVED / f"v{version}.ledger", tmp_path))
    [before] = ledger.balance().charges
    make("coreset", {"ledger": ledger.labelled("again"), "share": 0.1})
    assert before.label == ("board paper" if version == 2 else "")
    assert ledger.balance().charges[0] == before
    assert 'coreset "again": 10%' in repr(ledger.balance())


def test_a_label_is_one_line(tmp_path):
    with pytest.raises(po.InputError, match="one line"):
        po.Ledger.create(tmp_path / "a.ledger", epsilon=1).labelled("two\nlines")
