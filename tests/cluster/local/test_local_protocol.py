"""Clients and a server that exchange only JSON."""

import contextvars
import copy
import json
import pickle

import numpy as np
import pytest

import privopt as po
from privopt.cluster.local.client import pick_rows

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def server(square):
    return po.local.Server(domain=square, epsilon=2, people=100)


@pytest.fixture
def client(square):
    return lambda **options: po.local.Client(
        np.array([[0.2, 0.2]]), **{"domain": square, "epsilon": 2, **options}
    )


def edited(message, **changes):
    return json.dumps(json.loads(message) | changes)


def test_a_survey_with_missing_people_and_restarts(square, blobs, blob_centers):
    rows = blobs[::5]
    server = po.local.Server(domain=square, epsilon=6, people=len(rows))
    asked = []
    while not server.finished:
        asked += server.invited.tolist()
        for person in server.invited[server.invited % 2 == 0]:
            client = po.local.Client(rows[[person]], domain=square, epsilon=6)
            assert server.receive(person, client.answer(server.question))
        server = pickle.loads(pickle.dumps(server))
        server.close_round()
    assert sorted(asked) == list(range(len(rows)))
    coreset = server.coreset()
    sites = coreset.solve(3, "means").sites
    assert sites[sites[:, 0].argsort()] == pytest.approx(blob_centers, abs=0.03)
    assert coreset.weights.sum() == pytest.approx(1200, rel=0.05)
    assert "600 reports were counted, of 1,200" in str(coreset.statement)


def test_a_client_answers_once(server, client):
    person = client()
    assert len({person.answer(server.question) for _ in range(20)}) == 1
    first = person.answer(server.question)
    assert person.answer(edited(server.question, depths=[1, 1])) == first
    with pytest.raises(po.BudgetExceededError, match="already answered"):
        person.answer(edited(server.question, id="another"))
    with pytest.raises(TypeError, match="copied"):
        copy.copy(person)


def test_a_client_keeps_to_its_own_epsilon(server, client):
    person = client(epsilon=1)
    with pytest.raises(po.BudgetExceededError, match="allows 1"):
        person.answer(server.question)
    assert person.answer(edited(server.question, epsilon=0.5))


def test_a_ledger_outlasts_the_client(server, client, tmp_path):
    po.Ledger.create(tmp_path / "me.ledger", epsilon=3)
    client(ledger=tmp_path / "me.ledger").answer(server.question)
    with pytest.raises(po.BudgetExceededError):
        client(ledger=tmp_path / "me.ledger").answer(server.question)


@pytest.mark.parametrize(
    ("dimension", "changes"),
    [(2, {"epsilon": value}) for value in (np.nan, np.inf, -1, "1", None)]
    + [(2, {"depths": value}) for value in ([], [1], [0, 0], [1.0, 1], [-1], 3, [15] * 2**15)]
    + [(2, {"version": 2}), (2, {"domain": {}}), (2, {"id": []}), (2, {"kind": "offsets"})]
    + [(4, {"radii": value}) for value in ([0], [np.nan], [1, 1], 1, [[1]], [10**400])]
    + [(4, {"centers": [[np.inf] * 4]}), (4, {"centers": [[0]]}), (4, {"signs": [2] * 4})],
)
def test_a_bad_question_is_refused_and_costs_nothing(dimension, changes):
    domain = po.Ball(np.zeros(dimension), 1)
    question = po.local.Server(domain=domain, epsilon=2, people=9).question
    person = po.local.Client(np.zeros((1, dimension)), domain=domain, epsilon=2)
    with pytest.raises(po.InputError):
        person.answer(edited(question, **changes))
    assert person.answer(question)


@pytest.mark.parametrize("rows", [[], [[np.nan, 0]], [["oak lane", ""]], [[50, 50]]])
def test_a_person_with_no_usable_row_reports_too(rows):
    region = po.Region(west=0, south=0, east=1, north=1)
    server = po.local.Server(domain=region, epsilon=2, people=100)
    report = po.local.Client(rows, domain=region, epsilon=2).answer(server.question)
    assert server.receive(server.invited[0], report)


@pytest.mark.parametrize("point", [[0.2, 0.7], ("0.2", "0.7"), np.array([0.2, 0.7])])
def test_one_point_is_one_row(server, square, point):
    def report(data):
        with po.testing.seeded_noise(1):
            return po.local.Client(data, domain=square, epsilon=2).answer(server.question)

    assert report(point) == report(np.array([[0.2, 0.7]])) != report([[np.nan, 0]])


@pytest.mark.parametrize("rows", [[0.2], [0.2, 0.7, 1], [[0.2, 0.7, 1]]])
def test_rows_of_the_wrong_length_are_an_error(square, rows):
    with pytest.raises(po.InputError, match="2 columns"):
        po.local.Client(rows, domain=square, epsilon=2)


def test_each_person_gets_one_usable_row_at_random():
    people = np.tile([0, 0, 0, 2, -1], 2000) + np.arange(2000).repeat(5) * np.tile(
        [3] * 4 + [0], 2000
    )
    picked = pick_rows(np.tile([True, False, True, False, True], 2000), people)
    assert np.array_equal(people[picked], np.unique(people)[1:])
    assert np.bincount(picked % 5) == pytest.approx([1000, 0, 1000, 2000], rel=0.1)


def test_the_server_refuses_bad_reports_and_carries_on(server, client):
    person, report = server.invited[0], client().answer(server.question)
    changes = [{"start": value} for value in (-1, 10**30, 0.5, True, None, "0")]
    changes += [{"step": 0}, {"group": 1}, {"id": "stale"}, {"version": 2}, {"format": 1}]
    junk = [None, 7, b"\xff", "", "[]", "{}", "[" * 1000, report + " " * 2000]
    junk += [edited(report, **change) for change in changes]
    assert not any(server.receive(person, text) for text in junk)
    strangers = [-1, 100, "0", None, min(set(range(100)) - set(server.invited))]
    assert not any(server.receive(stranger, report) for stranger in strangers)
    assert server.receive(person, report.encode())
    assert not server.receive(person, report)
    late = server.invited[1]
    while not server.finished:
        server.close_round()
        assert not server.receive(late, report)
    assert server.refused.total() == len(junk) + len(strangers) + 7
    assert "1 reports were counted" in str(server.coreset().statement)


def test_a_real_server_refuses_testing_noise(client, square):
    server = contextvars.Context().run(po.local.Server, domain=square, epsilon=2, people=100)
    assert not server.receive(server.invited[0], client().answer(server.question))
    assert "real noise" in next(iter(server.refused))


def test_calls_out_of_order(server):
    with pytest.raises(po.InputError, match="Close all"):
        server.coreset()
    while not server.finished:
        server.close_round()
    with pytest.raises(po.InputError, match="No report"):
        server.coreset()
    with pytest.raises(po.InputError, match="closed"):
        server.close_round()
