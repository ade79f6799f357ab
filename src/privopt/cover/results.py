"""What the covering functions release."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from privopt.cover.mechanism import own_places
from privopt.data.schema import Label
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.privacy.release import Release


@dataclass(frozen=True, repr=False, eq=False)
class _Sequence(Release):
    """sets: positions among the `n_sets` public sets, in the order chosen.

    labels: those sets' names in the same order, if they were given any.
    """

    sets: Ints
    labels: tuple[Label, ...] | None
    n_sets: int

    def __post_init__(self) -> None:
        sets = self.sets
        listed = sets.ndim == 1 and ((sets >= 0) & (sets < self.n_sets)).all()
        if not listed or len(np.unique(sets)) < len(sets):
            raise ValueError("The sets must be distinct positions in the public list.")
        if self.labels is not None and len(self.labels) != len(sets):
            raise ValueError("There must be one label for each set.")

    def assign(self, people_by_sets: Any) -> Ints:
        """Each row's first set, or -1 for none. NOT private: an entry is for its owner alone."""
        return np.append(self.sets, -1)[own_places(people_by_sets, self.sets, self.n_sets)]


@dataclass(frozen=True, repr=False, eq=False)
class Ordering(_Sequence):
    """Every set, in order. Each person takes the first that covers them; only those are opened."""

    KIND: ClassVar[str] = "cover-ordering"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sets) != self.n_sets:
            raise ValueError("An ordering must list every set.")

    def __repr__(self) -> str:
        return f"Ordering({self.n_sets:,} sets; {self.statement.guarantee})"


@dataclass(frozen=True, repr=False, eq=False)
class Cover(_Sequence):
    """Chosen sets, their total cost, and noisy counts of the people in and outside them.

    reached: for a partial cover, whether it passed the private test of the fraction asked for.
    """

    cost: float
    covered: Estimate
    uncovered: Estimate
    reached: bool | None = None

    KIND: ClassVar[str] = "cover-sets"

    def __repr__(self) -> str:
        short = ", short of the fraction asked for" if self.reached is False else ""
        return (
            f"Cover({len(self.sets):,} of {self.n_sets:,} sets for {_in_words(self)}{short}; "
            f"{self.statement.guarantee})"
        )


@dataclass(frozen=True, repr=False, eq=False)
class FractionalCover(Release):
    """x: from 0 to 1 for each public set. A person is covered if it adds up to 1 over their sets.

    labels: every set's name, if they were given any.
    cost: the sum of x times each set's cost.
    covered, uncovered: noisy counts of people.
    """

    x: Floats
    labels: tuple[Label, ...] | None
    cost: float
    covered: Estimate
    uncovered: Estimate

    KIND: ClassVar[str] = "cover-fractional"

    def __post_init__(self) -> None:
        if self.x.ndim != 1 or not ((self.x >= 0) & (self.x <= 1)).all():
            raise ValueError("x must have a number from 0 to 1 for each set.")
        if self.labels is not None and len(self.labels) != len(self.x):
            raise ValueError("There must be one label for each set.")

    def __repr__(self) -> str:
        return (
            f"FractionalCover(cost {self.cost:,.6g} for {_in_words(self)}; "
            f"{self.statement.guarantee})"
        )


def _in_words(cover: Cover | FractionalCover) -> str:
    return f"about {cover.covered.value:,.0f} people, leaving {cover.uncovered.value:,.0f}"
