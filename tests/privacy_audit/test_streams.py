"""A whole stream in the replay audit: a person pays only for the steps whose input they change."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from replay import Tape, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.privacy.accounting.budget import parse_budget

PLANE, SPACE = po.Box([0, 0], [1, 1]), po.Ball(np.zeros(5), 2)
# The first period is built alone, the second is guided, and the third has left its guide behind.
PLACES, PEOPLE = (0.2, 0.2, 0.7, 0.7), 400


@pytest.fixture(autouse=True)
def public_seeds_apart_from_noise(monkeypatch):
    """A replay draws no noise, which would otherwise shift the seeds of later periods."""
    monkeypatch.setattr(Tape, "public_seed", lambda tape: len(tape.calls))


def mechanism_for(domain, **options):
    new = not options.get("per_period")

    def mechanism(periods):
        released = []
        with tempfile.TemporaryDirectory() as folder:
            stream = po.Stream.create(Path(folder, "stream"), domain=domain, **options)
            for period, (rows, people) in enumerate(periods):
                try:
                    released.append(stream.add(rows, period=period, person=people))
                except po.UnusableDataError as error:
                    released.append(str(error))
            return [*released, stream.coreset(), stream.coreset(last=1, newcomers=new)]

    return mechanism


def population(domain):
    """A quarter of each period's people were in the one before."""
    rng = np.random.default_rng(0)
    return [
        (rng.normal(place, 0.02, (PEOPLE, domain.dimension)), np.arange(PEOPLE) + 300 * at)
        for at, place in enumerate(PLACES)
    ]


def with_regular(periods, since=0):
    """One more person, with three rows in every period: ordinary, far away and bad."""

    def joined(rows, people):
        own = rows[0] * np.array([[1], [1e300], [np.nan]])
        return np.vstack([own, rows]), np.r_[-7, -7, -7, people]

    return periods[:since] + [joined(*period) for period in periods[since:]]


def with_latecomer(periods, usable):
    """One more person in every period, who has a usable row only in those listed."""
    return [
        (
            np.vstack([rows[0] * [[1 if at in usable else np.nan], [np.nan]], rows]),
            np.r_[-7, -7, who],
        )
        for at, (rows, who) in enumerate(periods)
    ]


def loss(mechanism, periods, neighbours, budget):
    """The most that any neighbour costs, as a part of the budget."""
    allowed, original, losses = parse_budget(**budget), record(mechanism, periods), []
    assert original.observed["errors"] is None
    for neighbour in neighbours:
        other = replay(mechanism, neighbour, original)
        check_sensitivity(original, other)
        steps = zip(
            original.tape.calls, original.tape.statistics, other.tape.statistics, strict=True
        )
        changed = [step for (step, _), before, after in steps if (before != after).any()]
        losses.append(sum(cost_of(step, pure=allowed.pure) for step in changed))
    return max(losses) / allowed.amount


@pytest.mark.parametrize(
    ("domain", "budget", "cap"),
    [
        (PLANE, {"epsilon": 1, "delta": 1e-6}, 1),
        (PLANE, {"epsilon": 2}, 2),
        (SPACE, {"rho": 0.1}, 2),
        (SPACE, {"epsilon": 2}, 1),
    ],
)
def test_a_person_in_every_period_loses_one_budget(domain, budget, cap):
    mechanism, periods = mechanism_for(domain, periods_per_person=cap, **budget), population(domain)
    neighbours = [with_regular(periods, since) for since in range(3 if domain is PLANE else 1)]
    assert 0.9 < loss(mechanism, periods, neighbours, budget) <= 1


@pytest.mark.parametrize(
    ("domain", "budget", "options", "usable"),
    [
        (PLANE, {"epsilon": 2}, {}, [{3}, {1, 2, 3}, {2}]),
        (PLANE, {"rho": 0.1}, {"periods_per_person": 2}, [{3, 4}, {2, 3, 4}, {1, 4}]),
        (SPACE, {"epsilon": 2}, {}, [{3, 4}]),
    ],
)
def test_unusable_periods_before_usable_ones_are_paid_for(domain, budget, options, usable):
    mechanism, periods = mechanism_for(domain, **options, **budget), population(domain)
    periods.append((periods[-1][0], np.arange(PEOPLE) + 10**6))
    neighbours = [with_latecomer(periods, chosen) for chosen in usable]
    assert 0.99 < loss(mechanism, periods, neighbours, budget) <= 1


def test_unusable_periods_and_stops_are_paid_for_together():
    budget, (first, *rest) = {"epsilon": 10}, population(PLANE)
    broken = np.full((PEOPLE, 2), np.nan), np.arange(PEOPLE) + 10**6
    mechanism, periods = mechanism_for(PLANE, **budget), [broken, first, broken, *rest]
    assert record(mechanism, periods).result[-3].stops == 2
    neighbours = [with_latecomer(periods, usable) for usable in ({4, 5}, {3}, set())]
    assert 0.97 < loss(mechanism, periods, neighbours, budget) <= 1


def test_the_audit_sees_the_cost_of_protecting_periods_alone():
    budget, periods = {"epsilon": 1}, population(PLANE)
    mechanism = mechanism_for(PLANE, per_period=True, **budget)
    assert 3.9 < loss(mechanism, periods, [with_regular(periods)], budget) <= len(PLACES)


def test_a_period_that_its_probe_stops_is_paid_for():
    budget, good = {"epsilon": 10}, population(PLANE)[0]
    periods = [(np.full((PEOPLE, 2), np.nan), good[1])] * 2 + [good]
    mechanism = mechanism_for(PLANE, **budget)
    *stopped, status, whole, _ = record(mechanism, periods).result
    assert all("may be tried again" in message for message in stopped)
    assert (status.periods, status.stops) == (1, 2)
    assert whole.weights.sum() == pytest.approx(PEOPLE, abs=20)
    assert 0.98 < loss(mechanism, periods, [with_regular(periods)], budget) <= 1
