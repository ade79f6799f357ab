"""What every bounded-leakage result says about itself.

Two inputs are equivalent if they have the same optimal solutions. An algorithm leaks at most ℓ bits
if, among equivalent inputs, it has at most 2^ℓ different outputs. The optimal solutions themselves
are not protected, and nor is any one person.

An input that is no instance is refused. The error names the kind of fault, and never its place or
its value, which would reveal more.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from privopt.errors import InputError

WARNING = "This is not differential privacy."
LEAKAGE = """
    bits : float
        The most bits that the result can leak beyond the optimal solutions.
    reveals : str
        What the result gives away, in words.
    statement : str
        The same words, after a warning that this is not differential privacy.
"""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Leaky:
    """The base class of bounded-leakage results.

    None holds the cost that was achieved, which would leak more. None is a release, so
    `privopt.load` does not open one.
    """

    ratio: float
    bits: float
    reveals: str

    @property
    def statement(self) -> str:
        return f"{WARNING} {self.reveals}"

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain lists, numbers and text.

        Returns
        -------
        dict
            The attributes, and "differentially_private", which is always False.

        Examples
        --------
        >>> po.leakage.cover_size([(0, 1)], n_vertices=2).to_dict()["differentially_private"]
        False
        """
        plain = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {**plain, "differentially_private": False, "statement": self.statement}

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(ratio={self.ratio:.4g}, bits={self.bits:.4g}, "
            "not differentially private)"
        )


def in_bits(count: int) -> str:
    return "1 bit" if count == 1 else f"{count:,} bits"


def check_bits(bits: object) -> int:
    if isinstance(bits, bool) or not isinstance(bits, Integral) or int(bits) < 0:
        raise InputError(f"bits must be a whole number, at least 0, not {bits!r}.")
    return int(bits)
