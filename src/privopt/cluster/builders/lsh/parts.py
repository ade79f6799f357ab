"""What the method's parts release. `privopt.lsh` has the calls."""

from dataclasses import dataclass

from privopt.docstrings import documented
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.release import Release


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Release):
    """Candidate centres, as released by `privopt.lsh.candidates`.

    Attributes
    ----------
    points : ndarray of shape (n_candidates, n_columns)
        The candidates, in the domain's coordinates.
    weights : ndarray of shape (n_candidates,)
        The noisy number of people that each candidate stands for.
    {statement}

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> found = po.lsh.candidates(homes, 20, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> len(found.points) == len(found.weights)
    True
    """

    points: Floats
    weights: Floats

    KIND = "lsh-candidates"

    def __post_init__(self) -> None:
        if self.points.ndim != 2 or self.weights.shape != self.points.shape[:1]:
            raise ValueError("There must be one weight for each point.")

    def __repr__(self) -> str:
        return f"<{len(self.points):,} private candidates; {self.statement.guarantee}>"


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Choice(Release):
    """The candidates that a private local search chose.

    Attributes
    ----------
    chosen : ndarray of shape (k,)
        Their positions in the list of candidates, counted from 0 and in ascending order.
    {statement}

    Examples
    --------
    >>> minutes = np.random.default_rng(0).uniform(0, 10, (5000, 3)) + [40, 5, 30]
    >>> choice = po.lsh.local_search_in_table(minutes, 1, bound=60, epsilon=1)
    >>> np.array(["north", "centre", "south"])[choice.chosen].tolist()
    ['centre']
    """

    chosen: Ints

    KIND = "lsh-choice"

    def __post_init__(self) -> None:
        if self.chosen.ndim != 1 or (self.chosen < 0).any():
            raise ValueError("The choice must be a list of positions.")

    def __repr__(self) -> str:
        return f"<chosen {self.chosen.tolist()}; {self.statement.guarantee}>"
