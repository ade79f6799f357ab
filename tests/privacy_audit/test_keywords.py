"""One person moves the counts of words by at most 1 in L2, and shows in nothing else."""

import numpy as np
import pytest
from messages import TOPICS, fitted, messages, with_person
from replay import audit, check_sensitivity, replay

import privopt as po
from privopt.privacy.meter import UNIT
from privopt.query.words import mechanism

TABLE = messages(900)
BUDGET = {"epsilon": 3, "delta": 1e-6}
PEOPLE = {
    "one word": [(0, "card")],
    "repeats": [(0, "card card CARD")] * 50,
    "every group": [(topic, "the lost card is late, secret") for topic in (0, 1, 2, 0)],
    "endless": [(1, "pin " + " ".join(f"w{at}" for at in range(5000)))],
}


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("by", ["labels", "column", "vectors"])
def test_each_person_reaches_the_sensitivity_and_no_more(by):
    groups = {"topic": list(TOPICS)} if by == "labels" else fitted(TABLE)

    def release(table):
        vectors = np.array(table["embedding"]) if by == "vectors" else None
        return po.query.keywords(
            table, "message", by=groups, vectors=vectors, person="user", **BUDGET
        )

    odd = with_person(TABLE, [(0, None), (1, "\ud800"), (2, b"\xff"), (0, 7.5)])
    first = {name: cells[::-1] for name, cells in with_person(TABLE, [(0, "pin aaa")]).items()}
    original = audit(release, TABLE, odd, first)
    assert original.observed["errors"] is None
    for rows in PEOPLE.values():
        run = replay(release, with_person(TABLE, rows), original)
        check_sensitivity(original, run)
        moved = (run.tape.statistics[-1] - original.tape.statistics[-1]) / UNIT
        assert np.linalg.norm(moved) == pytest.approx(1, abs=1e-5)


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("person", PEOPLE)
def test_selection_is_given_amounts_within_its_bounds(person, monkeypatch):
    """A replay cannot see what a primitive is given."""
    given, select = [], mechanism.select_partitions

    def noting(meter, what, texts, amounts, **options):
        given.append((dict(zip(texts, amounts.tolist(), strict=True)), options))
        return select(meter, what, texts, amounts, **options)

    monkeypatch.setattr(mechanism, "select_partitions", noting)
    for table in TABLE, with_person(TABLE, PEOPLE[person]):
        po.query.keywords(table, "message", by={"topic": list(TOPICS)}, person="user", **BUDGET)
    (before, options), (after, _) = given
    moved = [amount - before.get(word, 0) for word, amount in after.items()]
    assert min(moved) >= 0
    assert 0 < sum(each**2 for each in moved) <= UNIT**2
    assert sum(moved) <= options["spread"] * UNIT
    assert not options["whole"]
