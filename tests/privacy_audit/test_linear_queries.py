"""Linear, online and distance queries in the replay audit.

Some of these are accounted for cell by cell, so a neighbour's loss is added up from how far each
exact statistic really moved, against the noise that it got.
"""

import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from replay import Tape, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import UNIT
from privopt.privacy.noise.source import active_source
from privopt.privacy.primitives.sparse_vector import SparseVector
from privopt.privacy.statement import Step

q = po.query
pytestmark = pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 2}], ids=["zcdp", "pure"])
COUNTS = np.array([900, 0, 3, 0, 40, 700] * 12)
QUERIES = np.vstack([np.ones(72), np.tri(72)[5::9], np.random.default_rng(0).random((4, 72))])
SCHEMA = po.Schema({"a": 36, "b": ["x", "y"]})
PRODUCT = q.product(q.ranges(36), [[1, 1], [1, 0]])


def session(data, **options):
    answers = q.session(data, **options)
    return [*(answers.ask(query, rmse=9) for query in QUERIES), answers.ask(QUERIES[0], rmse=3)]


def thresholds(data, **options):
    tests = q.sparse_vector(data, positives=4, **options)
    return [tests.exceeds(query, 8000) for query in QUERIES[::-1] if tests.positives_left]


def guesses(data, **options):
    guesser = q.multiplicative_weights(data, updates=4, tolerance=0, **options)
    return [guesser.ask(query) for query in QUERIES if guesser.updates_left], guesser.histogram


def planned(workload):
    def release(data, schema=None, person=None, **budget):
        return q.plan(workload, **budget).release(data, schema=schema, person=person)

    return release


MECHANISMS = {
    "prefixes": planned(q.prefixes(72)),
    "cells": planned(np.eye(72)),
    "product": planned(PRODUCT),
    "mwem": lambda data, **options: q.mwem(PRODUCT, data, rounds=4, **options),
    "session": session,
    "sparse vector": thresholds,
    "multiplicative weights": guesses,
}


@pytest.fixture(autouse=True)
def tests_on_tape(monkeypatch):
    """Record the sparse vector's answers, and hold its margins to their sensitivity."""
    first_above = SparseVector.first_above

    def taped(tests, margins):
        tape = active_source.get()
        step = Step("margin", "laplace", UNIT, 2**62, 0.0)
        found = tape._note(step, margins, lambda: np.array([first_above(tests, margins)]))[0]
        tests.positives_left -= tape.earlier is not None and found is not None
        return found

    monkeypatch.setattr(SparseVector, "first_above", taped)
    monkeypatch.setattr(Tape, "public_seed", lambda tape: len(tape.calls))


def loss(mechanism, data, neighbours, budget):
    """The most that a neighbour loses, as a part of the budget."""
    allowed, original, losses = parse_budget(**budget), record(mechanism, data), []
    assert original.observed["errors"] is None
    assert not original.observed["warnings"]
    for neighbour in neighbours:
        other, lost = replay(mechanism, neighbour, original), 0
        check_sensitivity(original, other)
        tapes = original.tape.calls, original.tape.statistics, other.tape.statistics
        for (step, _), before, after in zip(*tapes, strict=True):
            changes = [
                Fraction(int(change), step.scale) for change in (after - before).flat if change
            ]
            if step.mechanism == "laplace" and step.what != "margin":
                lost += sum(map(abs, changes))
            elif step.mechanism == "gaussian":
                lost += sum(change**2 for change in changes) / 2
            elif step.what != "margin":
                lost += cost_of(step, pure=allowed.pure)
        losses.append(lost)
    return max(losses) / allowed.amount


@pytest.mark.parametrize("name", MECHANISMS)
def test_one_more_count(name, budget):
    neighbours = [COUNTS + cell for cell in np.eye(72, dtype=int)[[0, 1, 35, 71]]]
    lost = loss(lambda data: MECHANISMS[name](data, **budget), COUNTS, neighbours, budget)
    assert {"session": 0.1, "mwem": 0.6, "multiplicative weights": 0.8}.get(name, 0.99) < lost <= 1


@pytest.mark.parametrize("name", MECHANISMS)
def test_one_more_person_with_many_rows(name, budget):
    def table(extra):
        cells = np.r_[extra, np.arange(72).repeat(COUNTS // 20)].astype(int)
        people = np.r_[np.full(len(extra), -7), np.arange(len(cells) - len(extra)) // 3]
        return pa.table({"who": people, "a": cells // 2, "b": np.array(["x", "y"])[cells % 2]})

    def mechanism(data):
        return MECHANISMS[name](data, schema=SCHEMA, person="who", **budget)

    neighbours = [table([0] * 4), table([0, 5, 71, 999, 30, 31, 8])]
    assert 0.1 < loss(mechanism, table([]), neighbours, budget) <= 1


def test_a_session_asked_until_it_refuses(budget):
    def exhaust(data):
        answers, given = q.session(data, **budget), []
        for rmse in 30 * 0.9 ** np.arange(40):
            try:
                given.append(answers.ask(np.roll([1, 0.5, -1], len(given)), rmse=rmse))
            except po.BudgetExceededError as error:
                given.append(str(error))
        return given

    assert 0.9 < loss(exhaust, np.zeros(3), np.eye(3), budget) <= 1


def test_one_more_event(budget):
    def count(data):
        counter = q.counter(len(data), **budget)
        return [counter.add(events) for events in data]

    for step in 0, 30, 63:
        assert 0.99 < loss(count, COUNTS[:64], [COUNTS[:64] + np.eye(64)[step]], budget) <= 1


def test_a_stream_with_running_counts(budget, monkeypatch):
    monkeypatch.setattr("privopt.cluster.streams.counts.EPOCH", 2)

    def stream(extra):
        with tempfile.TemporaryDirectory() as folder:
            made = po.Stream.create(
                Path(folder, "s"), domain=po.Box([0], [1]), count_share=0.5, **budget
            )
            for period in range(3):
                people = np.r_[np.arange(50) + 40 * period, [-7, -7] * (period in extra)]
                made.add(np.full((len(people), 1), 0.3), period=period, person=people)
            return made.running_counts(), made.status()

    assert 0.9 < loss(stream, [], [[0, 1, 2], [1, 2]], budget) <= 1


@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_distances(metric, budget):
    def mechanism(data):
        return q.distances(data, domain=po.Box(0, [1, 2, 4]), metric=metric, **budget)

    rows = np.random.default_rng(0).random((4, 3))
    odd = [1e300, -1e300, 0], [0, 0, 0], [np.nan, 1, 1], [0.3, 1.1, 0.7]
    assert 0.9 < loss(mechanism, rows, [np.vstack([row, rows]) for row in odd], budget) <= 1
