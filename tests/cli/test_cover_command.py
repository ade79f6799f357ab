"""`privopt cover`."""

import json
from pathlib import Path

import numpy as np
import pytest

import privopt as po

COMMAND = "cover visits.csv --sets sets.csv --person id --epsilon 50 "


@pytest.fixture(autouse=True)
def files(run, seeded):
    rows = [f"{at},{name}" for at in range(90) for name in ["mall", "north" if at % 3 else "south"]]
    Path("visits.csv").write_text("\n".join(["id,set", *rows]))
    Path("sets.csv").write_text("Shops\nSet;Cost;Rent\nnorth;1,5;9\n\nsouth;1;9\nmall;40;1\n")


@pytest.mark.parametrize(
    ("goal", "key", "expected"),
    [
        ("-k 1", "labels", ["mall"]),
        ("--order", "labels", ["north", "south", "mall"]),
        ("--fraction 0.5", "cost", 1.5),
        ("--fraction 0.5 --cost rent", "labels", ["mall"]),
        ("--fractional", "x", [1, 1, 0]),
    ],
)
def test_each_goal_prints_and_saves(goal, key, expected, run):
    code, text = run(COMMAND + goal + " --json")
    assert code == 0
    assert json.JSONDecoder().raw_decode(text)[0][key] == expected
    code, text = run(COMMAND + goal + " -o a.release")
    assert code == 0
    assert "Guarantee: NOT PRIVATE" in text
    assert np.array_equal(getattr(po.load("a.release"), key), expected)


@pytest.mark.parametrize(
    ("extra", "listed", "remedy"),
    [
        ("", "set\na", "Give one of -k"),
        ("-k 1 --order", "set\na", "Give one of -k"),
        ("-k 1 -o visits.csv", "set\na", "read by this command"),
        ("-k 1 --sets visits.csv", "set\na", "not read off the data"),
        ("-k 1", "set\na\nb\na", "line 2 and line 4"),
        ("-k 1", "set\n", "lists no sets"),
        ("-k 1", "a\nb", "no header"),
        ("--order", "set,cost\n,1", "line 2 has no name"),
        ("--order", "set,cost\na,dear", "'dear' is not a number"),
        ("--order --cost price", "set\na", "no column called 'price'"),
    ],
)
def test_mistakes_name_their_remedy(extra, listed, remedy, run):
    Path("sets.csv").write_text(listed)
    code, text = run(COMMAND + extra)
    assert code == 1
    assert remedy in text
