"""Public costs of travel from origins to sites, and matching their labels to a release's."""

import re
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from privopt.data.formats.files import File, Stamps, as_file
from privopt.data.formats.header import plain
from privopt.data.inputs import kind_of
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.storage import FilePath

# The greatest cost stands for "no route" if it is both huge and far above every other. It is
# refused as unclear if it is only far above them, or is huge and well above them.
HUGE, FAR_ABOVE, WELL_ABOVE = 999, 100, 3
# Costs can still be squared and summed.
LARGEST_COST = 1e100

COLUMNS = """
    origin, site, cost : str, optional
        The columns that hold the origin, the site's name and the cost. They are needed only if
        the usual names, such as from_id, to_id and travel_time, do not settle it.
"""


class Origins(NamedTuple):
    """Where a release's people start from. `numbered` points belong to that one release."""

    names: tuple[str, ...]
    points: Floats
    numbered: bool


@documented(names=COLUMNS)
class Travel:
    """A public table of travel costs, such as drive times, from origins to sites.

    Pass it as ``travel=`` to use its costs in place of straight-line distance. The origins are the
    identifiers of a release's `Zones`, and the table then serves every release on those zones. For
    any other release they are the coreset's points, numbered from 1, and the table serves that
    release alone. See :doc:`/reference/travel`.

    Parameters
    ----------
    source : path, File, data frame or array
        A table with a row for each pair of origin and site, or with a row for each origin and a
        column for each site. Origins and sites are matched by name. A pair that is missing, blank
        or infinite has no route. An array is read by position: it has a row for each of
        ``cs.origins``, and a column for each candidate and then each existing site.
    {names}
    unit : str, optional
        The unit of the costs, such as "min". It labels the results, and converts nothing.
    no_route : float, optional
        Costs of this size or more mean that there is no route, and ``math.inf`` says that every
        cost is real. By default, a cost of 999 or more means no route if it is 100 times all the
        lesser costs, and a table with a smaller but still suspicious jump is refused.

    Attributes
    ----------
    origins, sites : tuple of str, or None
        The names in the table, or None for an array.
    costs : ndarray of shape (n_origins, n_sites)
        The costs, which are infinite where there is no route.

    Examples
    --------
    >>> pairs = {"from": ["N", "N", "S"], "to": ["Mill", "Ford", "Ford"], "minutes": [6, 19, 4]}
    >>> drive = po.Travel(pairs, unit="min")
    >>> drive.origins, drive.sites
    (('N', 'S'), ('Mill', 'Ford'))
    >>> drive.costs.tolist()
    [[6.0, 19.0], [inf, 4.0]]
    """

    def __init__(
        self,
        source: Any,
        *,
        origin: str | None = None,
        site: str | None = None,
        cost: str | None = None,
        unit: str | None = None,
        no_route: float | None = None,
    ) -> None:
        if unit is not None and not (isinstance(unit, str) and unit.strip()):
            raise InputError(f"unit must be a word, such as 'min', not {unit!r}.")
        if no_route is not None and not (isinstance(no_route, Real) and no_route > 0):
            raise InputError(f"no_route must be a positive number, not {no_route!r}.")
        self.unit = unit
        self.origins: tuple[str, ...] | None = None
        self.sites: tuple[str, ...] | None = None
        self._faults: dict[int, str] = {}
        self._guessed = self._wide = False
        self._matched: tuple[Origins, Ints] | None = None
        # What a saved plan needs, to find the table and read it again.
        self.source: tuple[File, Stamps, dict[str, Any]] | None = None
        if kind_of(source) == "file":
            options = {"origin": origin, "site": site, "cost": cost, "no_route": no_route}
            self.source = (file := as_file(source)), file.stamps(), options | {"unit": unit}
        if kind_of(source) == "spark":
            raise InputError("Save a Spark table of travel costs as Parquet, and give its path.")
        if kind_of(source) in ("file", "frame"):
            # Imported here, so that questions about distance do not wait for Arrow.
            from privopt.data.public.travel_tables import Layout, read_matrix

            layout = Layout(origin, site, cost)
            matrix = read_matrix(source, layout)
            self.origins, self.sites = matrix.origins.names(), matrix.sites.names()
            self.costs, self._faults, self._guessed = matrix.costs, matrix.faults, layout.guessed
            self._wide = layout.sites is not None and no_route is None
            self.costs[np.isnan(self.costs)] = np.inf
        else:
            self.costs = _array(source)
        _drop_stand_ins(self.costs, no_route)
        self.costs.flags.writeable = False

    def columns(self, labels: Sequence[str] | None, count: int) -> Ints:
        """The column of each of `count` sites, which have no labels if they came as an array.

        :meta private:
        """
        if self.sites is None:
            return np.arange(count)
        if labels is None:
            raise InputError(
                "The travel table finds sites by name, and bare coordinates have none. Give a "
                "list of sites with names, or a plan made from one; or give the costs as an array."
            )
        if repeated := [label for label, times in Counter(labels).items() if times > 1]:
            raise InputError(
                f"Several sites are called {repeated[0]!r}. To use travel costs, give each "
                "candidate and existing site its own name."
            )
        columns = _match(labels, self.sites)
        for label, column in zip(labels, columns, strict=True):
            if column < 0:
                raise InputError(
                    f"The travel table lacks the site {label!r}: its sites are "
                    f"{_some(self.sites)}. It needs every site's name, if only beside a blank "
                    "cost. Set origin, site and cost if it was read from the wrong columns."
                )
            if column in self._faults:
                raise InputError(self._faults[column])
        if self._guessed and 0 not in columns and self._first_column_may_be_origins():
            raise InputError(
                f"The travel table's origins could be its row numbers or {self.sites[0]!r}. "
                "To say which, set origin."
            )
        if self._wide and len(columns) < len(self.sites):
            # A column of something else, such as population, may have hidden a stand-in.
            used = self.costs[:, columns]
            top, rest = _greatest(used)
            if _may_stand_in(top, rest) and np.count_nonzero(used == top) > 1:
                raise _unclear(top, rest)
        return columns

    def table(self, origins: Origins, columns: Ints, wanted: Ints | slice = slice(None)) -> Floats:
        """The costs from the `wanted` origins, which are infinite where there is no route.

        :meta private:
        """
        rows = self._rows(origins)[wanted]
        table = self.costs[np.ix_(rows, columns)]
        table[rows < 0] = np.inf
        return table

    def _rows(self, origins: Origins) -> Ints:
        if self._matched is not None:
            earlier, rows = self._matched
            same = earlier.names == origins.names
            if same and np.array_equal(earlier.points, origins.points):
                return rows
            if earlier.numbered or origins.numbered or (self.origins is None and not same):
                raise InputError(
                    "These travel costs start from the points of another release. Compute costs "
                    "from this one's `origins` and pass them as travel=, or pass `plan.all_sites` "
                    "for plain distance. A table by zone serves every release of those zones."
                )
        labels = self.origins
        rows = np.arange(len(origins.names)) if labels is None else _origin_rows(origins, labels)
        self._matched = origins, rows
        return rows

    def _first_column_may_be_origins(self) -> bool:
        first, labels = self.costs[:, 0], self.origins or ()
        counts_rows = labels[-1] in (str(len(labels) - 1), str(len(labels)))
        distinct = len(np.unique(first)) == len(first) and (first == first.round()).all()
        return counts_rows and bool(distinct or 0 in self._faults)

    def __repr__(self) -> str:
        unit = f", in {self.unit}" if self.unit else ""
        return f"<Travel from {len(self.costs):,} origins to {self.costs.shape[1]:,} sites{unit}>"


@documented(names=COLUMNS)
def read_travel(
    source: File | FilePath,
    points: int,
    sites: Sequence[str],
    *,
    origin: str | None = None,
    site: str | None = None,
    cost: str | None = None,
) -> Floats:
    r"""Read the travel costs from a coreset's numbered points to some sites, as an array.

    `Travel` reads the same files, and is usually more convenient: it also serves zones, and matches
    the sites by name for you.

    Parameters
    ----------
    source : path or File
        The table. Its origins are the coreset's points, numbered from 1.
    points : int
        The number of points in the coreset.
    sites : list of str
        The names of the sites, in the order wanted.
    {names}

    Returns
    -------
    ndarray of shape (points, len(sites))
        The costs, which are infinite where there is no route.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("times.csv").write_text("point,Mill,Ford\n1,6,19\n2,17,4\n")
    >>> po.read_travel("times.csv", 2, ["Ford", "Mill"]).tolist()
    [[19.0, 6.0], [4.0, 17.0]]
    """
    travel = Travel(source, origin=origin, site=site, cost=cost)
    origins = Origins(tuple(str(row + 1) for row in range(points)), np.empty(0), numbered=True)
    return travel.table(origins, travel.columns(sites, len(sites)))


def _array(source: Any) -> Floats:
    try:
        costs = np.array(source, np.float64)
    except (TypeError, ValueError, OverflowError):
        costs = np.empty(0)
    if costs.ndim != 2:
        raise InputError("travel must be a Travel, a file, a data frame or a 2-d array of numbers.")
    if (costs < 0).any():
        raise InputError("travel must hold no negative cost. Where there is no route, give inf.")
    costs[np.isnan(costs) | np.ma.getmask(source)] = np.inf
    return costs


def _drop_stand_ins(costs: Floats, no_route: float | None) -> None:
    """Some tools write a huge cost for a missing route, which would swamp any mean."""
    costs[costs >= min(no_route or np.inf, LARGEST_COST)] = np.inf
    if no_route is not None:
        return
    top, rest = _greatest(costs)
    while top >= HUGE and top >= FAR_ABOVE * rest > 0:
        costs[costs > rest] = np.inf
        top, rest = _greatest(costs)
    if _may_stand_in(top, rest):
        raise _unclear(top, rest)


def _greatest(costs: Floats) -> tuple[float, float]:
    """The greatest finite cost, and the greatest that is clearly less."""
    top = float(costs.max(initial=0, where=costs < np.inf))
    return top, float(costs.max(initial=0, where=costs < 0.9 * top))


def _may_stand_in(top: float, rest: float) -> bool:
    return top >= (WELL_ABOVE if top >= HUGE else FAR_ABOVE) * rest > 0


def _unclear(top: float, rest: float) -> InputError:
    return InputError(
        f"The travel costs jump from {rest:g} to {top:g}, which may stand for a missing route. If "
        f"so, leave those pairs blank or use Travel(..., no_route={top:g}). If it is a real cost, "
        "use Travel(..., no_route=math.inf)."
    )


def _origin_rows(origins: Origins, labels: Sequence[str]) -> Ints:
    """Each origin's row, or -1 if the table has no route from it."""
    names, rows = origins.names, _match(origins.names, labels)
    strays = [labels[at] for at in np.setdiff1d(np.arange(len(labels)), rows) if labels[at]]
    if origins.numbered and (strays or rows[-1] < 0):
        fault = f"has the origin {strays[0]!r}" if strays else f"lacks the point {len(names)}"
        raise InputError(
            f"The travel table {fault}, but this release's points run from 1 to {len(names)}. "
            "Compute costs for its `origins`, which `privopt points` writes, and list the last "
            "even if it has no route. Set origin if the wrong column was read."
        )
    missing = [names[at] for at in np.flatnonzero(rows < 0)]
    if "0" in strays and str(len(labels)) in missing:
        raise InputError(
            "The travel table's origins count from 0, but the zones' ids count from 1. "
            "Label its rows with the ids."
        )
    # Beside strays, a missing origin may only be misspelt.
    if 2 * len(missing) > len(names) or (missing and strays):
        raise InputError(
            f"The travel table has only {len(names) - len(missing):,} of the {len(names):,} "
            f"origins. It lacks {_some(missing)}, and has {_some(strays or labels)}. Set origin "
            "to the column of their ids. If they have no route, list each with a blank cost."
        )
    return rows


def _match(wanted: Sequence[str], labels: Sequence[str]) -> Ints:
    """Each wanted name's place among the labels, or -1. An exact spelling comes first."""
    places = {label: at for at, label in enumerate(labels)}
    found = np.array([places.get(name, -1) for name in wanted], np.int64)
    if (found >= 0).all():
        return found
    spare: dict[str, list[int]] = {}
    for at in np.setdiff1d(np.arange(len(labels)), found).tolist():
        spare.setdefault(_loosely(labels[at]), []).append(at)
    keys = {at: _loosely(wanted[at]) for at in np.flatnonzero(found < 0).tolist()}
    times = Counter(keys.values())
    for at, key in keys.items():
        if similar := spare.get(key):
            if len(similar) > 1 or times[key] > 1:
                raise InputError(
                    f"It is unclear whether the travel table's {labels[similar[0]]!r} means "
                    f"{wanted[at]!r}, since other names are as like it. Spell them exactly."
                )
            found[at] = similar[0]
    return found


def _loosely(label: str) -> str:
    """Spreadsheets and data frames turn 007 into 7.0, and 0101.10 into 101.1."""
    number = re.fullmatch(r"0*(\d+?)(?:\.(\d*?)0*)?", text := plain(label).removeprefix("'"))
    return f"{number[1]}.{number[2] or ''}" if number else text


def _some(labels: Sequence[str]) -> str:
    return ", ".join(repr(label[:40]) for label in labels[:3]) + "..." * (len(labels) > 3) or "none"
