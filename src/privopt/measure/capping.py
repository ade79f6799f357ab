"""Sums by cell, with a cap on each person's total.

A person whose amounts add up to at most `most` counts in full. Anybody else's amounts are all
scaled by one factor, so that they add up to `most`.

Neighbours differ by one person with all their rows. In units of `most`, a row's share is its amount
over the larger of 1 and its person's total, so it depends on that person's rows alone. Totals and
sums are exact to 2⁻⁷² a row, so their order does not matter, and with up to 2³⁸ rows a person's
shares add up to less than 1 + 2⁻³³. Each sum is rounded down to a multiple of 1 / UNIT only at the
end. So a person moves one sum by at most UNIT + 1, and n sums by at most UNIT + n in all.
"""

from dataclasses import dataclass

import numpy as np

from privopt.data.schema import Range
from privopt.data.sources.blocks import People
from privopt.data.sources.source import Chunk
from privopt.measure.probe import STANDS_OUT
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter

# A number is held as its whole part and three digits in base UNIT, each of which is summed alone.
DIGITS = 4
# Floats hold fixed-point sums exactly up to here, so larger ones are cut down to it.
MAX_SUM = 2**53 // UNIT
# How far a sum may be from the exact capped one, in units of `most`: 2⁻²⁴ from the last rounding,
# 2⁻³⁴ from the rows' last digits, and 2⁻⁵⁰ of MAX_SUM from floating point.
ERROR = 2.0**-20
# A total such as 0.1 + 0.2 is not over a cap of 0.3.
JUST_OVER = 1 + 2.0**-40
# The part of a budget that counts the people who are over the cap.
FINDING_SHARE = 0.02
SCALING_RULE = (
    "A person adds at most {:g} in all. If their total is more, their rows are scaled down to it."
)


def amount_range(most: float) -> Range:
    """For a column of amounts. It reaches far past the cap, so that a person's proportions stay."""
    return Range(0, most * UNIT)


@dataclass(frozen=True)
class CappedSums:
    """For the sources of `open_grouped`. It seals the sums, and the number of people over the cap.

    It is no `Statistic`, since a session splits people over chunks and its bound would not hold.

    A row has a code for each of `sizes`, and then its amount within `amount_range`, or none for 1.
    cells: the sorted places, in an array of shape `sizes`, that are summed. A row that is in none
        of them takes none of the cap.
    """

    cells: Ints
    sizes: tuple[int, ...]
    most: float

    @property
    def shape(self) -> tuple[int, int]:
        """The digits of each sum, and then of the number of people who are over the cap."""
        return DIGITS, len(self.cells) + 1

    def add(self, chunk: People | Chunk, totals: Ints) -> None:
        codes, rest = np.split(chunk.columns, [len(self.sizes)])
        places = np.ravel_multi_index(tuple(codes.astype(np.int64)), self.sizes, mode="clip")
        cells = np.searchsorted(self.cells[:-1], places)
        kept, amounts = self.cells[cells] == places, rest[0] if len(rest) else np.ones(len(places))
        shares, over = capped_shares(chunk, np.where(kept, amounts, 0) / self.most)
        _add_digits(totals, cells, shares)
        totals[0, -1] += over

    def seal(self, totals: Ints) -> tuple[Exact, Exact]:
        """In the sums, UNIT stands for `most`. A person is over the cap once, or not at all."""
        whole, first, second, third = totals[:, :-1]
        fixed = np.minimum(whole * UNIT + first + (second + third // UNIT) // UNIT, MAX_SUM * UNIT)
        sums = Exact.proved(fixed, l1=sensitivity(len(fixed)), linf=sensitivity(1))
        return sums, Exact.proved(totals[0, -1:] * UNIT, l1=UNIT)

    def findings(self, over: Exact, meter: Meter, share: float = FINDING_SHARE) -> tuple[str, ...]:
        return cap_findings(over, self.most, meter, share)


def capped_shares(chunk: People | Chunk, amounts: Floats) -> tuple[Floats, int]:
    """Each row's share, from its amount in units of `most`, and the people who are over the cap."""
    if isinstance(chunk, People):
        digits = np.zeros((DIGITS, chunk.people.max(initial=-1) + 1), np.int64)
        _add_digits(digits, chunk.people, amounts)
        each = sum(digits[at] / float(UNIT**at) for at in reversed(range(DIGITS)))
        shares = amounts / np.maximum(each, 1)[chunk.people]
    else:
        each = np.where(chunk.weights > 0, amounts, 0)
        shares = np.minimum(each, 1)
    return shares, int(np.count_nonzero(each > JUST_OVER))


def cap_findings(
    over: Exact, most: float, meter: Meter, share: float = FINDING_SHARE
) -> tuple[str, ...]:
    noisy = meter.noisy("the people over the cap", over, share=share)
    people = float(noisy.values[0])
    if people < max(STANDS_OUT[meter.norm] * noisy.deviation, 0.5):
        return ()
    who = "1 person has" if round(people) == 1 else f"{people:,.0f} people have"
    return (
        f"About {who} a total above most={most:g}, and only that much of it was counted. "
        "Raise most to count more.",
    )


def sensitivity(cells: int) -> int:
    """The most that one person moves this many of the sums, in L1."""
    return UNIT + cells


def cap_rule(most: float) -> str:
    return f"{SCALING_RULE.format(most)} A sum stops at {MAX_SUM:,} times that."


def _add_digits(totals: Ints, places: Ints, values: Floats) -> None:
    for row in totals:
        rest, digit = np.modf(values)
        np.add.at(row, places, digit.astype(np.int64))
        if not rest.any():
            break
        values = rest * UNIT
