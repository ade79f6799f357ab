"""Exact diagnostics for the data holder. Nothing here is private, and no release calls it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import InitVar, dataclass, field, replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import gate
from privopt.data.causes import CAUSES, EXAMPLES, WARNING, causes_for, first_unfit
from privopt.data.checked_rows import CheckedRows
from privopt.data.domains import Domain, RowStatus
from privopt.data.edges.diagnosis import GraphDiagnosis, check_graph
from privopt.data.formats import delimited
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, Selector, Wanted, column_names
from privopt.data.formats.readers import has_empty_rows, reading
from privopt.data.inputs import Counting, Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.public.listing import scan
from privopt.data.region import reading_in
from privopt.data.schema import Schema, as_schema
from privopt.data.sources import snapshot
from privopt.data.sources.blocks import People, every_row
from privopt.data.sources.census import Census
from privopt.data.sources.grouping import Buckets, gathered, whole_people
from privopt.data.sources.opening import as_table, counted_rows, table_pieces
from privopt.data.sources.reading import path_pieces
from privopt.data.sources.records import Records
from privopt.data.sources.source import MemorySource, RawRows, usable
from privopt.data.zones import Zones
from privopt.docstrings import documented
from privopt.errors import InputError, RefusedInputError
from privopt.numerics.arrays import Bytes, Ints
from privopt.privacy.storage import FilePath


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `check` found. It is exact and NOT private, so do not publish it.

    Print it for a report in words.

    Attributes
    ----------
    ready : bool
        Whether the input would not be refused, and most rows are usable. With a schema: whether it
        would not be refused, has some people, and has no `faults`.
    refusal : str or None
        Why a release would refuse the input, or None if it would not.
    rows : dict of str to int
        The number of rows of each kind. All are 0 if a refusal stopped the reading.

        - Used as they are: "usable".
        - Moved into the domain: "just_outside" and "clipped".
        - Dropped: "outside" a region, "swapped" longitude and latitude, a "blank" coordinate,
          "text" in place of a number, and "no_person" for no usable identifier.

        With a schema only the "no_person" rows are dropped, and an unlisted label or code counts
        as "text".
    people : int
        The number of people who have at least one usable row.
    most_rows : int
        The most usable rows that any one person has.
    examples : dict of str to list of str
        For a file, up to three rows of each bad kind, with their line numbers. The keys are those
        of `rows`, "refused" for the cause of a refusal, and "label of COLUMN" for `unlisted`.
    layouts : list of str
        For each file, the columns that were found, the header's line and the separator.
    quoting : list of str
        The lines on which a quote opens and does not close, if the input is refused for that.
    unlisted : dict of str to int
        For each column in ``by``, the number of rows whose label is not listed.
    strays : dict of str to dict, or None
        With a schema, each column's number of blank, unlisted and out-of-bounds cells, by kind.
    faults : list of str
        With a schema, the columns that cannot be read, and how to mend each.

    Examples
    --------
    >>> table = {"age": [34, None, 150], "sex": ["F", "M", "M"]}
    >>> found = po.check(table, schema={"age": po.Range(0, 120), "sex": ["F", "M"]}, person=None)
    >>> found.ready, found.strays
    (True, {'age': {'(above 120)': 1, '(blank)': 1}})
    """

    rows: dict[str, int]
    people: int
    most_rows: int
    examples: dict[str, list[str]]
    layouts: list[str]
    quoting: list[str]
    refusal: str | None = None
    unlisted: dict[str, int] = field(default_factory=dict)
    strays: dict[str, dict[str, int]] | None = None
    faults: list[str] = field(default_factory=list)
    domain: InitVar[Domain | None] = None

    def __post_init__(self, domain: Domain | None) -> None:
        self._causes: dict[RowStatus, tuple[str, str]]
        object.__setattr__(self, "_causes", causes_for(domain) if domain else CAUSES)
        self._unfit: RowStatus
        object.__setattr__(self, "_unfit", first_unfit(domain) if domain else RowStatus.CLIPPED)

    @property
    def ready(self) -> bool:
        """Whether the gate lets the data pass and most rows are usable."""
        if self.strays is not None:
            return self.refusal is None and self.people > 0 and not self.faults
        used = sum(self.rows[status.name.lower()] for status in RowStatus if status < self._unfit)
        return self.refusal is None and 2 * used > sum(self.rows.values())

    def __repr__(self) -> str:
        lines = [WARNING, "", *self.layouts]
        if self.refusal is not None:
            lines.append(f"A release would be refused. {self.refusal}")
            lines += [f"    {line}" for line in (*self.quoting, *self.examples.get("refused", ()))]
        if self.refusal is None or any(self.rows.values()):
            lines.append(
                f"{sum(self.rows.values()):,} rows. {self.people:,} people have usable rows, "
                f"at most {self.most_rows:,} each."
            )
        for status, (cause, remedy) in self._causes.items():
            if count := self.rows[status.name.lower()]:
                outcome = "moved inside" if status <= RowStatus.CLIPPED else "dropped"
                kept = self.strays is not None and status != RowStatus.NO_PERSON
                said = (
                    f"have {cause}, and would be kept"
                    if kept
                    else f"would be {outcome}, for {cause}"
                )
                lines.append(f"{count:,} {said}.")
                lines += [
                    f"    {example}" for example in self.examples.get(status.name.lower(), ())
                ]
                if 10 * count > sum(self.rows.values()) and not kept:
                    lines.append(f"    {remedy}")
        for name, count in self.unlisted.items():
            if count:
                lines.append(
                    f"{count:,} have a label of {name!r} that is not listed, and would count with "
                    "the blanks."
                )
                lines += [f"    {line}" for line in self.examples.get(f"label of {name}", ())]
        for name, counts in (self.strays or {}).items():
            lines.append(
                f"In {name!r}: " + ", ".join(f"{n:,} {kind}" for kind, n in counts.items())
            )
        return "\n".join(
            [*lines, *self.faults, "", "Ready to release." if self.ready else "Not ready."]
        )


@documented()
def check(
    data: Any,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    crs: Any = None,
    zone: str | None = None,
    by: Mapping[str, Iterable[Any]] | None = None,
    weight: str | int | None = None,
    most: float | None = None,
    schema: Schema | Mapping[str, Any] | FilePath | None = None,
    vertices: Iterable[Any] | None = None,
    n_vertices: int | None = None,
    weighted: bool = False,
) -> Diagnosis | GraphDiagnosis:
    """Show exactly how a release would read the data. The result is NOT private.

    This runs the same reading code as a release, and spends no budget. The result has exact counts
    and quotes rows, so it is for the data holder alone. Do not publish it, or choose the domain
    from it.

    Give the arguments that you will give to the release, with one of `domain`, `schema`,
    `vertices` and `n_vertices`.

    Parameters
    ----------
    {table}
    columns : list of str, optional
        The coordinate columns, in the domain's order. With `schema`, the part of it to check. For a
        graph, the columns of the edge list.
    {people}
    domain : Region, Zones, Box, Ball or Sphere, optional
        The domain, for a table of points.
    {crs}
    zone, by, weight, most : optional
        As for `coreset`.
    schema : Schema, dict or path, optional
        The schema, for a table of labels, numbers and dates.
    vertices : iterable, optional
        The public names of the vertices, if `data` is the edges of a graph.
    n_vertices : int, optional
        In place of `vertices`, their number, if they are numbered from 0.
    weighted : bool, default False
        Whether the graph's edges have weights.

    Returns
    -------
    Diagnosis
        The counts, examples of bad rows, and any refusal. A refusal is reported here, not raised.
        For a graph the result has only ``ready``, ``refusal``, ``rows``, ``examples`` and
        ``edges``, the number of edges that are kept.

    Examples
    --------
    >>> visits = {"patient": ["a", "a", "b"], "lon": [10.1, 10.2, None], "lat": [50.1, 50.2, 50.3]}
    >>> town = po.Region(west=10, south=50, east=11, north=51)
    >>> found = po.check(visits, person="patient", domain=town)
    >>> found.ready, found.people, found.rows["blank"]
    (True, 1, 1)
    """
    if (vertices is not None or n_vertices is not None) and domain is None and schema is None:
        graph: dict[str, Any] = {"vertices": vertices, "n_vertices": n_vertices, "columns": columns}
        return check_graph(data, weighted=weighted, **graph)
    if schema is not None and domain is None:
        domain = as_schema(schema)
        if names := column_names(columns):
            domain, columns = domain.select(names), None
        domain = CheckedRows(domain.columns)
    elif schema is not None or not isinstance(domain, Domain):
        raise InputError(
            "Give either domain, such as Box(lower, upper), the schema of a labelled table, "
            "or the vertices of a graph."
        )
    owners, counting = Owners(person, identifiers, unidentified), Counting.parse(by, weight, most)
    domain = reading_in(domain, crs)
    zones = domain if isinstance(domain, Zones) else None
    if zones or zone is not None or counting.by or counting.weight is not None:
        domain = Records(domain, zones, zone, counting)
    table, wanted = as_table(data, domain, columns, owners)
    file = table if isinstance(table, File) else None
    counts, people, most_rows = np.zeros(len(RowStatus), np.int64), 0, 0
    layouts, census, refusal = list[str](), None, None
    try:
        if file:
            layouts += (_layout(file, path, wanted) for path in file.paths())
            counts, people, most_rows = _count_file(file, wanted, census := Census(owners))
        else:
            rows, census = counted_rows(table, wanted, owners)
            counts, people, most_rows = _count_rows(rows, domain)
        if census is not None:
            census.judge()
    except RefusedInputError as error:
        refusal = gate.problem_of(error)
    table_facts: dict[str, Any] = {}
    if isinstance(domain, CheckedRows):
        table_facts = {"strays": domain.strays(), "faults": domain.faults()}
    examples = _examples(file, wanted, owners, counts)
    shown = _refused_lines(file, wanted, refusal) if file and refusal and layouts else []
    if refusal and census and census.spelled_twice:
        shown.append("For one: " + ", ".join(map(repr, census.spelled_twice[:EXAMPLES])))
    quoting = shown if refusal and gate.STRAY_QUOTE in refusal else []
    unlisted = {}
    for name, labels in ({} if refusal else counting.by).items():
        # No label drops a row, so only reading the column by itself shows a slip in its list.
        alone: Any = check(data, schema={name: [*labels, None]}, person=None)
        unlisted[name] = alone.rows["text"]
        examples[f"label of {name}"] = alone.examples.get("text", [])
    return Diagnosis(
        rows={status.name.lower(): int(counts[status]) for status in RowStatus},
        people=people,
        most_rows=most_rows,
        examples=examples | ({"refused": shown} if shown and not quoting else {}),
        layouts=layouts,
        quoting=quoting,
        refusal=refusal,
        unlisted=unlisted,
        domain=domain,
        **table_facts,
    )


def _count_rows(rows: RawRows, domain: Domain) -> tuple[Ints, int, int]:
    """The rows by RowStatus, the people with a usable row, and the most that any of them has."""
    ownerless = rows.ownerless if rows.people is None else rows.people < 0
    statuses = MemorySource(replace(rows, people=None, ownerless=ownerless), domain).row_statuses()
    counts = np.bincount(statuses, minlength=len(RowStatus))
    if rows.people is None:
        return _one_each(counts, domain)
    each = np.bincount(rows.people[usable(_as_released(statuses, domain))])
    return counts, int(np.count_nonzero(each)), int(each.max(initial=0))


def _count_file(file: File, wanted: Wanted, census: Census) -> tuple[Ints, int, int]:
    """The same, in bounded memory."""
    counts, identified = np.zeros(len(RowStatus), np.int64), census.owners.identified
    people = most = 0
    with closing(Buckets(snapshot.MEMORY)) as buckets:
        with table_pieces(file, wanted) as pieces:
            for rows in every_row(chain.from_iterable(pieces), wanted.domain, census):
                counts += np.bincount(rows.statuses, minlength=len(RowStatus))
                if identified:
                    rows = replace(rows, statuses=_as_released(rows.statuses, wanted.domain))
                    buckets.add(rows.take(np.flatnonzero(rows.statuses != RowStatus.NO_PERSON)))
        for bucket in gathered([buckets]):
            for whole, _ in whole_people(bucket, snapshot.MEMORY, census):
                assert isinstance(whole, People)
                most = max(most, int(np.bincount(whole.people).max(initial=0)))
                people += len(whole.names)
    return (counts, people, most) if identified else _one_each(counts, wanted.domain)


def _as_released(statuses: Bytes, domain: Domain) -> Bytes:
    """A release of whole rows keeps each that has an owner."""
    ownerless = statuses == RowStatus.NO_PERSON
    return statuses * ownerless if isinstance(domain, CheckedRows) else statuses


def _one_each(counts: Ints, domain: Domain) -> tuple[Ints, int, int]:
    every = np.arange(len(RowStatus), dtype=np.uint8)
    people = int(counts[usable(_as_released(every, domain))].sum())
    return counts, people, min(people, 1)


def _layout(file: File, path: Path, wanted: Wanted) -> str:
    with reading(path):
        try:
            found, _ = scan(file, path, wanted)
        except RefusedInputError:
            raise
        except InputError as error:
            raise InputError(f"{error}{_beginning(file, path)}") from None
    layout = f"{path}: columns {', '.join(repr(found.names[at]) for at in found.positions)}"
    if not found.separator:
        return f"{layout}."
    return f"{layout}, on line {found.line}, separated by {found.separator!r}."


def _refused_lines(file: File, wanted: Wanted, refusal: str) -> list[str]:
    """The first lines of a text file that its reader's rules refuse."""

    def lines(path: Path) -> Iterator[str]:
        found, below = scan(file, path, wanted)
        if gate.STRAY_QUOTE in refusal:
            for line in delimited.stray_quotes(file, path, found):
                yield f"{path}, line {line}: a quote opens and is not closed on that line."
        elif any(cause in refusal for cause in (gate.NOT_TEXT, gate.IS_UTF8, gate.SECOND_HEADER)):
            for line, row in below:
                used = [row[at] for at in found.positions if at < len(row)]
                if "".join(used).isascii() and not {*used} <= {*found.names}:
                    continue
                cells = pa.table([pa.array([cell], pa.large_string()) for cell in used], used)
                try:
                    gate.check_headers(cells, found.names, found.positions, path)
                    for column in cells.columns:
                        gate.check_text(column, path, file.encoding)
                except RefusedInputError:
                    yield _shown(path, found, line, row)

    for path in file.paths():
        if refusal.startswith(f"{path}: "):
            with suppress(InputError), reading(path):
                return list(islice(lines(path), EXAMPLES))
    return []


def _shown(path: Path, header: Header, line: int, row: list[str]) -> str:
    return f"{path}, {header.place(line)}: {_written(header, row)[:120]!r}"


def _written(header: Header, row: list[str]) -> str:
    """With the quotes that a cell needs, or a sound row would look broken."""
    separator = header.separator or ","
    return separator.join(
        '"{}"'.format(cell.replace('"', '""')) if separator in cell or "\n" in cell else cell
        for cell in row
    )


def _beginning(file: File, path: Path) -> str:
    """The first few lines, which a release may not show."""
    with suppress(InputError):
        found, below = scan(file, path, Selector())
        rows = chain([found.names], (row for _, row in islice(below, EXAMPLES)))
        shown = (repr(_written(found, row)[:200]) for row in rows)
        return "\n    ".join(["\nIt begins (NOT PRIVATE):", *shown])
    return ""


def _examples(
    file: File | None, wanted: Wanted, owners: Owners, counts: Ints
) -> dict[str, list[str]]:
    """Flaws are found by the quick reader. The slow one, which knows the lines, only follows it."""
    examples: dict[RowStatus, list[str]] = {status: [] for status in CAUSES if counts[status]}
    needed = np.minimum(counts, EXAMPLES) * np.isin(range(len(RowStatus)), list(examples))
    paths = file.paths() if file else []
    while file and paths and needed.any():
        path = paths.pop(0)
        # The slow reader may fail on a column that no release reads.
        with suppress(RefusedInputError), reading(path):
            found, below = scan(file, path, wanted)
            rows = filter(itemgetter(1), below) if has_empty_rows(found, wanted.domain) else below
            passed = 0
            for number, status in _flaws(file, path, wanted, owners, needed):
                line, row = next(islice(rows, number - passed, None))
                passed = number + 1
                if needed[status] and any(map(str.strip, row)):
                    examples[status].append(_shown(path, found, line, row))
                    needed[status] -= 1
    return {status.name.lower(): shown for status, shown in examples.items()}


def _flaws(
    file: File, path: Path, wanted: Wanted, owners: Owners, needed: Ints
) -> Iterator[tuple[int, RowStatus]]:
    """The rows whose status is still `needed`, numbered from 0 among all but the empty lines."""
    domain, first, pieces = wanted.domain, 0, path_pieces(file, path, wanted)
    whole = (replace(table, spreadsheet=False) for table in chain.from_iterable(pieces))
    for rows in every_row(whole, domain, Census(owners)):
        for at in np.flatnonzero(needed[rows.statuses]).tolist():
            yield first + at, RowStatus(rows.statuses[at])
        if not needed.any():
            return
        first += len(rows.statuses)
