"""Sums with a cap on each person's total."""

import pickle
from fractions import Fraction

import numpy as np

from privopt.data.sources.blocks import People
from privopt.measure import capping
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed

CELLS, MOST = 7, 0.3
GENERATOR = np.random.default_rng(0)
OWNERS = GENERATOR.integers(40, size=400)
# The last code is in no cell.
CODES = GENERATOR.integers(-1, CELLS, 400) % (CELLS + 1)
ROWS = np.array([CODES, GENERATOR.lognormal(-5, 2, 400)])


def sums(*parts):
    capped = pickle.loads(pickle.dumps(capping.CappedSums(np.arange(CELLS), (CELLS + 1,), MOST)))
    totals = np.zeros(capped.shape, np.int64)
    for rows in parts:
        capped.add(People(ROWS[:, rows], OWNERS[rows], None), totals)
    return unsealed(capped.seal(totals)[0])


def test_sums_are_within_their_stated_error_of_exact_arithmetic():
    exact = [Fraction(0)] * CELLS
    for person in range(40):
        own = (person == OWNERS) & (CODES < CELLS)
        cells, amounts = CODES[own], ROWS[1, own]
        total = max(sum(map(Fraction, amounts)), Fraction(MOST))
        for cell, amount in zip(cells, amounts, strict=True):
            exact[cell] += Fraction(amount) / total
    assert np.abs(sums(np.arange(400)) / UNIT - np.array(exact, float)).max() <= capping.ERROR


def test_order_and_chunks_change_no_bit():
    order = GENERATOR.permutation(400)
    assert np.array_equal(
        sums(np.arange(400)), sums(*(order[OWNERS[order] % 3 == at] for at in range(3)))
    )


def test_one_person_moves_the_sums_no_further_than_stated():
    moves = [np.abs(sums(np.arange(400)) - sums(person != OWNERS)).sum() for person in range(40)]
    assert UNIT < max(moves) <= capping.sensitivity(CELLS)
