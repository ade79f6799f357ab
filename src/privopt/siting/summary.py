"""What a coreset builder releases. It holds only noisy values."""

import sys
from dataclasses import fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question


class Summary(Protocol):
    method: ClassVar[str]

    @property
    def domain(self) -> Domain: ...

    def weighted_points(self) -> tuple[Floats, Floats]:
        """At least one point in user coordinates, and non-negative weights in people."""

    def estimate(self, question: Question) -> Estimate: ...

    def to_arrays(self) -> dict[str, NDArray[Any]]: ...

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        """Raise ValueError or LookupError if the arrays cannot have come from `to_arrays`."""


class SavedAsFields:
    """For a dataclass of a domain and then arrays, whose names are its saved format."""

    def to_arrays(self: Any) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}


def check_array(
    array: NDArray[Any],
    shape: tuple[int, ...],
    dtype: DTypeLike = np.float64,
    *,
    largest: float = sys.float_info.max,
    signed: bool = True,
) -> None:
    """Raise ValueError for an array from a file that is misshapen, or holds NaN or a wild value."""
    if array.shape != shape or array.dtype != dtype:
        raise ValueError("An array has the wrong shape or type.")
    low, high = float(array.min(initial=0)), float(array.max(initial=0))
    if not (-largest if signed else 0) <= low <= high <= largest:
        raise ValueError("An array has a value out of range.")
