"""Released centres of points, with the size and any keywords of each one's cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from privopt.data.domains import Domain
from privopt.data.public.display import text_table
from privopt.data.region import reading_in, saved_domain, stated_system
from privopt.errors import InputError
from privopt.measure.views import read_points
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates, Noisy
from privopt.numerics.nearest import nearest_precisely
from privopt.privacy.composition import added
from privopt.privacy.limits import LARGEST_FIGURE, check_writable
from privopt.privacy.statement import Statement
from privopt.summarizing.summary import TableSummary
from privopt.summarizing.topics import LISTED_WORDS, Topic, digest, largest_first, topic_table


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
    laplace: the kind of the sizes' noise, which a statement that covers keywords too cannot tell.
    keywords: each cluster's, the most telling first, if they have been added.
    """

    centers: Floats
    bounds: dict[str, Any]
    crs: str | None
    coordinates: tuple[str, ...] | None
    ends: Floats | None
    laplace: bool
    keywords: tuple[tuple[str, ...], ...] | None

    KIND = "centers"

    def __post_init__(self) -> None:
        super().__post_init__()
        k, dimension = len(self.heads), self.domain.dimension
        ends = np.zeros((2, k)) if self.ends is None else self.ends
        if (
            self.by != _numbered(k)
            or (self.centers.shape, ends.shape) != ((k, dimension), (2, k))
            or (self.keywords is not None and len(self.keywords) != k)
            or len(self.coordinates or "-") not in (1, dimension)
            or not all((np.abs(each) <= LARGEST_FIGURE).all() for each in (self.centers, ends))
        ):
            raise ValueError("The centres do not match the domain or the sizes.")
        check_writable(*chain(*self.keywords or ()))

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
            laplace=statement.laplace,
            keywords=None,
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

    def with_keywords(self, words: Any, statement: Statement | None = None) -> Self:
        """The same clusters, named by `query.keywords(..., by=these)`. It spends nothing.

        statement: of the two releases together. By default their budgets are added.
        """
        if getattr(words, "KIND", None) != "query-keywords" or words.centers != digest(
            self.centers
        ):
            raise InputError("Give the result of privopt.query.keywords for these clusters.")
        return replace(
            self,
            keywords=tuple(tuple(each.word for each in own) for own in words.words),
            statement=statement or added([self.statement, words.statement]),
        )

    def to_rows(self) -> list[dict[str, Any]]:
        """Each cluster's number, its `people` with `low` and `high`, and any `keywords`."""
        return [
            {"cluster": topic.number}
            | dict(zip(("people", "low", "high"), topic.size, strict=True))
            | ({} if self.keywords is None else {"keywords": ", ".join(topic.words)})
            for topic in self._topics()
        ]

    def __repr__(self) -> str:
        table, notes = self._display()
        return "\n".join([text_table(table), *self._notes(notes)])

    def _repr_html_(self) -> str:
        table, notes = self._display()
        return self._as_html([table], notes)

    def _display(self) -> tuple[list[list[str]], list[str]]:
        table = topic_table(self._topics(), self.keywords is not None)
        more = len(self.centers) - (len(table) - 1)
        return table, [f"The full table and the page have {more:,} smaller clusters."] * bool(more)

    def _topics(self) -> list[Topic]:
        words = self.keywords or [()] * len(self.centers)
        sizes = map(self._size, self._each_group())
        return [Topic(at, size, words[at][:LISTED_WORDS]) for at, size in enumerate(sizes)]

    @property
    def _laplace(self) -> bool:
        return self.laplace

    def _size(self, chosen: Flags) -> Estimate:
        if self.ends is None:
            return super()._size(chosen)
        low, high = self.ends[:, chosen].sum(axis=1).tolist()
        return Estimate(float(self.heads[chosen].sum()), low, high + self._slack(high))

    def _page(self) -> tuple[str, str, dict[str, Any]]:
        named = self.keywords is not None
        noun, topics = "topic" if named else "cluster", largest_first(self._topics())
        content = {"topics": topics, "people": self.size().value, "named": named, "noun": noun}
        return "topics", f"{noun.capitalize()}s", content


def _numbered(k: int) -> dict[str, Any]:
    return {"cluster": tuple(range(k))}
