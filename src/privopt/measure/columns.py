"""A release from a table whose every row counts, whatever its cells hold.

Marginals, synthesis, summaries and clustering all start here. The steps, each of which is optional:
count the people, probe what the columns hold, and find the common labels of `Labels()`. A `View`
then turns the rows into what a mechanism needs.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from privopt.data.causes import UNCLEAR, remedy
from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.schema import Bins, Column, Dates, Label, Labels, Numeric, Range, Schema
from privopt.data.sources.opening import as_table, source_of
from privopt.data.sources.records import PlacedRows
from privopt.data.sources.source import Chunk, RowSum, Source
from privopt.data.whole_rows import OTHER, Extra, WholeRows
from privopt.data.zones import Zones
from privopt.errors import InputError, UnusableDataError
from privopt.measure import statements
from privopt.measure.codes import FRACTIONAL, WHOLE, Kinds, Slots
from privopt.measure.probe import SEE_CHECK, STANDS_OUT, Probe, run_cheap_probe, stopped
from privopt.measure.session import Session
from privopt.measure.statistic import Histogram, Statistic, TotalWeight, View, checked
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.partition_selection import Selection, select_partitions
from privopt.privacy.statement import Statement
from privopt.privacy.unsealing import unsealed

Sealed = TypeVar("Sealed")

PEOPLE_SHARE = 0.005
# The probe aims for noise of this part of the people, within these shares of the budget. It may
# take more if it must tell whether a column is whole.
PROBE_NOISE, LEAST_PROBE, MOST_PROBE = 0.02, 0.001, {False: 0.015, True: 0.04}
# That is so if its whole numbers reach this many deviations, and its fractions neither that nor
# this part of them.
SEEN, FRACTION_PART = 3, 0.25
# Nothing fits a column if the cells that do are within this many deviations of none.
NONE_FIT = 6

WHOLE_ROWS_RULE = (
    "No cell drops a row. One that is blank, not listed or outside its bounds is counted as such."
)
ROWS_RULE = (
    "Figures count rows, and not people. A person's rows count as at most {} in all: if there are "
    "more, they are scaled down."
)
FOUND_RULE = "The labels of {} are those that enough people hold, by a noisy count."
NEEDS_DELTA = (
    "Labels() needs a delta, such as delta=1e-6 beside epsilon, and so does any ledger that pays "
    "for it. Or list the labels of {}."
)


@dataclass(frozen=True)
class Place:
    """Where the rows are, as for a coreset."""

    domain: Domain
    columns: tuple[str, ...] | None
    zone: str | None = None


@dataclass(frozen=True)
class _Viewed:
    """A statistic of the rows as some views show them."""

    statistic: RowSum
    views: tuple[View, ...]

    def __post_init__(self) -> None:
        if not all(isinstance(view, View) for view in self.views):
            raise TypeError("Only a View, which treats each row by itself, may see the rows.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.statistic.shape

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for view in self.views:
            chunk = view(chunk)
        self.statistic.add(chunk, totals)


@dataclass(frozen=True)
class _Spellings(Histogram):
    """Its size is private, and only partition selection may have it."""

    axis: int
    shape: tuple[int]

    def cells(self, chunk: Chunk) -> Ints:
        return chunk.columns[self.axis].astype(np.int64)


@dataclass
class _Fields(View):
    """The view that gives each field a column. Any place follows them.

    meanings: for a field that was read by its spelling, what each spelling is. They are private.
    """

    axes: list[int]
    width: int
    meanings: dict[int, Floats] = field(default_factory=dict)

    def __call__(self, chunk: Chunk) -> Chunk:
        if not self.meanings and self.axes == list(range(self.width)):
            return chunk
        columns = chunk.columns[[*self.axes, *range(self.width, len(chunk.columns))]]
        for at, meanings in self.meanings.items():
            columns[at] = meanings[columns[at].astype(np.intp)]
        return Chunk(columns, chunk.weights)


@dataclass(frozen=True)
class _ViewedSource:
    """As much of a Source as a Session uses."""

    source: Source
    views: tuple[View, ...]
    domain: Domain
    ahead = None

    def total(self, statistic: RowSum) -> Ints:
        return self.source.total(_Viewed(statistic, self.views))


class TableSession:
    """Open data. A *field* is a column with one way to read it, and a column may be in several.

    `kinds` start as they were `given`. `find_labels` replaces each `Labels()` with a list.
    """

    def __init__(
        self, source: Source, fields: Sequence[tuple[str, Column]], owners: Owners, meter: Meter
    ) -> None:
        self.names, self.kinds = [name for name, _ in fields], [kind for _, kind in fields]
        self.meter, self.people, self.deviation = meter, 0.0, 0.0
        self.whole = [isinstance(kind, Dates) for kind in self.kinds]
        self.fractions: dict[int, float] = {}  # The most people with one that a field may hide.
        self.given, self._source, self._owners = list(self.kinds), source, owners
        rows: Any = getattr(source.domain, "rows", source.domain)
        self._fields = _Fields([*map(rows.names.index, self.names)], len(rows.names))
        self._derived: list[View] = []
        self._rounding = 0.0
        self._vocabularies = {
            at: rows.vocabularies[name]
            for at, name in enumerate(self.names)
            if name in rows.vocabularies
        }
        for at in self._vocabularies:
            if not isinstance(self.kinds[at], Labels):
                self._interpret(at)
        placed = isinstance(source.domain, PlacedRows)
        self._losses = run_cheap_probe(source, meter).losses if placed else ()

    def total(self, statistic: Statistic[Sealed], *views: View) -> Sealed:
        """One pass over the fields. It spends nothing, since only the meter can read the result."""
        ahead = self._source.ahead
        if ahead is not None and checked(statistic) is ahead[0]:
            return statistic.seal(ahead[1])
        return checked(statistic).seal(self._viewed(views).total(statistic))

    def session(self, domain: Domain, *views: View) -> Session:
        """For a builder, whose passes then see the views' rows."""
        source: Any = replace(self._viewed(views), domain=domain)
        return Session(source, self.meter, Probe(self.people, self.deviation), self._owners)

    def derive(self, view: View, fields: Sequence[tuple[str, Column]] = ()) -> None:
        """From now on show every pass this view, which adds these fields after the others."""
        self._derived.append(view)
        for name, kind in fields:
            self.names.append(name)
            self.kinds.append(kind)
            self.given.append(kind)
            self.whole.append(False)

    def measure_rounding(self) -> None:
        """For a release whose intervals could be as narrow as the rounding of weights."""
        self._rounding = self.session(Schema({"row": 1})).measure_rounding()

    def slots(self, at: int, edges: Floats | None = None) -> Slots:
        return Slots.of(at, self.kinds[at], edges)

    def count_people(self, share: float = PEOPLE_SHARE) -> None:
        noisy = self.meter.noisy("the number of people", self.total(TotalWeight()), share=share)
        self.people, self.deviation = max(float(noisy.values[0]), noisy.deviation), noisy.deviation

    def probe(self) -> None:
        """Learn which columns are whole, and stop if one cannot be read. Count the people first."""
        meter = self.meter
        chosen = [at for at, kind in enumerate(self.kinds) if not isinstance(kind, Labels)]
        if not chosen:
            return
        needed = len(chosen) * (meter.deviation(1) / (PROBE_NOISE * self.people)) ** meter.norm
        exact = self.total(Kinds([*map(self.slots, chosen)]))
        numeric = any(isinstance(kind, Bins | Range) for kind in self.kinds)
        share = float(np.clip(needed, LEAST_PROBE, MOST_PROBE[numeric]))
        noisy = meter.noisy("what each column holds", exact, share=share)
        deviation, clear = noisy.deviation, STANDS_OUT[meter.norm] * noisy.deviation
        for at, counts in zip(chosen, noisy.values, strict=True):
            fractions, fitting = counts[FRACTIONAL], counts[WHOLE:].sum()
            if not isinstance(self.kinds[at], Dates):
                # Zeros show nothing. Listed bins suggest whole numbers, and a Range does not.
                seen = counts[WHOLE] > SEEN * deviation or isinstance(self.kinds[at], Bins)
                few = min(SEEN * deviation, FRACTION_PART * max(counts[WHOLE], deviation))
                self.whole[at] = bool(seen and fractions < max(few, 0.5))
                self.fractions[at] = max(fractions, 0) + 2 * deviation
            misfit = max(Extra.OTHER, Extra.ABOVE, Extra.BELOW, key=counts.__getitem__)
            if counts[Extra.UNCLEAR] > clear:
                self._stop(at, f"has numbers like 1,234, which could mean two things. {UNCLEAR}")
            if counts[misfit] > clear and fitting < min(NONE_FIT * deviation, counts[misfit] / 5):
                self._stop(at, f"has hardly a cell that fits. {remedy(self.kinds[at], misfit)}")

    def find_labels(self, share: float, exactly: bool = False) -> dict[int, Selection]:
        """Spend this share on the fields of `Labels()`, and give each one's labels and counts.

        exactly: whether a label has only its spellings that were selected, and no rare ones.
        """
        unlisted = [at for at, kind in enumerate(self.kinds) if isinstance(kind, Labels)]
        found = {}
        for at in unlisted:
            texts = self._vocabularies[at].texts
            amounts = unsealed(self.total(_Spellings(at, (len(texts),))))
            found[at] = selection = select_partitions(
                self.meter,
                "the common labels",
                texts[1:],
                amounts[1:],
                whole=not (self._owners.identified or self._derived),
                share=share / len(unlisted),
            )
            labels = dict(zip(selection.texts, common_labels(selection), strict=True))
            common = sorted({*labels.values()} - {OTHER}, key=_in_order)
            self.kinds[at] = kind = tuple(common or [OTHER])
            codes = {label: code for code, label in enumerate(kind)}
            other, meanings = codes.get(OTHER, len(kind) + Extra.OTHER), self._interpret(at)
            for number, text in enumerate(texts[1:], 1):
                if text in labels or exactly:
                    meanings[number] = codes.get(labels.get(text, OTHER), other)
        return found

    def statement(
        self,
        findings: Sequence[str] = (),
        rules: Sequence[str] = (WHOLE_ROWS_RULE,),
        most_rows: int | None = None,
        counting: str | None = None,
    ) -> Statement:
        """counting: how a person counts, if neither by even weights nor by `most_rows`."""
        # A column's first field is the one that the caller's schema gave.
        first = {name: self.given[self.names.index(name)] for name in self.names}
        schema, domain = Schema(first) if first else None, self._source.domain
        weighing = statements.person_rules(self._owners)
        if counting := counting if most_rows is None else ROWS_RULE.format(most_rows):
            weighing = counting, *statements.identifier_rules(self._owners)
        rules = [*weighing, *rules]
        if schema is not None and (unlisted := schema.names_of(Labels)):
            rules.append(FOUND_RULE.format(", ".join(map(repr, unlisted))))
        if isinstance(domain, PlacedRows):
            rules.append("A row with no usable place is dropped.")
        return self.meter.statement(
            protects=statements.protects(self._owners),
            public=(*[repr(schema)] * bool(first), statements.LAYOUT),
            rules=tuple(rules),
            findings=(*self._losses, *findings),
            rounding=self._rounding,
        )

    def views(self, last: Sequence[View]) -> tuple[View, ...]:
        """All that a row passes through, from the source to these `last` ones."""
        return self._fields, *self._derived, *last

    def _viewed(self, views: Sequence[View]) -> _ViewedSource:
        return _ViewedSource(self._source, self.views(views), self._source.domain)

    def _interpret(self, at: int) -> Floats:
        """Read a field's spellings as its kind."""
        import pyarrow as pa

        from privopt.data.parsing import Marks, from_objects

        rows, vocabulary = WholeRows({"cell": self.kinds[at]}), self._vocabularies[at]
        [marks] = vocabulary.marks if len(vocabulary.marks) == 1 else [Marks("unknown", "unknown")]
        cells = pa.chunked_array([from_objects(vocabulary.texts)])
        self._fields.meanings[at] = rows.clean(rows.values([cells], marks))[0][0]
        return self._fields.meanings[at]

    def _stop(self, at: int, cause: str) -> None:
        raise UnusableDataError(
            f"By a noisy count, the column {self.names[at]!r} {cause} {stopped(self.meter)} "
            + SEE_CHECK
        )


def common_labels(selection: Selection) -> list[Label]:
    """The label of each selected text. Spellings of one label share that of the commonest."""
    from privopt.data.labels import loosest

    keys = loosest(selection.texts)
    ranked = np.argsort(selection.counts, kind="stable")
    usual = {keys[at]: selection.texts[at] for at in ranked}
    labels: list[Any] = [usual[key] for key in keys]
    with suppress(ValueError, OverflowError):
        numbers = [int(text) if text.lstrip("-").isdigit() else float(text) for text in labels]
        if [*map(str, numbers)] == labels and np.isfinite(np.array(numbers, float)).all():
            return list(numbers)
    return labels


def _in_order(label: Label) -> list[str | int] | list[float]:
    """Numbers by their size, also within text."""
    if not isinstance(label, str):
        return [label or 0]
    parts = re.split(r"([0-9]{1,18})", label.casefold())
    return [*(int(part) if at % 2 else part for at, part in enumerate(parts)), -1, label]


def choose_noise(meter: Meter, fields: Iterable[tuple[str, Column]], steps: int | None) -> None:
    """Settle the kind of noise for about this many steps, and keep a δ for any `Labels()`."""
    unlisted = [name for name, kind in fields if isinstance(kind, Labels)]
    if steps is not None:
        meter.use_quieter_noise(steps, delta=bool(unlisted))
    if unlisted:
        meter.reserve_delta()
        if not meter.budget.failure:
            raise InputError(NEEDS_DELTA.format(", ".join(map(repr, unlisted))))


@contextmanager
def open_table(
    data: Any,
    fields: Sequence[tuple[str, Column]],
    owners: Owners,
    meter: Meter,
    *,
    place: Place | None = None,
    first: Statistic[Any] | None = None,
) -> Iterator[TableSession]:
    """Read the data, and free any temporary copy of it on leaving.

    first: the statistic that the caller will ask for first, if it expects to need few others.
    """
    rows = whole_rows(fields)
    domain: Domain = rows
    if place is not None:
        zones = place.domain if isinstance(place.domain, Zones) else None
        domain = PlacedRows(place.domain, zones, place.zone, place.columns, rows)
    table, wanted = as_table(data, domain, place.columns if place else None, owners)
    ahead = None if first is None else lambda _: checked(first)
    with closing(source_of(table, wanted, owners, ahead)) as source:
        yield TableSession(source, fields, owners, meter)


def check_readable(data: Any, fields: Sequence[tuple[str, Column]], owners: Owners) -> None:
    """Pass these columns through the gate now, for a release that would read them only later."""
    source_of(*as_table(data, whole_rows(fields), None, owners), owners, None).close()


def whole_rows(fields: Iterable[tuple[str, Column]]) -> WholeRows:
    """The domain that reads each of the fields' columns once."""
    columns: dict[str, Column] = {}
    for name, kind in fields:
        known = columns.setdefault(name, kind)
        if known != kind and not (_is_number(known) and _is_number(kind)):
            columns[name] = Labels()  # Its spellings serve every way to read it.
    return WholeRows(columns)


def _is_number(kind: Column) -> bool:
    return (
        isinstance(kind, Numeric)
        and not isinstance(kind, Dates)
        and not getattr(kind, "missing", ())
    )
