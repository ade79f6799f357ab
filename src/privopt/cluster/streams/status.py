"""A stream's progress. All of it may be published."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from msgspec import Meta

from privopt.cluster.streams.periods import listed
from privopt.privacy.statement import Statement

# Each stop shrinks the budget, and none is left after this many.
MOST_STOPS = 10_000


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
    """The record that each `add` rewrites. `people` and `missed` count the records of digests."""

    latest: str | None
    stops: Annotated[int, Meta(ge=0, le=MOST_STOPS)]
    people: Annotated[int, Meta(ge=0)]
    statement: Statement
    missed: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        Statement.from_dict(self.statement.to_dict())
