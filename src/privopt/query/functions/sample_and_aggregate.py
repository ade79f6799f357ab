"""Private evaluation of any function of a table, by sample and aggregate.

Neighbours: one person added or removed. The proof is in privacy/primitives/block_median.py. It
needs each block to show nothing of anybody else, so the function gets a fresh array of the block's
own rows in their own order, and never a frame, whose index and types depend on other rows.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from privopt.data.domains import MAX_EXTENT, Box, public_numbers
from privopt.data.formats.header import column_names
from privopt.data.inputs import Person, Unstated
from privopt.data.sources.opening import read_rows
from privopt.errors import InputError, UnusableDataError, check_count
from privopt.measure.statements import BAD_ROW_RULE, PERSON_RULES, describe
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.primitives.block_median import block_median
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath
from privopt.query.functions.untrusted import STATELESS, Function, attempt, check_function, silenced

# The answer is one of at most this many values. Half are evenly spaced. The rest close in on 0 from
# both sides through this many halvings, so that loose bounds leave an answer its first digits.
GRID = 2**16 + 1
HALVINGS = 32
MAX_BLOCKS = 10**6
FEWEST_BLOCKS = 15
# By default there are enough blocks that an answer outside all their results has this chance.
STRAY_CHANCE = 1e-3
ROUNDED = "Each block's result is clipped to the bounds, and rounded to a grid between them."
AT_BOUND = "The answer is one of the bounds, so the blocks' results may lie beyond it."


@dataclass(frozen=True, repr=False, eq=False)
class BlockMedian(Release):
    """With 95% confidence, `value` is within `rank_error` places of the blocks' median result."""

    value: float
    blocks: int
    rank_error: int

    KIND = "query-block-median"

    def __repr__(self) -> str:
        summary = (
            f"BlockMedian({self.value:.6g}, within {self.rank_error:,} places of the median of "
            f"{self.blocks:,} blocks)"
        )
        return "\n".join([summary, *self.statement.findings])


def aggregate(
    function: Function,
    data: Any,
    *,
    bounds: tuple[float, float],
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    blocks: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> BlockMedian:
    """Release a typical value of function(rows) over random blocks of people.

    It suits a statistic that a sample estimates, such as a mean or a slope, and not a total.

    function: takes an (n, d) array of a block's rows, or (n,) if `data` is flat, and returns a
        number. It must keep nothing between calls: this is no sandbox.
    data, columns, person: as for `coreset`. A frame or file must name its numeric columns.
    bounds: a public range for the answer.
    blocks: how many blocks. Each needs enough people for the function. The default is 72 / ε.
    """
    check_function(function)
    ends = public_numbers("bounds", bounds)
    if ends.shape != (2,) or ends[1] - ends[0] < 1 / MAX_EXTENT:
        raise InputError("bounds must be (low, high), a public range with low below high.")
    grid = _grid(*ends)
    names = column_names(columns)
    row_shape = (len(names),) if names else _row_shape(data)
    domain = Box(np.full(math.prod(row_shape), -MAX_EXTENT), MAX_EXTENT)
    with open_meter(
        "a function of blocks", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        meter.spend_as_epsilon()
        count = _count_blocks(blocks, float(meter.budget.amount))
        raw = read_rows(data, domain, names, person)
        people = np.arange(len(raw.values)) if raw.people is None else raw.people
        usable = np.isfinite(raw.values).all(axis=1) & (people >= 0)
        rows, people = raw.values[usable].astype(np.float64, copy=False), people[usable]
        rows = rows.reshape(len(rows), *row_shape)

        def vote(draws: Ints) -> Ints:
            results = _results(function, rows, draws[people], count)
            places = np.searchsorted((grid[1:] + grid[:-1]) / 2, results)
            return np.where(np.isnan(results), len(grid), places).astype(np.int64)

        chosen = block_median(meter, vote, int(people.max(initial=-1)) + 1, count, len(grid))
        if chosen == len(grid):
            raise UnusableDataError(
                "By a noisy vote, many blocks had no usable rows or made the function fail. The "
                "budget is spent. Try the function on made-up rows, and check the columns and "
                f"that there are enough people for {count:,} blocks."
            )
        described = describe(meter, domain, person)
        statement = replace(
            described,
            public=(f"The function, and its bounds {ends.tolist()}.", *described.public[1:]),
            rules=(*PERSON_RULES[1:] * (raw.people is not None), BAD_ROW_RULE, ROUNDED, STATELESS),
            findings=(AT_BOUND,) if chosen in (0, len(grid) - 1) else (),
        )
        error = math.ceil(_rank_error(float(meter.budget.amount), 0.05))
        return BlockMedian(float(grid[chosen]), count, error, statement=statement)


def _grid(low: float, high: float) -> Floats:
    """The rising values that an answer may take. They follow from the public bounds alone."""
    sizes = max(-low, high) * np.exp2(np.linspace(-HALVINGS, 0, GRID // 4))
    values = np.concatenate([np.linspace(low, high, GRID // 2 + 1), sizes, -sizes])
    return np.unique(values.clip(low, high))


def _row_shape(data: Any) -> tuple[int, ...]:
    """The shape of one row of an array or a series."""
    dtype, shape = getattr(data, "dtype", None), getattr(data, "shape", ())
    if dtype is None or getattr(dtype, "names", None) or len(shape) not in (1, 2) or 0 in shape[1:]:
        raise InputError(
            "Name the columns of a frame or file, or give a series or a 1-D or 2-D NumPy array."
        )
    return tuple(shape[1:])


def _rank_error(epsilon: float, chance: float) -> float:
    """How far below the best score the exponential mechanism's choice may be."""
    return 2 * math.log((GRID + 1) / chance) / epsilon


def _count_blocks(blocks: int | None, epsilon: float) -> int:
    if blocks is None:
        ample = math.ceil(2 * _rank_error(epsilon, STRAY_CHANCE))
        blocks = min(max(ample, FEWEST_BLOCKS), MAX_BLOCKS)
    count, fewest = check_count("blocks", blocks, MAX_BLOCKS), 2 * _rank_error(epsilon, 0.05)
    if count < fewest:
        raise InputError(
            f"With so few blocks the answer could be anywhere. Use at least {math.ceil(fewest):,}, "
            "or a larger budget."
        )
    return count


def _results(function: Function, rows: Floats, owners: Ints, blocks: int) -> Floats:
    """The function's value on each block, or NaN where it fails or has no rows."""
    order = np.argsort(owners, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(owners, minlength=blocks))[:-1])
    with silenced():
        return np.array(
            [attempt(function, rows[own]) if len(own) else None for own in members], float
        )
