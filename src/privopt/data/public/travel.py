"""Reading a public table of travel costs from a coreset's points to sites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from privopt.data import parsing
from privopt.data.formats.files import File, as_file
from privopt.data.formats.header import Names, Selector, in_words, plain
from privopt.data.formats.readers import read_pieces, reading_public
from privopt.data.public.decoding import check_decoded
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import FilePath

# In order of preference. ArcGIS puts "1 - North" under Name, beside a column of destinations.
POINT_COLUMNS = ("point", "origin", "origin id", "from", "from id", "input id")
SITE_COLUMNS = ("site", "destination", "destination id", "to", "to id", "target id", "name")
# A column with one of these in its name could be the cost.
COST_WORDS = re.compile(
    r"cost|time|duration|minute|mins?\b|second|hour|dist(?!rict)|length|km|mile|met(er|re)"
)


def read_travel(
    source: File | FilePath,
    points: int,
    sites: Sequence[str],
    *,
    origin: str | None = None,
    site: str | None = None,
    cost: str | None = None,
) -> Floats:
    """The (points, len(sites)) costs from each of a coreset's points to each named site.

    The table has a column of points, numbered from 1. Then it has either a column for each site,
    or a row for each pair with columns for the site and the cost. Other sites are ignored.
    `origin`, `site` and `cost` name those columns, where the usual names do not settle it.
    """
    file = as_file(source)
    column_of = {plain(name): column for column, name in enumerate(sites)}
    if len(column_of) < len(sites):
        raise InputError("To use travel costs, give each candidate and existing site its own name.")
    costs = np.full((points, len(sites)), np.nan)
    given = np.zeros(costs.shape, np.int64)
    for path in file.paths():
        selector = _Shape(sites, origin, site, cost)
        with reading_public(path):
            runs = list(chain.from_iterable(read_pieces(file, path, selector, 1, None, 2**16)))
        table = pa.concat_tables(run.columns for run in runs)
        origins, *others = (parsing.simplified(column) for column in table.columns)
        numbers, has_text = parsing.numbers(origins, parsing.Marks("thousands"))
        listed = ~np.isnan(numbers) | has_text
        if (wrong := listed & ~np.isin(numbers, np.arange(1, points + 1))).any():
            raise InputError(
                f"{path} has the point {origins[int(wrong.argmax())]}, but this release's points "
                f"run from 1 to {points}. Compute costs for the file that `privopt points` writes."
            )
        if selector.long:
            named = others[0].cast(pa.string()).fill_null("").dictionary_encode()
            known = []
            for name in named.dictionary.to_pylist():
                check_decoded(name, path)
                known.append(column_of.get(plain(name), -1))
            parts = [(np.array(known, np.int64)[named.indices.to_numpy()], others[1])]
        else:
            parts = [(np.full(len(origins), at), others[at]) for at in range(len(sites))]
        for columns, column in parts:
            used = listed & (columns >= 0)
            pairs = numbers[used].astype(np.int64) - 1, columns[used]
            costs[pairs] = parsing.numbers(column, runs[0].marks)[0][used]
            np.add.at(given, pairs, 1)
    if (wrong := (given != 1) | ~(np.isfinite(costs) & (costs >= 0))).any():
        point, site = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"{', '.join(file.patterns)} must give exactly one cost, a number from 0, for point "
            f"{point + 1} and site {sites[site]!r}. Where there is no route, give a large one. "
            "Set decimal if costs look like 1,234."
        )
    return costs


@dataclass
class _Shape(Selector):
    """Selects the points and then the costs, and remembers which shape the table has."""

    sites: Sequence[str]
    origin: str | None
    site: str | None
    cost: str | None
    long: bool = False

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        origin = names.find(*(POINT_COLUMNS if self.origin is None else [self.origin]))
        if self.site is None and self.cost is None:
            wide = [at for site in self.sites if (at := names.find(site)) is not None]
            # pandas leaves its index unnamed. Beside any other column, that may just count rows.
            if origin is None and len(header) == len(wide) + 1 and not header[0]:
                origin = 0
            if origin is not None and len({*wide} - {origin}) == len(self.sites):
                return [origin, *wide]
        site = names.find(*(SITE_COLUMNS if self.site is None else [self.site]))
        if origin is None or site is None:
            return None
        cost = _cost_column(header, [origin, site]) if self.cost is None else names.find(self.cost)
        if cost is None:
            return None
        if len({origin, site, cost}) < 3:
            raise InputError("origin, site and cost must name three different columns.")
        self.long = True
        return [origin, site, cost]

    def describe(self) -> str:
        origin = self.origin or "point"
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
