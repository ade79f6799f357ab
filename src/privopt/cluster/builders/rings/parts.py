"""What the net and the bicriteria approximation release. `privopt.rings` has the calls."""

from dataclasses import dataclass

from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release


@dataclass(frozen=True, repr=False, eq=False)
class PrivatePoints(Release):
    """(m, d) publishable points in the domain's coordinates. None is anybody's real location."""

    points: Floats

    KIND = "rings-points"

    def __post_init__(self) -> None:
        if self.points.ndim != 2:
            raise ValueError("There must be a row for each point.")

    def __repr__(self) -> str:
        return f"<{len(self.points):,} private points; {self.statement.guarantee}>"
