"""The way into an Exact. An import contract keeps it to the code that the proofs cover."""

from privopt.numerics.arrays import Ints
from privopt.privacy.exact import Exact


def unsealed(exact: Exact) -> Ints:
    """The private values, to draw noise on or to build another statistic from."""
    if not isinstance(exact, Exact):
        raise TypeError("The meter takes an Exact, which carries its own sensitivity.")
    return exact._values
