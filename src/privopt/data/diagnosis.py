"""Exact diagnostics for the data holder. Nothing here is private, and no release calls it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import InitVar, dataclass, replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from privopt.data.causes import CAUSES, causes_for, first_unfit
from privopt.data.domains import Domain, RowStatus
from privopt.data.formats import delimited
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, Selector, Wanted, column_names
from privopt.data.formats.readers import read_pieces, reading
from privopt.data.identifiers import number_people
from privopt.data.inputs import Person, Unstated
from privopt.data.public.listing import scan
from privopt.data.schema import Schema, as_schema
from privopt.data.sources import snapshot
from privopt.data.sources.blocks import every_row
from privopt.data.sources.grouping import Buckets, gathered
from privopt.data.sources.opening import as_table, table_pieces, table_rows
from privopt.data.sources.reading import batch_rows
from privopt.data.sources.source import MemorySource, RawRows, usable
from privopt.errors import InputError
from privopt.numerics.arrays import Ints
from privopt.privacy.storage import FilePath

WARNING = "NOT PRIVATE: exact figures and cells, for the data holder alone. Do not publish them."
EXAMPLES = 3


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """`rows` counts rows by what would become of them, and `examples` shows some that have flaws.

    `people` have at least one usable row. `quoting` lists faults that would void the guarantee.
    """

    rows: dict[str, int]
    people: int
    most_rows: int
    examples: dict[str, list[str]]
    layouts: list[str]
    quoting: list[str]
    domain: InitVar[Domain | None] = None

    def __post_init__(self, domain: Domain | None) -> None:
        self._causes: dict[RowStatus, tuple[str, str]]
        object.__setattr__(self, "_causes", causes_for(domain) if domain else CAUSES)
        self._unfit: RowStatus
        object.__setattr__(self, "_unfit", first_unfit(domain) if domain else RowStatus.CLIPPED)

    @property
    def ready(self) -> bool:
        """Whether the quoting is sound and most rows are usable."""
        used = sum(self.rows[status.name.lower()] for status in RowStatus if status < self._unfit)
        return not self.quoting and 2 * used > sum(self.rows.values())

    def __repr__(self) -> str:
        lines = [WARNING, "", *self.layouts, *self.quoting]
        if not self.quoting:
            lines.append(
                f"{sum(self.rows.values()):,} rows. {self.people:,} people have usable rows, "
                f"at most {self.most_rows:,} each."
            )
        for status, (cause, remedy) in self._causes.items():
            if count := self.rows[status.name.lower()]:
                outcome = "moved inside" if status <= RowStatus.CLIPPED else "dropped"
                lines.append(f"{count:,} would be {outcome}, for {cause}.")
                lines += [
                    f"    {example}" for example in self.examples.get(status.name.lower(), ())
                ]
                if 10 * count > sum(self.rows.values()):
                    lines.append(f"    {remedy}")
        return "\n".join([*lines, "", "Ready to release." if self.ready else "Not ready."])


def check(
    data: Any,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    domain: Domain | None = None,
    schema: Schema | Mapping[str, Any] | FilePath | None = None,
) -> Diagnosis:
    """Say exactly how a release would read the data. It spends nothing, and is NOT private.

    Give the `domain` of points, or the `schema` of a labelled table. With a schema, `columns` names
    the part of it to use.
    """
    if schema is not None and domain is None:
        domain = as_schema(schema)
        if names := column_names(columns):
            domain, columns = domain.select(names), None
    elif schema is not None or not isinstance(domain, Domain):
        raise InputError(
            "Give either domain, such as Box(lower, upper), or the schema of a labelled table."
        )
    table, wanted = as_table(data, domain, columns, person)
    file = table if isinstance(table, File) else None
    paths = file.paths() if file else []
    described = [_layout(file, path, wanted) for path in paths if file]
    layouts = [layout for layout, _ in described]
    quoting = [fault for _, faults in described for fault in faults]
    if quoting:  # The rows below such a fault cannot be told apart.
        return Diagnosis(
            {status.name.lower(): 0 for status in RowStatus}, 0, 0, {}, layouts, quoting
        )

    if file:
        counts, people, most_rows = _count_file(file, wanted)
    else:
        counts, people, most_rows = _count_rows(table_rows(table, wanted, person), domain)
    return Diagnosis(
        rows={status.name.lower(): int(counts[status]) for status in RowStatus},
        people=people,
        most_rows=most_rows,
        examples=_examples(file, wanted, counts),
        layouts=layouts,
        quoting=quoting,
        domain=domain,
    )


def _count_rows(rows: RawRows, domain: Domain) -> tuple[Ints, int, int]:
    """The rows by RowStatus, the people with a usable row, and the most that any of them has."""
    statuses = MemorySource(rows, domain).row_statuses()
    counts = np.bincount(statuses, minlength=len(RowStatus))
    if rows.people is None:
        return _one_each(counts)
    each = np.bincount(rows.people[usable(statuses)])
    return counts, int(np.count_nonzero(each)), int(each.max(initial=0))


def _count_file(file: File, wanted: Wanted) -> tuple[Ints, int, int]:
    """The same, in bounded memory."""
    counts, identified = np.zeros(len(RowStatus), np.int64), wanted.person is not None
    people = most = 0
    with closing(Buckets(snapshot.MEMORY)) as buckets:
        with table_pieces(file, wanted) as pieces:
            for rows in every_row(chain.from_iterable(pieces), wanted.domain, identified):
                counts += np.bincount(rows.statuses, minlength=len(RowStatus))
                if identified:
                    buckets.add(rows.take(np.flatnonzero(usable(rows.statuses))))
        for bucket in gathered([buckets]):
            each = np.bincount(number_people([rows.names for rows in bucket])[0])
            people, most = people + len(each), max(most, int(each.max(initial=0)))
    return (counts, people, most) if identified else _one_each(counts)


def _one_each(counts: Ints) -> tuple[Ints, int, int]:
    people = int(counts[: RowStatus.CLIPPED + 1].sum())
    return counts, people, min(people, 1)


def _layout(file: File, path: Path, wanted: Wanted) -> tuple[str, list[str]]:
    """A file's layout in words, and its faults of quoting."""
    with reading(path):
        try:
            found, below = scan(file, path, wanted)
        except InputError as error:
            raise InputError(f"{error}{_beginning(file, path)}") from None
        layout = f"{path}: columns {', '.join(repr(found.names[at]) for at in found.positions)}"
        if not found.separator:
            return f"{layout}.", []
        rows = below if delimited.may_wrap(file, path, found.separator) else ()
        faults = (
            f"{path}, line {line}: a quote opens and is not closed, so the rows below become one "
            'cell. Remove it, or quote the whole cell and double its quotes: "5"" tall".'
            for line, row in rows
            if any(_holds_rows(cell, found) for cell in row if "\n" in cell)
        )
        layout += f", on line {found.line}, separated by {found.separator!r}."
        return layout, list(islice(faults, EXAMPLES))


def _holds_rows(cell: str, found: Header) -> bool:
    """Whether a cell's later lines look like rows, and not like the rest of a note or address."""
    for line in cell.splitlines()[1:]:
        parts = line.split(found.separator)
        if len(parts) >= len(found.names) and any(map(str.isdigit, parts[found.positions[0]])):
            return True
    return False


def _beginning(file: File, path: Path) -> str:
    """The first few lines, which a release may not show."""
    with suppress(InputError):
        found, below = scan(file, path, Selector())
        rows = chain([found.names], (row for _, row in islice(below, EXAMPLES)))
        shown = (repr((found.separator or ",").join(row)[:200]) for row in rows)
        return "\n    ".join(["\nIt begins (NOT PRIVATE):", *shown])
    return ""


def _examples(file: File | None, wanted: Wanted, counts: Ints) -> dict[str, list[str]]:
    """Flaws are found by the quick reader. The slow one, which knows the lines, only follows it."""
    examples: dict[RowStatus, list[str]] = {status: [] for status in CAUSES if counts[status]}
    needed = np.minimum(counts, EXAMPLES) * np.isin(range(len(RowStatus)), list(examples))
    paths = file.paths() if file else []
    while file and paths and needed.any():
        path = paths.pop(0)
        with reading(path):
            found, below = scan(file, path, wanted)
            rows, passed = filter(itemgetter(1), below), 0
            for number, status in _flaws(file, path, wanted, needed):
                line, row = next(islice(rows, number - passed, None))
                passed = number + 1
                if needed[status] and any(map(str.strip, row)):
                    text = (found.separator or ",").join(row)[:120]
                    examples[status].append(f"{path}, {found.place(line)}: {text!r}")
                    needed[status] -= 1
    return {status.name.lower(): shown for status, shown in examples.items()}


def _flaws(file: File, path: Path, wanted: Wanted, needed: Ints) -> Iterator[tuple[int, RowStatus]]:
    """The rows whose status is still `needed`, numbered from 0 among all but the empty lines."""
    domain, first = wanted.domain, 0
    pieces = read_pieces(file, path, wanted, domain.dimension, domain, batch_rows(domain.dimension))
    whole = (replace(table, spreadsheet=False) for table in chain.from_iterable(pieces))
    for rows in every_row(whole, domain, wanted.person is not None):
        for at in np.flatnonzero(needed[rows.statuses]).tolist():
            yield first + at, RowStatus(rows.statuses[at])
        if not needed.any():
            return
        first += len(rows.statuses)
