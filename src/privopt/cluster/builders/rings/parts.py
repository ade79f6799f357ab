"""What the net and the bicriteria approximation release. `privopt.rings` has the calls."""

from dataclasses import dataclass

from privopt.docstrings import documented
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class PrivatePoints(Release):
    """The points that `privopt.rings.weak_net` or `privopt.rings.bicriteria` released.

    Attributes
    ----------
    points : ndarray of shape (n_points, n_columns)
        In the domain's coordinates. They come from noisy counts, and not from anybody's own row.
    {statement}

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> net = po.rings.weak_net(homes, 0.5, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> net.points.shape[1]
    2
    """

    points: Floats

    KIND = "rings-points"

    def __post_init__(self) -> None:
        if self.points.ndim != 2:
            raise ValueError("There must be a row for each point.")

    def __repr__(self) -> str:
        return f"<{len(self.points):,} private points; {self.statement.guarantee}>"
