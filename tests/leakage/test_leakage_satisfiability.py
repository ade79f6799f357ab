from itertools import combinations, product

import numpy as np
import pytest

import privopt as po
from privopt.leakage.satisfiability import _shortest_list


def every_clause(count):
    variables = np.array(list(combinations(range(1, count + 1), 3)))
    return (variables[:, None] * np.array(list(product([1, -1], repeat=3)))).reshape(-1, 3)


def satisfied(assignment, clauses):
    return (assignment[..., np.abs(clauses) - 1] == (clauses > 0)).any(axis=-1)


def whole_list(count, gamma):
    seeds = _shortest_list((count - 1).bit_length(), gamma, None)[0]
    even = np.bitwise_count(seeds[:, None] & np.arange(count)) % 2 == 0
    return np.vstack([even, ~even])


@pytest.mark.parametrize("gamma", [0, 0.1, 0.2, 0.375])
def test_the_list_meets_its_ratio_on_every_clause(gamma):
    """So it does on every formula, on average, and its best member does no worse."""
    result = po.leakage.max_e3sat([], n_variables=30, gamma=gamma)
    listed = whole_list(30, gamma)
    assert satisfied(listed, every_clause(30)).mean(axis=0).min() >= result.ratio >= 7 / 8 - gamma
    assert len(listed) == 2**result.bits


@pytest.mark.parametrize("gamma", [0, 0.2])
def test_the_result_is_the_best_in_the_list(gamma):
    generator, listed = np.random.default_rng(0), whole_list(21, gamma)
    for clauses in generator.choice(every_clause(21), (30, 60)):
        found = po.leakage.max_e3sat(clauses, n_variables=21, gamma=gamma).assignment
        assert (listed == found).all(axis=1).any()
        assert satisfied(found, clauses).sum() == satisfied(listed, clauses).sum(axis=1).max()


def test_bits_grow_as_log_log_n():
    def bits(count, **asked):
        return po.leakage.max_e3sat([[1, 2, 3]], n_variables=count, **asked).bits

    assert (bits(2**9), bits(2**18)) == (10, 19)
    assert bits(2**18, gamma=0.1) <= bits(2**9, gamma=0.1) + 2 <= 11
    assert bits(2**18, bits=7) == 7


def test_dimacs_as_people_write_it(tmp_path):
    text = "c A title\r\nP CNF 4  2\r\n 1 -2\r\nc between\r\n3 0\t-1 2 -4 0\r\n\r\n%\r\n0\r\n"
    (path := tmp_path / "f.cnf").write_bytes(text.encode("utf-8-sig"))
    expected = po.leakage.max_e3sat([[1, -2, 3], [-1, 2, -4]], n_variables=4)
    assert po.leakage.max_e3sat(path).to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("text", "asked", "message"),
    [
        ("1 2 3 0", {}, "no line 'p cnf"),
        ("p cnf 3 2\n1 2 3 0\n1 2 0", {}, "^A clause of .* exactly three"),
        ("p cnf 3 1\n1 2 -1 0", {}, "^A clause repeats"),
        ("p cnf 3 1\n1 2 4 0", {}, "outside 1 to 3"),
        ("p cnf 3 2\n1 2 3 0", {}, "cut short"),
        ("p cnf 3 1\n1,2,3,0", {}, "whole numbers"),
        ("p cnf 99999999999 0", {}, "from 1 to 16777216"),
        ("p cnf 3 0", {"bits": 0}, "RP = NP"),
        ("p cnf 999 0", {"bits": 4, "gamma": 0}, "needs 11 bits"),
        ("p cnf 3 0", {"gamma": -0.1}, "from 0 to 0.375"),
    ],
)
def test_refusals(tmp_path, text, asked, message):
    (path := tmp_path / "f.cnf").write_text(text)
    with pytest.raises(po.InputError, match=message):
        po.leakage.max_e3sat(path, **asked)
