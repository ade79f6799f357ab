"""Reading a public table of travel costs from a coreset's points to sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from privopt.data import parsing
from privopt.data.formats.files import File, as_file
from privopt.data.formats.header import Names, Selector, plain
from privopt.data.formats.readers import read_pieces
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import FilePath

POINT_COLUMNS = ("point", "origin", "origin id", "from", "from id")
SITE_COLUMNS = ("site", "name", "destination", "destination id", "to", "to id")
COST_COLUMNS = ("cost", "total cost", "travel time", "minutes", "time", "duration", "distance")


def read_travel(source: File | FilePath, points: int, sites: Sequence[str]) -> Floats:
    """The (points, len(sites)) costs from each of a coreset's points to each named site.

    Points are numbered from 1. The table has a `point` column, and then either a column for each
    site, or a `site` and a `cost` column with a row for each pair. Other sites are ignored.
    """
    file = as_file(source)
    column_of = {plain(name): column for column, name in enumerate(sites)}
    if len(column_of) < len(sites):
        raise InputError("To use travel costs, give each candidate and existing site its own name.")
    costs = np.full((points, len(sites)), np.nan)
    given = np.zeros(costs.shape, np.int64)
    for path in file.paths():
        selector = _Shape(sites)
        runs = list(chain.from_iterable(read_pieces(file, path, selector, 1, None, rows=2**16)))
        table = pa.concat_tables(run.columns for run in runs)
        origin, *others = (parsing.simplified(column) for column in table.columns)
        numbers, has_text = parsing.numbers(origin, parsing.Marks("thousands"))
        listed = ~np.isnan(numbers) | has_text
        if (wrong := listed & ~np.isin(numbers, np.arange(1, points + 1))).any():
            raise InputError(
                f"{path} has the point {origin[int(wrong.argmax())]}, but this release's points "
                f"run from 1 to {points}. Compute costs for the file that `privopt points` writes."
            )
        if selector.long:
            named = others[0].cast(pa.string()).fill_null("").dictionary_encode()
            known = [column_of.get(plain(name), -1) for name in named.dictionary.to_pylist()]
            parts = [(np.array(known, np.int64)[named.indices.to_numpy()], others[1])]
        else:
            parts = [(np.full(len(origin), at), others[at]) for at in range(len(sites))]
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
    long: bool = False

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        for long, others in (
            (False, [(site,) for site in self.sites]),
            (True, [SITE_COLUMNS, COST_COLUMNS]),
        ):
            found = [names.find(*choices) for choices in [POINT_COLUMNS, *others]]
            if None not in found:
                self.long = long
                return [position for position in found if position is not None]
        return None

    def describe(self) -> str:
        return "the columns point, site and cost, or point and a column for every site's name"
