"""The last measurement of the tree's leaves, for the people who move it most."""

import numpy as np
import pyarrow as pa
import pytest
from replay import check_sensitivity, record, replay

import privopt as po
from privopt.privacy.meter import UNIT

PEOPLE = 600


@pytest.fixture(params=[{"epsilon": 2, "delta": 1e-6}, {"epsilon": 2}], ids=["zcdp", "pure"])
def budget(request):
    return request.param


@pytest.fixture(params=[1, 2, 3])
def rows(request):
    return np.random.default_rng(0).normal(0.2, 0.2, (PEOPLE, request.param)).clip(-1, 1)


@pytest.fixture
def joining(rows, budget):
    """The leaves, and a function that gives how far one more person moves the offsets, in L1."""
    columns, domain = list("xyz"[: rows.shape[1]]), po.Box([-1] * rows.shape[1], 1)

    def release(added):
        cells = dict(zip(columns, np.vstack([added, rows]).T, strict=True))
        table = pa.table({"who": np.r_[np.full(len(added), PEOPLE), np.arange(PEOPLE)], **cells})
        return po.coreset(table, person="who", columns=columns, domain=domain, **budget)

    original = record(release, rows[:0])
    assert original.observed["errors"] is None
    # The counts of the leaves come last, and their offsets just before.
    assert original.tape.statistics[-2].size == len(original.result.summary.counts) << (
        rows.shape[1] - 1
    )

    def moved(added):
        other = replay(release, added, original)
        check_sensitivity(original, other)
        return np.abs(other.tape.statistics[-2] - original.tape.statistics[-2]).sum() / UNIT

    return original.result.summary, moved


def test_a_person_at_a_corner_reaches_the_bound_and_no_more(joining):
    leaves, moved = joining
    leaf = leaves.people.argmax()
    lower, upper = leaves.lower[leaf], leaves.upper[leaf]
    for corner in (
        lower,
        np.r_[upper[:1], lower[1:]],
        np.nextafter(upper, -1),
        np.ones_like(lower),
    ):
        assert moved(corner[None]) == pytest.approx(1, abs=1e-4)


def test_a_person_with_many_rows_stays_within_the_bound(joining):
    leaves, moved = joining
    assert 0.9 < moved(leaves.lower) <= 1
    assert 0.9 < moved(leaves.lower[-1:].repeat(97, axis=0)) <= 1
    assert 0 < moved(np.random.default_rng(1).uniform(-2, 2, (301, leaves.lower.shape[1]))) <= 1
