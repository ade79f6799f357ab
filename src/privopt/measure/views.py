"""Views of whole rows: as features to cluster, and with the group that each row is in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from privopt.data.checked_rows import CheckedRows
from privopt.data.domains import MAX_EXTENT, Box, Domain, RowStatus
from privopt.data.inputs import Owners
from privopt.data.schema import Schema
from privopt.data.sources.opening import read_coordinates, read_rows
from privopt.data.sources.source import Chunk, clean
from privopt.data.whole_rows import BLANK_MARK, FAR
from privopt.errors import InputError
from privopt.measure.codes import Coding, GroupedChunk
from privopt.measure.statistic import View
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.nearest import nearest
from privopt.privacy.exact import require

# A few rows may well all be strays. From this many, it is the column that cannot be read.
FEW_CELLS = 20


@dataclass(frozen=True, eq=False)
class Encoding(View):
    """Features of like scale. Each is (f(x) - center) / scale, for the cell x of its field.

    For a label, f is 1 if x is its `code`, and else 0. For a number, whose code is -1, x is moved
    to within `lows` and `highs`. Then f is log(1 + (x - low) / offset), or x if the offset is 0. A
    cell that holds no number has the feature 0, which is about the mean.
    """

    fields: Ints
    codes: Ints
    lows: Floats
    highs: Floats
    offsets: Floats
    centers: Floats
    scales: Floats

    def __post_init__(self) -> None:
        arrays = [getattr(self, name) for name in self.__dataclass_fields__]
        if {own.shape for own in arrays} != {(len(self.fields),)} or not np.isfinite(arrays).all():
            raise ValueError("There must be finite figures for each feature.")
        if (self.scales <= 0).any() or (self.offsets < 0).any() or (self.lows > self.highs).any():
            raise ValueError("A feature's figures are out of range.")

    @cached_property
    def box(self) -> Box:
        lower, upper = (
            self._scaled(ends[:, None].copy())[:, 0] for ends in (self.lows, self.highs)
        )
        return Box(np.minimum(lower, 0), np.maximum(upper, 1e-3))

    def features(self, columns: Floats) -> Floats:
        """(n, features), from the (fields, n) cells of whole rows."""
        cells = columns[self.fields]
        for at in np.flatnonzero(self.codes >= 0):
            cells[at] = cells[at] == self.codes[at]
        blank = cells > FAR
        features = self._scaled(cells.clip(self.lows[:, None], self.highs[:, None], out=cells))
        features[blank] = 0
        return np.ascontiguousarray(features.T)

    def values(self, features: Floats) -> Floats:
        """For (n, features): each number in its own units, and each label's share."""
        values, logged = features * self.scales + self.centers, self.offsets > 0
        values[:, logged] = self.lows[logged] + self.offsets[logged] * np.expm1(values[:, logged])
        return values.clip(self.lows, self.highs)

    def __call__(self, chunk: Chunk) -> Chunk:
        return Chunk(self.box.clean(self.features(chunk.columns))[0], chunk.weights)

    def _scaled(self, cells: Floats) -> Floats:
        for at in np.flatnonzero(self.offsets):
            cells[at] = np.log1p((cells[at] - self.lows[at]) / self.offsets[at])
        cells -= self.centers[:, None]
        cells /= self.scales[:, None]
        return cells


@dataclass(frozen=True)
class ByLabels(View):
    """The group is the row's combination of codes, of which there are `sizes`, or else 0."""

    coding: Coding | None
    sizes: tuple[int, ...]

    def __call__(self, chunk: Chunk) -> Chunk:
        groups: Any = np.zeros(len(chunk.weights), np.int64)
        for codes, size in zip(
            self.coding(chunk).columns if self.coding else (), self.sizes, strict=True
        ):
            groups = groups * size + codes
        return GroupedChunk(chunk.columns, chunk.weights, groups)


@dataclass(frozen=True, eq=False)
class ByCluster(View):
    """The group is the nearest of some centres among the features."""

    encoding: Encoding
    centers: Floats

    def __call__(self, chunk: Chunk) -> Chunk:
        return GroupedChunk(chunk.columns, chunk.weights, self.nearest(chunk.columns))

    def nearest(self, columns: Floats) -> Ints:
        return _nearest(self.encoding.features(columns), self.centers)


@dataclass(frozen=True, eq=False)
class Journeys:
    """From origin i, the trips `starts[i]` up to `starts[i + 1]`, whose shares add up to at most 1.

    origins: their points, or None if a row's place is the number of its origin.
    costs: of each trip, or None for the row's own distance. A trip to no site has the cost inf.
    """

    origins: Floats | None
    starts: Ints
    sites: Ints
    shares: Floats
    costs: Floats | None

    def __post_init__(self) -> None:
        sums = np.add.reduceat(self.shares, self.starts[:-1])
        trips = (np.diff(self.starts) > 0).all() and (self.shares >= 0).all()
        require(trips and (sums <= 1 + 1e-9).all(), "shares that add up to at most 1")


@dataclass(frozen=True, eq=False)
class BySite(View):
    """In place of a row's place, after its `fields`, comes its distance from its site.

    The site is its group: the nearest, unless there are `journeys`. One more group has no site.
    """

    domain: Domain
    sites: Floats
    fields: int
    journeys: Journeys | None = None

    def __call__(self, chunk: Chunk) -> Chunk:
        (cells, places), weights = np.split(chunk.columns, [self.fields]), chunk.weights
        journeys, embed, costs = self.journeys, self.domain.embed, None
        if journeys is None:
            sites = nearest_sites(self.domain, places.T, self.sites)
        else:
            origins = places[0].astype(np.int64)
            if journeys.origins is not None:
                origins = nearest_sites(self.domain, places.T, journeys.origins)
            firsts, counts = journeys.starts[origins], np.diff(journeys.starts)[origins]
            rows = np.repeat(np.arange(len(origins)), counts)
            trips = np.arange(len(rows)) + np.repeat(firsts - counts.cumsum() + counts, counts)
            # Rounded down, so that with weights below 2²⁵ the parts add up to no more than the row.
            weights = (weights[rows] * journeys.shares[trips]).astype(np.int64)
            cells, places, sites = cells[:, rows], places[:, rows], journeys.sites[trips]
            costs = None if journeys.costs is None else journeys.costs[trips]
        if costs is None:
            gaps = embed(places.T) - embed(self.sites).take(sites, axis=0, mode="clip")
            costs = self.domain.distance(np.sqrt(np.square(gaps, order="C").sum(axis=1)))
        costs = np.where(sites < len(self.sites), np.minimum(costs, FAR), BLANK_MARK)
        return GroupedChunk(np.vstack([cells, costs]), weights, sites)


@dataclass(frozen=True)
class CountingRows(View):
    """Every row weighs `weight`, unless its person has so many that their even share is less."""

    weight: int

    def __call__(self, chunk: Chunk) -> Chunk:
        return Chunk(chunk.columns, chunk.weights.clip(0, max(self.weight, 0)))


def read_cells(data: Any, schema: Schema) -> tuple[Floats, Flags]:
    """For the rows' owner: (fields, n) cells as views see them, and which rows are regular."""
    domain = CheckedRows(schema.columns)
    rows = read_rows(data, domain, None, Owners(None))
    cells, statuses = clean(domain, rows.values, rows.has_text, rows.ownerless)
    if faults := domain.faults(FEW_CELLS):
        raise InputError(" ".join(faults))
    return cells, statuses != RowStatus.NO_PERSON


def read_points(data: Any, domain: Domain, columns: tuple[str, ...] | None) -> tuple[Floats, Flags]:
    """For the rows' owner: (n, d) points with zeros in place of bad ones, and which are usable."""
    rows = domain.normalised(read_coordinates(data, domain, columns))
    usable = np.asarray(np.isfinite(rows).all(axis=1))
    finite = rows.clip(-MAX_EXTENT, MAX_EXTENT)
    finite[~usable] = 0
    return finite, usable


def nearest_sites(domain: Domain, places: Floats, sites: Floats) -> Ints:
    """For each of (n, d) finite places that are already `normalised`, by that place alone."""
    return _nearest(domain.embed(places), domain.embed(sites))


def _nearest(rows: Floats, centers: Floats) -> Ints:
    origin = centers.mean(axis=0)
    scale = float(np.abs(centers - origin).max()) or 1.0
    columns = np.ascontiguousarray(((rows - origin) / scale).clip(-1e12, 1e12).T)
    return nearest(columns, (centers - origin) / scale)[0].astype(np.int64)
