"""Opening a table that has a column of free text, with each person's rows together.

A row's text is a number in a secret vocabulary. Its place, such as the text's embedding, is
replaced by the nearest of some public sites as it is read, so that no vector is kept.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data import gate
from privopt.data.domains import MAX_EXTENT, Box, Domain, Sphere
from privopt.data.inputs import Owners
from privopt.data.schema import Column, Labels
from privopt.data.sources.opening import read_rows
from privopt.data.sources.people import People, grouped_in_memory, open_grouped
from privopt.data.sources.records import PlacedRows
from privopt.data.sources.source import Chunk, RowSum, clean, spans, usable
from privopt.data.whole_rows import WholeRows
from privopt.measure.codes import GroupedChunk
from privopt.measure.columns import Place, TableSession, whole_rows
from privopt.measure.statistic import View
from privopt.measure.views import nearest_sites
from privopt.numerics.arrays import Bytes, Floats, Ints
from privopt.numerics.threads import in_threads
from privopt.privacy.meter import UNIT, Meter


@dataclass(frozen=True, repr=False, eq=False)
class Sites:
    """The public `points` that make the groups. `vectors` are the rows' places, if held apart."""

    place: Place
    points: Floats
    vectors: Any = None


class SitedRows(PlacedRows):
    """A cleaned row has the columns of `rows`, and then the number of its nearest site."""

    def __init__(self, place: Place, sites: Floats, rows: WholeRows) -> None:
        super().__init__(place.domain, None, None, place.columns, rows)
        self._sites = sites

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        sites, statuses = _sited(self.place, rows[:, : self.axes], self._sites)
        return np.vstack([self.rows.clean(rows[:, self.axes :])[0], sites]), statuses


class _AtSite(View):
    def __call__(self, chunk: Chunk) -> Chunk:
        return GroupedChunk(chunk.columns, chunk.weights, chunk.columns[-1].astype(np.int64))


@dataclass(frozen=True)
class _Evenly:
    """An ordinary statistic, with each person split evenly over their rows as a Source would."""

    statistic: RowSum

    @property
    def shape(self) -> tuple[int, ...]:
        return self.statistic.shape

    def add(self, chunk: Any, totals: Ints) -> None:
        if isinstance(chunk, People):
            chunk = Chunk(chunk.columns, UNIT // np.bincount(chunk.people)[chunk.people])
        self.statistic.add(chunk, totals)


@dataclass(frozen=True)
class _EvenSource:
    """As much of a Source as a TableSession uses."""

    source: Any
    domain: Domain
    ahead = None

    def total(self, statistic: RowSum) -> Ints:
        return self.source.total(_Evenly(statistic))

    def statuses(self) -> Ints:
        return self.source.statuses()


@contextmanager
def open_texts(
    data: Any,
    text: str,
    fields: Sequence[tuple[str, Column]],
    sites: Sites | None,
    owners: Owners,
    meter: Meter,
) -> Iterator[tuple[Any, list[str], TableSession]]:
    """A source as from `open_grouped`, the texts that its first column numbers, and the `fields`.

    With `sites`, the session's views give each row its group.
    """
    rows = whole_rows([(text, Labels()), *fields])
    if sites is None:
        source = open_grouped(data, rows, None, owners)
    elif sites.vectors is None:
        domain = SitedRows(sites.place, sites.points, rows)
        source = open_grouped(data, domain, sites.place.columns, owners)
    else:
        source = _with_vectors(data, rows, sites, owners)
    with closing(source):
        even: Any = _EvenSource(source, source.domain)
        table = TableSession(even, fields, owners, meter)
        if sites is not None:
            table.derive(_AtSite())
        yield source, rows.vocabularies[text].texts, table


def _with_vectors(data: Any, rows: WholeRows, sites: Sites, owners: Owners) -> Any:
    """A row's place becomes the number of its site, which is blank if its vector is unusable."""
    place, table = sites.place, read_rows(data, rows, None, owners)
    vectors = read_rows(sites.vectors, place.domain, place.columns, Owners(None)).values
    if len(vectors) != len(table.values):
        gate.refuse("vectors must hold one vector for each row of the data, in its order.")
    numbers, parts = np.empty(len(vectors)), spans(len(vectors), place.domain.dimension)

    def locate(at: int) -> None:
        found, statuses = _sited(place.domain, vectors[parts[at]], sites.points)
        numbers[parts[at]] = np.where(usable(statuses), found, np.nan)

    in_threads(locate, len(parts))
    domain = PlacedRows(Box([-1], [len(sites.points)]), None, None, None, rows)
    return grouped_in_memory(
        replace(table, values=np.column_stack([numbers, table.values])), domain
    )


def _sited(domain: Domain, places: NDArray[Any], sites: Floats) -> tuple[Ints, Bytes]:
    """Each of (n, d) places' nearest site, and its RowStatus."""
    columns, statuses = clean(domain, np.ascontiguousarray(places), None, None)
    if isinstance(domain, Sphere):  # Cleaning has normalised its rows, and moved none of them.
        return nearest_sites(domain, columns.T, sites), statuses
    finite = np.where(usable(statuses)[:, None], places, np.float64(1))
    return nearest_sites(domain, finite.clip(-MAX_EXTENT, MAX_EXTENT), sites), statuses
