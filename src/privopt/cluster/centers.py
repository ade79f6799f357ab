"""Released centres of points, with the size and any keywords of each one's cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from privopt.data.domains import Domain
from privopt.data.public.display import text_table
from privopt.data.region import reading_in, saved_domain, stated_system
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.measure.views import read_points
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates, Noisy
from privopt.numerics.nearest import nearest_precisely
from privopt.privacy.composition import added
from privopt.privacy.limits import LARGEST_FIGURE, check_writable
from privopt.privacy.statement import Statement
from privopt.summarizing.summary import ENTRIES, TableSummary
from privopt.summarizing.topics import LISTED_WORDS, Topic, digest, largest_first, topic_table

ROWS = """
    data : path, File, data frame or array
        Rows laid out like those that were clustered.
"""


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
        from scipy.spatial.distance import cdist  # Slow to import, and no command needs it.

        rows, usable, centers = self._embed(data)
        return np.where(usable[:, None], self.domain.distance(cdist(rows, centers)), np.nan)

    def _embed(self, data: Any) -> tuple[Floats, Flags, Floats]:
        rows, usable = read_points(data, self.domain, self.columns)
        return self.domain.embed(rows), usable, self.domain.embed(self.centers)


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False)
class Centers(TableSummary):
    """The released clusters of points or embeddings: centres, sizes and any keywords.

    `KMeans.describe` gives them. They are a `TableSummary` with sizes and no columns, and they can
    be the `by` of `privopt.query.summarize` or `privopt.query.keywords`. The clusters are in no
    particular order. `report` lists the largest first, and sets apart those that may be empty.

    Attributes
    ----------
    centers : ndarray of shape (k, n_dimensions)
        The centres.
    groups : list of int
        The clusters' numbers, from 0.
    {sizes}
    keywords : tuple of tuple of str, or None
        After `with_keywords`, up to 50 words for each cluster, the best first.
    domain : Box, Ball, Sphere or Region
        Where the points may lie.
    coordinates : tuple of str, or None
        The columns from which a row's point is read, if they had names.
    crs : str or None
        The coordinate system of those columns, if one was given.
    caps : dict
        Empty, since there are no columns.
    {statement}

    Examples
    --------
    >>> points = np.random.default_rng(0).random((3000, 2))
    >>> found = po.KMeans(2, domain=po.Box([0, 0], [1, 1]), epsilon=1).fit(points).describe()
    >>> found.predict(points).shape, found.transform(points).shape
    ((3000,), (3000, 2))
    >>> list(found.to_rows()[0])
    ['cluster', 'people', 'low', 'high']
    """

    centers: Floats
    bounds: dict[str, Any]  # The domain, as it is saved.
    crs: str | None
    coordinates: tuple[str, ...] | None
    ends: Floats | None  # (2, k) the sizes' intervals, if they come from a coreset and not a count.
    laplace: bool  # The sizes' kind of noise. A statement that covers keywords too cannot tell it.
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
        """From the centres and their noisy sizes.

        :meta private:
        """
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
        """The rule that gives each row its cluster.

        :meta private:
        """
        return Assignment(reading_in(self.domain, self.crs), self.coordinates, self.centers)

    @documented(rows=ROWS)
    def predict(self, data: Any) -> Ints:
        """Find each row's cluster. The result is as sensitive as the data.

        Parameters
        ----------
        {rows}

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of the nearest centre, or -1 for an unusable row.
        """
        return self.assignment.predict(data)

    @documented(rows=ROWS)
    def transform(self, data: Any) -> Floats:
        """Measure each row's distance to each centre. The result is as sensitive as the data.

        Parameters
        ----------
        {rows}

        Returns
        -------
        ndarray of shape (n_rows, k)
            The distances, or NaN for an unusable row.
        """
        return self.assignment.transform(data)

    def with_keywords(self, words: Any, statement: Statement | None = None) -> Self:
        """Name the clusters by their keywords. This spends nothing.

        Parameters
        ----------
        words : Keywords
            The result of `privopt.query.keywords` for these clusters.
        statement : Statement, optional
            The statement of the two releases together. By default their ε and δ are added, which
            is safe but loose. If one ledger paid for both, its total holds too.

        Returns
        -------
        Centers
            A copy that has `keywords`.

        Examples
        --------
        >>> points, texts = [[0.2], [0.8]] * 1000, ["lost card", "late refund"] * 1000
        >>> budget = {"epsilon": 1, "delta": 1e-6}
        >>> found = po.KMeans(2, domain=po.Box([0], [1]), **budget).fit(points).describe()
        >>> words = po.query.keywords(texts, by=found, vectors=np.array(points), **budget)
        >>> len(found.with_keywords(words).keywords)
        2
        """
        are_keywords = getattr(words, "KIND", None) == "query-keywords"
        if not are_keywords or words.centers != digest(self.centers):
            raise InputError("Give the result of privopt.query.keywords for these clusters.")
        return replace(
            self,
            keywords=tuple(tuple(each.word for each in own) for own in words.words),
            statement=statement or added([self.statement, words.statement]),
        )

    def to_rows(self) -> list[dict[str, Any]]:
        """List the clusters.

        Returns
        -------
        list of dict
            A row for each "cluster", with its "people", "low" and "high". After `with_keywords`
            it also has up to ten "keywords", as one text.
        """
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
