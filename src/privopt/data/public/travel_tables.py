"""Reading a long or wide table of travel costs into a matrix, a part at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.data.formats.files import as_file
from privopt.data.formats.frames import frame_columns
from privopt.data.formats.header import Names, Selector, in_words, plain
from privopt.data.formats.readers import marks_for, read_pieces, reading_public
from privopt.data.inputs import kind_of
from privopt.data.public.decoding import check_decoded
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints

# In order of preference. ArcGIS puts "1 - North" under Name, beside a column of destinations.
ORIGIN_COLUMNS = ("point", "origin", "origin id", "from", "from id", "input id", "zone", "zone id")
SITE_COLUMNS = ("site", "destination", "destination id", "to", "to id", "target id", "name")
# A column with one of these in its name could be the cost.
COST_WORDS = re.compile(
    r"cost|time|duration|minute|mins?\b|second|hour|dist(?!rict)|length|km|mile|met(er|re)"
)
# Origins times sites: a matrix of 1.6 GB.
MAX_PAIRS = 200_000_000
PART_CELLS = 2**21


@dataclass
class Layout(Selector):
    """Selects the origins and then the costs, and remembers what it found.

    `sites` are a wide table's other columns. It is `guessed` if the origins' column is just the
    first, having no usual name.
    """

    origin: str | None
    site: str | None
    cost: str | None
    sites: list[str] | None = None
    guessed: bool = False

    @property
    def counts_index(self) -> bool:
        return True

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        origin = names.find(*(ORIGIN_COLUMNS if self.origin is None else [self.origin]))
        site = names.find(*(SITE_COLUMNS if self.site is None else [self.site]))
        if origin is not None and site is not None:
            cost = names.find(self.cost) if self.cost else _cost_column(header, [origin, site])
            if cost is not None:
                if len({origin, site, cost}) < 3:
                    raise InputError("origin, site and cost must name three different columns.")
                self.sites, self.guessed = None, False
                return [origin, site, cost]
        if self.site or self.cost or (origin is None and self.origin):
            return None
        others = [at for at, name in enumerate(header) if at != (origin or 0) and name.strip()]
        self.sites, self.guessed = [header[at] for at in others], origin is None
        return [origin or 0, *others] if others else None

    def describe(self) -> str:
        origin = self.origin or "origin"
        wanted = in_words([origin, self.site or "site", self.cost or "cost"])
        if self.site is None and self.cost is None:
            wanted += f", or {origin!r} and a column for every site's name"
        return f"{wanted} (set origin, site and cost to name others)"


def _cost_column(header: Sequence[str], taken: list[int]) -> int | None:
    found = [
        at for at, name in enumerate(header) if at not in taken and COST_WORDS.search(plain(name))
    ]
    if len(found) > 1:
        raise InputError(
            f"The travel cost could be any of {in_words([header[at] for at in found])}. "
            "Name one with cost=, or --travel-cost."
        )
    return found[0] if found else None


class Labels:
    """Numbers the distinct cells of a column, in the order in which they come."""

    def __init__(self) -> None:
        self.known = pa.array([], pa.large_string())

    def codes(self, column: pa.Array) -> Ints:
        encoded = column.dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        if pa.types.is_floating(distinct.type):
            distinct = parsing.from_objects(distinct.to_pylist())
        text = pc.utf8_trim_whitespace(distinct.cast(pa.large_string()).fill_null(""))
        new = text.filter(pc.invert(pc.is_in(text, self.known))).unique()
        self.known = pa.concat_arrays([self.known, new])
        return pc.index_in(text, self.known).to_numpy().astype(np.int64)[encoded.indices.to_numpy()]

    def names(self) -> tuple[str, ...]:
        names = tuple(self.known.to_pylist())
        for name in names:
            check_decoded(name, "The travel table")
        return names


class Matrix:
    """Costs by origin and site, with NaN for a pair that has not come.

    `faults` says what is wrong with a site's costs. That matters only once the site is used, since
    a wide table may have columns of other things.
    """

    def __init__(self) -> None:
        self.origins, self.sites = Labels(), Labels()
        self.faults: dict[int, str] = {}
        self._costs = np.empty((0, 0))

    @property
    def costs(self) -> Floats:
        return self._costs[: len(self.origins.known), : len(self.sites.known)]

    def add(self, part: pa.Table, sites: list[str] | None, marks: parsing.Marks) -> None:
        origins, *others = map(parsing.simplified, part.columns)
        rows = self.origins.codes(origins)
        if sites is None:
            blocks = [(self.sites.codes(others[0]), others[1])]
        else:
            codes = self.sites.codes(pa.array(sites))
            blocks = [(np.full(len(rows), at), others[n]) for n, at in enumerate(codes)]
        self._grow()
        for columns, cells in blocks:
            self._fill(rows, columns, cells, marks)

    def _fill(self, rows: Ints, columns: Ints, cells: pa.Array, marks: parsing.Marks) -> None:
        values, has_text = parsing.numbers(cells, marks)
        unusable = has_text | (values < 0)
        values = np.where(values >= 0, values, np.inf)
        flat, places = self._costs.reshape(-1), rows * self._costs.shape[1] + columns
        earlier = flat[places]
        flat[places] = values
        repeated = (flat[places] != values) | (~np.isnan(earlier) & (earlier != values))
        wrong = np.flatnonzero(unusable | repeated)
        for at in wrong[np.unique(columns[wrong], return_index=True)[1]]:
            origin, site = self.origins.known[rows[at]], self.sites.known[columns[at]]
            pair = f"origin {origin.as_py()!r} and site {site.as_py()!r}"
            self.faults.setdefault(
                int(columns[at]),
                f"The travel table has {str(cells[at])[:40]!r} for {pair}. Give a number from 0, "
                "or a blank where there is no route. Set decimal if costs look like 1,234."
                if unusable[at]
                else f"The travel table has several costs for {pair}. Give exactly one cost for a "
                "pair, or set origin and site if these are the wrong columns.",
            )

    def _grow(self) -> None:
        old, needed = self._costs, (len(self.origins.known), len(self.sites.known))
        if needed[0] * needed[1] > MAX_PAIRS:
            raise InputError(
                f"The travel table has at least {needed[0]:,} origins and {needed[1]:,} sites, "
                f"which is over {MAX_PAIRS:,} pairs. Keep only the sites that you will ask about."
            )
        # A little to spare saves most of the copying.
        shape = [
            has if has >= n else max(n, has + has // 8)
            for has, n in zip(old.shape, needed, strict=True)
        ]
        if tuple(shape) != old.shape:
            self._costs = np.full(shape, np.nan)
            self._costs[: len(old), : old.shape[1]] = old


def read_matrix(source: Any, layout: Layout) -> Matrix:
    matrix = Matrix()
    if kind_of(source) == "file":
        file = as_file(source)
        for path in file.paths():
            with reading_public(path):
                runs = chain.from_iterable(read_pieces(file, path, layout, 1, None, 2**14))
                first = next(runs)
                for part in _parts(run.columns for run in chain([first], runs)):
                    matrix.add(part, layout.sites, first.marks)
        return matrix
    if hasattr(source, "iloc") and source.index.names == [None]:
        # The index that pandas makes up only counts rows, and so labels nothing.
        counts = np.array_equal(source.index, np.arange(len(source)))
        source = source if counts else source.rename_axis("(index)")
    columns = frame_columns(source, layout)
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    step = PART_CELLS // len(columns) + 1
    for start in range(0, len(table), step):
        matrix.add(table.slice(start, step), layout.sites, marks_for(None, None))
    return matrix


def _parts(runs: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Runs joined up, since each part looks up all the labels so far."""
    held, cells = [], 0
    for run in filter(len, runs):
        held.append(run)
        if (cells := cells + run.num_rows * run.num_columns) >= PART_CELLS:
            yield pa.concat_tables(held)
            held, cells = [], 0
    if held:
        yield pa.concat_tables(held)
