"""A stream's periods: their labels, the blocks that keep them, and its public progress."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from itertools import accumulate
from numbers import Integral
from typing import Annotated, Any

from msgspec import Meta

from privopt.data.inputs import Identifiers, Unidentified
from privopt.errors import InputError
from privopt.privacy.statement import Statement

# At least this many blocks of each length stand between a longer block and the present. So from any
# number of periods, the next window kept is longer by less than a third.
BLOCKS_PER_LENGTH = 3
LONGEST_LABEL = 64

Label = int | str | date
# Each stop shrinks the budget, and none is left after this many.
MOST_STOPS = 10_000


@dataclass(frozen=True)
class Block:
    """`length` periods from the one at position `start`, whose label is `first`."""

    start: int
    length: int
    first: str


def next_label(period: Label, latest: str | None) -> str:
    """Labels must increase, so that the latest alone shows whether a period was added before."""
    label = str(period).strip()
    if not (
        isinstance(period, Integral | str | date)
        and re.fullmatch(r"(?!-).*\d.*", label)
        and len(label) <= LONGEST_LABEL
    ):
        raise InputError(
            "period must be a whole number from 0, a date, or a short text with numbers in it "
            "such as '2027-W05'."
        )
    if latest is not None and _numbers(label) <= _numbers(latest):
        raise InputError(
            f"The stream has already reached period {latest}, so {label} was not added. Add each "
            "period once and in order, with the largest unit first, as in 2027-01-31."
        )
    return label


def _numbers(label: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", label)]


def pair_to_join(blocks: Sequence[Block], recent: int) -> int | None:
    """Where the oldest two blocks of a length that has too many stand, oldest block first."""
    lengths = [block.length for block in blocks]
    for length in sorted(set(lengths)):
        kept = max(recent, BLOCKS_PER_LENGTH) if length == 1 else BLOCKS_PER_LENGTH
        if lengths.count(length) >= kept + 2:
            return lengths.index(length)
    return None


def windows(blocks: Sequence[Block]) -> tuple[int, ...]:
    """The numbers of latest periods that whole blocks make up."""
    return tuple(accumulate(block.length for block in reversed(blocks)))


def window(blocks: Sequence[Block], last: int) -> list[Block]:
    """The blocks that hold just the last periods, or all of them if there are no more than that."""
    kept = windows(blocks)
    if last >= kept[-1]:
        return list(blocks)
    if last not in kept:
        raise InputError(
            f"Older periods are stored together, so the last {last:,} cannot be taken alone. Set "
            f"last to one of the windows kept: {listed(kept)}. A stream created with a larger "
            "recent keeps more."
        )
    return list(blocks[-1 - kept.index(last) :])


def listed(kept: Sequence[int]) -> str:
    """The windows, with the run from 1 shortened, as it may be a thousand long."""
    run = sum(length == place for place, length in enumerate(kept, 1))
    return ", ".join(map(str, [f"1 to {run}", *kept[run:]] if run > 2 else kept))


@dataclass(frozen=True, repr=False)
class Status:
    """`windows` are the values of `last` that are kept. `stops` counts the periods that their
    probe refused. The statement's steps are the latest period's.
    """

    periods: int
    latest: str | None
    windows: tuple[int, ...]
    stops: int
    statement: Statement

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "guarantee": self.statement.guarantee}

    def __repr__(self) -> str:
        lines = [f"Periods: {self.periods:,}" + (f", up to {self.latest}." if self.latest else ".")]
        if self.windows:
            lines.append(f"Windows kept: the last {listed(self.windows)}.")
        if self.stops:
            lines.append(f"Stopped by the probe: {self.stops}, each costing later periods 2%.")
        guarantee, protects = self.statement.guarantee, self.statement.protects
        return "\n".join([*lines, f"Guarantee: {guarantee}.", protects, *self.statement.findings])


@dataclass
class Progress:
    """The record that each `add` rewrites.

    people, missed: how many records of digests were written before version 4.
    digests: how many were written since, by their kind.
    identifiers: what `create`, or the first `add` that said so, settled for good.
    unidentified: what `create` was given.
    """

    latest: str | None
    stops: Annotated[int, Meta(ge=0, le=MOST_STOPS)]
    people: Annotated[int, Meta(ge=0)]
    statement: Statement
    missed: Annotated[int, Meta(ge=0)] = 0
    digests: dict[str, Annotated[int, Meta(ge=0)]] = field(default_factory=dict)
    identifiers: Identifiers = None
    unidentified: Unidentified = "refuse"

    @property
    def has_early_digests(self) -> bool:
        return bool(self.people or self.missed)

    def __post_init__(self) -> None:
        Statement.from_dict(self.statement.to_dict())
