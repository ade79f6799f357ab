"""What a coreset builder releases. It holds only noisy values."""

from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray

from privopt.arrays import Floats
from privopt.cluster.question import Question
from privopt.data.domains import Domain
from privopt.estimate import Estimate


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
