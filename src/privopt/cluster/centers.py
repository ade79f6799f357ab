"""Released centres of points, with the size of each one's cluster."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from privopt.data.domains import Domain
from privopt.data.region import reading_in, saved_domain, stated_system
from privopt.measure.views import read_points
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates, Noisy
from privopt.numerics.nearest import nearest_precisely
from privopt.privacy.limits import LARGEST_FIGURE
from privopt.privacy.statement import Statement
from privopt.summarizing.summary import TableSummary


@dataclass(frozen=True, eq=False)
class Assignment:
    """(k, d) centres in a domain, and the columns in which to find a row's coordinates."""

    domain: Domain
    columns: tuple[str, ...] | None
    centers: Floats

    def predict(self, data: Any) -> Ints:
        rows, usable, centers = self._embed(data)
        return np.where(usable, nearest_precisely(rows, centers), -1)

    def transform(self, data: Any) -> Floats:
        rows, usable, centers = self._embed(data)
        return np.where(usable[:, None], self.domain.distance(cdist(rows, centers)), np.nan)

    def _embed(self, data: Any) -> tuple[Floats, Flags, Floats]:
        rows, usable = read_points(data, self.domain, self.columns)
        return self.domain.embed(rows), usable, self.domain.embed(self.centers)


@dataclass(frozen=True, repr=False, eq=False)
class Centers(TableSummary):
    """A summary with no columns, whose groups are the people nearest each of (k, d) `centers`.

    bounds, crs, coordinates: the saved domain, and the system and columns that rows are read in.
    ends: (2, k) the sizes' intervals, where those were derived from a coreset and not counted.
    """

    centers: Floats
    bounds: dict[str, Any]
    crs: str | None
    coordinates: tuple[str, ...] | None
    ends: Floats | None

    KIND = "centers"

    def __post_init__(self) -> None:
        super().__post_init__()
        k, dimension = len(self.heads), self.domain.dimension
        ends = np.zeros((2, k)) if self.ends is None else self.ends
        if (
            self.by != _numbered(k)
            or (self.centers.shape, ends.shape) != ((k, dimension), (2, k))
            or len(self.coordinates or "-") not in (1, dimension)
            or not all((np.abs(each) <= LARGEST_FIGURE).all() for each in (self.centers, ends))
        ):
            raise ValueError("The centres do not match the domain or the sizes.")

    @classmethod
    def of(cls, assignment: Assignment, sizes: Noisy | Estimates, statement: Statement) -> Self:
        if isinstance(sizes, Noisy):
            heads, deviation, ends = sizes.values, sizes.deviation, None
        else:  # With ends, the deviation goes unused.
            heads, deviation, ends = sizes.value, 1.0, np.array([sizes.low, sizes.high])
        return cls(
            by=_numbered(len(assignment.centers)),
            strays=False,
            names=(),
            heads=heads,
            columns=(),
            deviation=deviation,
            unit="people",
            centers=assignment.centers.copy(),
            bounds=assignment.domain.to_plain(),
            crs=stated_system(assignment.domain),
            coordinates=assignment.columns,
            ends=ends,
            statement=statement,
        )

    @cached_property
    def domain(self) -> Domain:
        return saved_domain(self.bounds)

    @property
    def assignment(self) -> Assignment:
        return Assignment(reading_in(self.domain, self.crs), self.coordinates, self.centers)

    def predict(self, data: Any) -> Ints:
        """Each row's nearest centre, or -1 for a bad row. As sensitive as the data."""
        return self.assignment.predict(data)

    def transform(self, data: Any) -> Floats:
        """(n, k) distances to the centres, or NaN for a bad row. As sensitive as the data."""
        return self.assignment.transform(data)

    def _size(self, chosen: Flags) -> Estimate:
        if self.ends is None:
            return super()._size(chosen)
        low, high = self.ends[:, chosen].sum(axis=1).tolist()
        return Estimate(float(self.heads[chosen].sum()), low, high + self._slack(high))

    def _page_extras(self) -> tuple[str, Any]:
        return "Sizes of the clusters", None


def _numbered(k: int) -> dict[str, Any]:
    return {"cluster": tuple(range(k))}
