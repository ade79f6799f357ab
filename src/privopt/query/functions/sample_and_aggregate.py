"""Private evaluation of any function of a table, by sample and aggregate."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import MAX_EXTENT, Box, public_numbers
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import InputError, UnusableDataError, check_count
from privopt.measure.statements import (
    BAD_ROW_RULE,
    LAYOUT,
    identifier_rules,
    protects,
)
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath
from privopt.query.functions import mechanism

# The answer is one of at most this many values. Half are evenly spaced. The rest close in on 0 from
# both sides through this many halvings, so that loose bounds leave an answer its first digits.
GRID = 2**16 + 1
HALVINGS = 32
MAX_BLOCKS = 10**6
FEWEST_BLOCKS = 15
# By default there are enough blocks that an answer outside all their results has this chance.
OUTLIER_CHANCE = 1e-3
ROUNDED = "Each block's result is clipped to the bounds, and rounded to a grid between them."
AT_BOUND = "The answer is one of the bounds, so the blocks' results may lie beyond it."


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class BlockMedian(Release):
    """A private median of a function's results on blocks of people. Made by `aggregate`.

    Attributes
    ----------
    value : float
        The released answer.
    blocks : int
        The number of blocks.
    rank_error : int
        With 95% confidence, `value` is within this many places of the median, when the blocks'
        rounded results are put in order.
    {statement}

    Examples
    --------
    >>> answer = po.query.aggregate(np.mean, np.arange(5000.0), bounds=(0, 5000), epsilon=1)
    >>> answer.blocks, answer.rank_error
    (72, 29)
    """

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


@documented()
def aggregate(
    function: mechanism.Function,
    data: Any,
    *,
    bounds: ArrayLike,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    blocks: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> BlockMedian:
    """Release a typical value of any function of rows, by sample and aggregate.

    Each person goes, with all their rows, to a secret random block. The function runs on each
    block, and a private median of its results is released. That suits a statistic which a sample
    estimates, such as a mean or a slope, but not a total or a maximum. This is not a sandbox: read
    the :doc:`guide </guides/functions>` before you run somebody else's code.

    Parameters
    ----------
    function : callable
        Takes a block's rows as floats of shape (n, d), or (n,) if `data` is flat, and returns a
        number. It must keep nothing between calls.
    data : path, File, data frame, series or array
        The private rows, which are read into memory. A row with an unusable value is dropped.
    bounds : (float, float)
        A public range for the answer, which may be loose. Each block's result is clipped to it.
        The statement says so if the answer is one of the bounds.
    columns : list of str, optional
        The numeric columns to give the function, in order. A frame or file must name them.
    {people}
    blocks : int, optional
        The number of blocks, from 57/ε to a million. The default is 72/ε, and at least 15. Fewer
        blocks give the function more people in each.
    {budget}

    Returns
    -------
    BlockMedian
        The released value.

    Raises
    ------
    UnusableDataError
        If more than about a third of the blocks are empty or make the function fail. That is
        decided with noise and the budget is spent, so try the function on made-up rows first.

    Examples
    --------
    >>> heights = np.random.default_rng(0).normal(170, 10, 20_000)
    >>> round(po.query.aggregate(np.std, heights, bounds=(0, 1000), epsilon=1).value)
    10
    """
    owners = Owners(person, identifiers, unidentified)
    mechanism.check_function(function)
    ends = public_numbers("bounds", bounds)
    if ends.shape != (2,) or ends[1] - ends[0] < 1 / MAX_EXTENT:
        raise InputError("bounds must be (low, high), a public range with low below high.")
    grid = _grid(*ends)
    names = column_names(columns)
    shape = (len(names),) if names else mechanism.row_shape(data)
    domain = Box(np.full(math.prod(shape), -MAX_EXTENT), MAX_EXTENT)
    with open_meter("a function of blocks", epsilon, delta, rho, ledger, share) as meter:
        meter.spend_as_epsilon()
        count = _count_blocks(blocks, float(meter.budget.amount))
        blocked = mechanism.Blocks(data, domain, names, owners, shape)
        chosen = blocked.median(function, count, grid, meter)
        if chosen == len(grid):
            raise UnusableDataError(
                "By a noisy vote, many blocks had no usable rows or made the function fail. The "
                "budget is spent. Try the function on made-up rows, and check the columns and "
                f"that there are enough people for {count:,} blocks."
            )
        statement = meter.statement(
            protects=protects(owners),
            public=(f"The function, and its bounds {ends.tolist()}.", LAYOUT),
            rules=(*identifier_rules(owners), BAD_ROW_RULE, ROUNDED, mechanism.STATELESS),
            findings=(AT_BOUND,) if chosen in (0, len(grid) - 1) else (),
        )
        error = math.ceil(_rank_error(float(meter.budget.amount), 0.05))
        return BlockMedian(float(grid[chosen]), count, error, statement=statement)


def _grid(low: float, high: float) -> Floats:
    """The rising values that an answer may take. They follow from the public bounds alone."""
    sizes = max(-low, high) * np.exp2(np.linspace(-HALVINGS, 0, GRID // 4))
    values = np.concatenate([np.linspace(low, high, GRID // 2 + 1), sizes, -sizes])
    return np.unique(values.clip(low, high))


def _rank_error(epsilon: float, chance: float) -> float:
    """How far below the best score the exponential mechanism's choice may be."""
    return 2 * math.log((GRID + 1) / chance) / epsilon


def _count_blocks(blocks: int | None, epsilon: float) -> int:
    if blocks is None:
        ample = math.ceil(2 * _rank_error(epsilon, OUTLIER_CHANCE))
        blocks = min(max(ample, FEWEST_BLOCKS), MAX_BLOCKS)
    count, fewest = check_count("blocks", blocks, MAX_BLOCKS), 2 * _rank_error(epsilon, 0.05)
    if count < fewest:
        raise InputError(
            f"With so few blocks the answer could be anywhere. Use at least {math.ceil(fewest):,}, "
            "or a larger budget."
        )
    return count
