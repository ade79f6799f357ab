"""Integers computed from the data, sealed with the most that one person can move them.

An Exact gives up its values only to the meter, which takes the noise's scale from it. So code that
holds one can leak neither the values nor, by mistyping a sensitivity, too little noise. It guards
against accidents: Python cannot stop code that sets out to break in.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from privopt.numerics.arrays import Ints


class Exact:
    """Each operation says why its bound holds. A bound in L1 holds in L2, and one in L2 in L∞."""

    __slots__ = ("_values", "l1", "l2", "linf", "monotone")
    _values: Ints
    l1: int | None
    l2: int | None
    linf: int
    monotone: bool

    @classmethod
    def proved(
        cls,
        values: Ints,
        *,
        l1: int | None = None,
        l2: int | None = None,
        linf: int | None = None,
        monotone: bool = False,
    ) -> Self:
        """Seal values whose sensitivity is proved beside the call, in at least one norm.

        monotone: a neighbour moves all the values the same way.
        """
        if values.dtype != np.int64:
            raise TypeError("The meter takes int64 statistics: sums of floats are not exact.")
        l2 = l1 if l2 is None else l2
        linf = l2 if linf is None else linf
        # As Python integers, since NumPy's would wrap around when squared.
        bounds = [None if bound is None else operator.index(bound) for bound in (l1, l2, linf)]
        if linf is None or any(bound is not None and bound < 1 for bound in bounds):
            raise ValueError("A sensitivity must be a positive whole number.")
        exact = object.__new__(cls)
        for name, value in zip(cls.__slots__, (values, *bounds, monotone), strict=True):
            object.__setattr__(exact, name, value)
        return exact

    def sensitivity(self, norm: int) -> int:
        if (bound := self.l1 if norm == 1 else self.l2) is None:
            raise TypeError(f"This statistic has no bound in L{norm}.")
        return bound

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    def __getitem__(self, index: Any) -> Self:
        """Leaving values out lengthens no change, but taking one twice would."""
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, int | np.integer | slice) for part in parts):
            taken = np.arange(self._values.size).reshape(self.shape)[index]
            if np.bincount(taken.ravel()).max(initial=0) > 1:
                raise ValueError("A value taken twice would count a person twice.")
        return self._alike(np.asarray(self._values[index]))

    def reshape(self, *shape: int) -> Self:
        return self._alike(self._values.reshape(shape))

    def __neg__(self) -> Self:
        return self._alike(-self._values)

    def sum(self, axis: int | tuple[int, ...]) -> Self:
        return self._summed(np.asarray(self._values.sum(axis)))

    def merged(self, starts: NDArray[np.integer[Any]]) -> Self:
        """The sum of each run of values, from one start up to the next."""
        if starts.min(initial=0) < 0 or (starts[1:] <= starts[:-1]).any():
            raise ValueError("The runs must be in order, or a person would be counted twice.")
        return self._summed(np.add.reduceat(self._values, starts))

    def grouped(self, groups: NDArray[np.integer[Any]], count: int) -> Self:
        """The sum of the values in each of `count` groups, given each value's group."""
        if groups.shape != self.shape:
            raise ValueError("A value in several groups would count a person twice.")
        sums = np.zeros(count, np.int64)
        np.add.at(sums, groups, self._values)
        return self._summed(sums)

    @classmethod
    def concatenate(cls, parts: Sequence["Exact"]) -> Self:
        """End to end. A person may move every part, so the bounds add as each norm does."""
        ones, twos = [part.l1 for part in parts], [part.l2 for part in parts]
        return cls.proved(
            np.concatenate([part._values for part in parts], axis=None),
            l1=None if None in ones else sum(bound or 0 for bound in ones),
            l2=None if None in twos else ceiling_root(sum((bound or 0) ** 2 for bound in twos)),
            linf=max(part.linf for part in parts),
        )

    def _alike(self, values: Ints) -> Self:
        return self.proved(values, l1=self.l1, l2=self.l2, linf=self.linf, monotone=self.monotone)

    def _summed(self, sums: Ints) -> Self:
        """Each value is in at most one sum, so by the triangle inequality the L1 bound holds."""
        return self.proved(sums, l1=self.sensitivity(1), monotone=self.monotone)

    def __repr__(self) -> str:
        return f"Exact(shape={self.shape}, l1={self.l1}, l2={self.l2}, linf={self.linf})"

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("An exact statistic is private. Give it to the meter, and use the answer.")

    __init__ = __setattr__ = __getstate__ = __reduce_ex__ = __bool__ = __eq__ = _refuse
    __iter__ = __array__ = __array_function__ = __array_ufunc__ = _refuse


def require(holds: object, what: str) -> None:
    """Check a public argument on which a proof depends, since untrusted code supplies it."""
    if not holds:
        raise ValueError(f"The sensitivity holds only for {what}.")


def ceiling_root(square: int) -> int:
    """The least whole number whose square is at least `square`, which is positive."""
    return math.isqrt(square - 1) + 1
