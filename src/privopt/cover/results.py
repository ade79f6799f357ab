"""What the covering functions release."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from privopt.cover.mechanism import own_places
from privopt.data.schema import Label
from privopt.docstrings import documented
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.privacy.release import Release

SEQUENCE = """
    sets : ndarray of int
        Positions in the public list of sets, in the order chosen.
    labels : tuple or None
        Those sets' names in the same order, if they have names.
    n_sets : int
        The length of the public list.
"""


@dataclass(frozen=True, repr=False, eq=False)
class _Sequence(Release):
    """Some of the public sets, in order. `SEQUENCE` describes the fields."""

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
        """Find each person's first set. **Not private**: tell each person only their own.

        The list of the sets that somebody takes is not private either.

        Parameters
        ----------
        people_by_sets : array or sparse matrix of shape (n_people, n_sets)
            An entry above 0 means that the person belongs to the set.

        Returns
        -------
        ndarray of int, shape (n_people,)
            The position of each person's set in the public list, or -1 if they have none.
        """
        return np.append(self.sets, -1)[own_places(people_by_sets, self.sets, self.n_sets)]


@documented(sequence=SEQUENCE)
@dataclass(frozen=True, repr=False, eq=False)
class Ordering(_Sequence):
    """Every set in order, from `set_cover`. Each person takes the first set that covers them.

    Attributes
    ----------
    {sequence}
    {statement}

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> ordering = po.cover.set_cover(reach, epsilon=1)
    >>> ordering.assign([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]).tolist()
    [1, 2, -1]
    """

    KIND: ClassVar[str] = "cover-ordering"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sets) != self.n_sets:
            raise ValueError("An ordering must list every set.")

    def __repr__(self) -> str:
        return f"Ordering({self.n_sets:,} sets; {self.statement.guarantee})"


@documented(sequence=SEQUENCE)
@dataclass(frozen=True, repr=False, eq=False)
class Cover(_Sequence):
    """The sets that `max_coverage` or `partial_cover` chose.

    Attributes
    ----------
    {sequence}
    cost : float
        The chosen sets' public costs, added up. From `max_coverage` it is k.
    covered, uncovered : Estimate
        Noisy counts of the people in and outside the chosen sets, with 95% intervals.
    reached : bool or None
        For a partial cover, whether a private test found the fraction reached. If it did not,
        `sets` holds every set.
    {statement}

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> cover = po.cover.max_coverage(reach, k=1, sets=["a", "b", "c", "d"], epsilon=1)
    >>> cover.labels, cover.assign([[1, 1, 0, 0], [1, 0, 0, 0]]).tolist()
    (('b',), [1, -1])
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


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class FractionalCover(Release):
    """A weight for each set, from `fractional_cover`.

    Attributes
    ----------
    x : ndarray of shape (n_sets,)
        Weights from 0 to 1. A person is covered if the weights of their sets add up to 1 or more.
    labels : tuple or None
        Every set's name, if they have names.
    cost : float
        The sum of each set's weight times its cost.
    covered, uncovered : Estimate
        Noisy counts of the people who are and are not covered, with 95% intervals.
    {statement}

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> cover = po.cover.fractional_cover(reach, epsilon=1)
    >>> bool(cover.covered.value > cover.uncovered.value)
    True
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
