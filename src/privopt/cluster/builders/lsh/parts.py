"""What the method's parts release. `privopt.lsh` has the calls."""

from dataclasses import dataclass

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.release import Release


@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Release):
    """(m, d) `points` in the domain's coordinates, and the noisy number of people behind each."""

    points: Floats
    weights: Floats

    KIND = "lsh-candidates"

    def __post_init__(self) -> None:
        if self.points.ndim != 2 or self.weights.shape != self.points.shape[:1]:
            raise ValueError("There must be one weight for each point.")

    def __repr__(self) -> str:
        return f"<{len(self.points):,} private candidates; {self.statement.guarantee}>"


@dataclass(frozen=True, repr=False, eq=False)
class Choice(Release):
    """The positions of the k `chosen` candidates in their list, ascending."""

    chosen: Ints

    KIND = "lsh-choice"

    def __post_init__(self) -> None:
        if self.chosen.ndim != 1 or (self.chosen < 0).any():
            raise ValueError("The choice must be a list of positions.")

    def __repr__(self) -> str:
        return f"<chosen {self.chosen.tolist()}; {self.statement.guarantee}>"
