"""The stream: add a period's rows, and ask for a coreset of what has come so far.

Each `add` is one transaction, which ends before anything is returned or raised. If it is cut short,
its noise was never seen and may be drawn again. Once it has ended, the period is refused, and
`coreset` only reads what was stored. terms.py has the proof of the guarantee.
"""

import re
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from privopt.cluster.coreset import Coreset
from privopt.cluster.streams.counts import begin_counts, count_period, read_counts
from privopt.cluster.streams.history import History
from privopt.cluster.streams.mechanism import Period
from privopt.cluster.streams.periods import Label, Progress, Status, next_label, window, windows
from privopt.cluster.streams.store import Store, created, opened
from privopt.cluster.streams.terms import (
    MOST_RECENT,
    Terms,
    check_count_share,
    check_protection,
    describe_people,
    settled,
    with_identifier_rules,
)
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.region import reading_in, saved_domain
from privopt.data.schema import check_domain
from privopt.docstrings import documented
from privopt.errors import InputError, UnusableDataError, check_count
from privopt.measure.probe import TOO_FEW, TOO_FEW_PEOPLE
from privopt.measure.statements import describe
from privopt.numerics.estimate import Estimate
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter, prepaid_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath

LONGEST_WINDOW = 10**9
LATEST = "In the latest period: "
TOO_FEW_IN_WINDOW = f"{TOO_FEW_PEOPLE} in these periods, so answers will be rough."


class Stream:
    """A file that takes rows a period at a time, under one budget for all the periods.

    Start one with `Stream.create`. At any time it gives a `Coreset` of the periods so far. The
    coresets may be published, but **the stream's file is secret**. Copies of this object, and other
    processes, share the same file. :doc:`Streams </reference/streams>` gives the rules.

    Parameters
    ----------
    path : str or path
        An existing stream, to open.

    Attributes
    ----------
    path : pathlib.Path
        The file's absolute path.
    domain : Region, Box, Ball or Sphere
        Where the points may lie.

    Examples
    --------
    >>> box, homes = po.Box([0, 0], 1), np.random.default_rng(0).random((3000, 2))
    >>> stream = po.Stream.create("visits.stream", domain=box, epsilon=1, count_share=0.1)
    >>> _ = stream.add(homes[:2000], person=np.arange(2000), period="2027-01")
    >>> _ = stream.add(homes[1000:], person=np.arange(1000, 3000), period="2027-02")
    >>> stream.status().periods, stream.coreset().solve(3).sites.shape
    (2, (3, 2))
    >>> round(stream.running_counts()["2027-02"].value, -3)  # People who return count once.
    3000.0
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser().resolve()
        with opened(self.path) as store:
            self._terms = store.read_json("terms", Terms)
        self.domain = saved_domain(self._terms.domain)

    @classmethod
    @documented()
    def create(
        cls,
        path: FilePath,
        *,
        domain: Domain | None = None,
        columns: Collection[str] | None = None,
        person: str | Unstated | None = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        ledger: Ledger | FilePath | None = None,
        share: float | None = None,
        periods_per_person: int = 1,
        per_period: bool = False,
        recent: int = 12,
        count_share: float | None = None,
    ) -> Self:
        """Start a stream. The budget covers all its periods, and a ledger is charged once, now.

        Parameters
        ----------
        path : str or path
            The new file. An existing file is never replaced.
        domain : Region, Box, Ball or Sphere
            Where the points may lie. It is public, so never derive it from the data.
        {columns}
        person : str or None, optional
            The column that identifies a person, who must keep one identifier in all periods. Leave
            it out to give the identifiers to each `add`. None promises that every row of every
            period is a different person.
        {identifiers}
        {budget}
        periods_per_person : int, default 1
            A person counts in this many periods: the first in which they have a usable row. The
            budget is divided by this number, which is at most 10,000.
        per_period : bool, default False
            Count everybody in every period, and spend the whole budget on each. A person in m
            periods then loses m times the budget, so no ledger can be charged.
        recent : int, default 12
            How many of the latest periods are kept separately, up to 1,000. Older ones are joined
            in blocks, and `coreset` cannot split a block.
        count_share : float, optional
            The part of the budget to set aside for `running_counts`, from 0.01 to 0.9. It goes
            with neither `per_period` nor `periods_per_person`.

        Returns
        -------
        Stream
            The new stream, with no periods.
        """
        owners = Owners([] if person is Unstated.PERSON else person, identifiers, unidentified)
        domain, names = check_domain(domain), column_names(columns)
        if names is not None and len(names) not in (1, domain.dimension):
            raise InputError(f"Name {domain.dimension} columns: one for each axis of the domain.")
        check_protection(person, per_period, periods_per_person, ledger)
        with open_meter("stream", epsilon, delta, rho, ledger, share) as meter:
            terms = Terms(
                domain=domain.to_plain(),
                columns=None if names is None else list(names),
                person=owners.column,
                identified=owners.identified,
                per_period=per_period,
                periods_per_person=int(periods_per_person),
                recent=check_count("recent", recent, MOST_RECENT),
                amount=str(meter.budget.amount),
                pure=meter.budget.pure,
                salt=meter.public_rng.bytes(16).hex(),
                origin=int(meter.public_rng.integers(2**63)),
                count_share=check_count_share(count_share, per_period, periods_per_person),
            )
            terms.period_budget(stops=0)
            with created(Path(path).expanduser().resolve()) as store:
                meter.pay_ahead()
                statement = terms.stated(describe(meter, domain, owners))
                progress = Progress(
                    None, 0, 0, statement, identifiers=identifiers, unidentified=unidentified
                )
                store.write_json("terms", terms.to_dict())
                store.write_json("progress", asdict(progress))
                History.begin(store)
                if terms.count_share:
                    begin_counts(store)
        return cls(path)

    @documented()
    def add(
        self,
        data: Any,
        *,
        period: Label,
        crs: Any = None,
        person: Person = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
    ) -> Status:
        """Add all of one period's rows. Each period can be added once.

        Parameters
        ----------
        data : path, File, data frame or array
            The period's private rows, which must fit in memory. Give ``[]`` if there are none.
        period : int, date or str
            A public label, such as "2027-W05", later than any added before. End periods by the
            calendar, never by how many rows have come.
        {crs}
        person : str or array-like, optional
            The column that identifies a person, or each row's identifier. Give it only if `create`
            was given no `person`.
        identifiers : {"exact", "folded"}, optional
            As for `create`. Once given, it also holds for every later period.
        unidentified : {"refuse", "drop"}, default "refuse"
            As for `create`, but "drop" applies to this period alone.

        Returns
        -------
        Status
            What `status` now returns.

        Raises
        ------
        InputError
            If `period` is not later than the last one. Nothing changes.
        UnusableDataError
            If most rows are unusable. The period may be tried again, but every later period has
            2% less budget.
        """
        terms, given = self._terms, Owners(self._person(person), identifiers, unidentified)
        with opened(self.path) as store:
            progress = self._progress(store)
        next_label(period, progress.latest)  # Refuses a repeat before the data is read.
        owners = settled(given, progress)
        rows, stop = Period(data, reading_in(self.domain, crs), terms, owners), None
        with opened(self.path, write=True) as store:
            progress, history = self._progress(store), History(store, self.domain)
            label = next_label(period, progress.latest)
            if settled(given, progress).identifiers != owners.identifiers:
                raise InputError("Another process has just set identifiers. Add the period again.")
            meter = prepaid_meter(terms.period_budget(progress.stops))
            if terms.identified and store.version < 4:
                progress.statement = terms.upgraded(
                    progress.statement, store.version, progress.latest
                )
            store.upgrade()
            progress.identifiers = owners.identifiers
            progress.statement = with_identifier_rules(progress.statement, owners)
            try:
                session = rows.open(store, progress, meter)
            except UnusableDataError as error:
                stop, findings = error, []
                progress.stops += 1
            else:
                history.add(label, session, terms.recent)
                if terms.count_share:
                    count_period(store, label, session, terms.count_budget())
                rows.record_people(store, progress)
                findings = [f"In period {label}: {loss}" for loss in session.probe.losses]
                findings += [LATEST + caveat for caveat in session.probe.caveats]
                progress.latest = label
            progress.statement = _updated(progress.statement, meter, findings)
            store.write_json("progress", asdict(progress))
        if stop is not None:
            raise UnusableDataError(f"{stop} Period {label} was not added, and may be tried again.")
        return _status(progress, history)

    def coreset(self, last: int | None = None, *, newcomers: bool = False) -> Coreset:
        """Return a coreset of all the periods, or of the last few. This spends nothing.

        Parameters
        ----------
        last : int, optional
            How many of the latest periods to take. ``status().windows`` lists the choices. Once the
            stream has more periods than `periods_per_person`, such a window may lack people who
            returned, so it is refused unless you set `newcomers`.
        newcomers : bool, default False
            Accept a window that holds people only in their first `periods_per_person` periods.

        Returns
        -------
        Coreset
            An ordinary coreset, which may be published. Its statement names its periods.
        """
        if not isinstance(newcomers, bool):
            raise InputError("newcomers must be True or False.")
        last = None if last is None else check_count("last", last, LONGEST_WINDOW)
        with opened(self.path) as store:
            progress, history = self._progress(store), History(store, self.domain)
            if not history.blocks:
                raise InputError("The stream has no periods yet. Add one first.")
            length = min(last or history.periods, history.periods)
            people = describe_people(self._terms, length, history.periods, newcomers)
            blocks = window(history.blocks, length)
            pool = replace(history.pool(blocks), origins=np.array([self._terms.origin]))
        statement = progress.statement
        held = (
            f"This coreset holds {length:,} of the stream's "
            f"{history.periods:,} periods, from {blocks[0].first} to {progress.latest}."
        )
        # A period may be too small for itself, and still add to a useful whole.
        too_few = LATEST + TOO_FEW_PEOPLE
        findings = [line for line in statement.findings if not line.startswith(too_few)]
        if pool.weights.sum() < TOO_FEW * pool.total_deviation:
            findings.append(TOO_FEW_IN_WINDOW)
        statement = replace(
            statement, public=(*statement.public, held), findings=(*people, *findings)
        )
        columns = self._terms.columns
        return Coreset(pool, statement, None if columns is None else tuple(columns))

    def running_counts(self) -> dict[str, Estimate]:
        """Return the number of people seen up to the end of each period. This spends nothing.

        The stream must have been created with `count_share`.

        Returns
        -------
        dict of str to Estimate
            For each period's label, the distinct people who have had a usable row by then.
        """
        if not self._terms.count_share:
            raise InputError(
                "This stream set no budget aside for running counts. Create one with "
                "count_share=0.1, or take the rougher sum of its coreset's weights."
            )
        with opened(self.path) as store:
            self._progress(store)
            return read_counts(store, self._terms.pure)

    def status(self) -> Status:
        """Say how many periods the stream has, and what it protects. This changes nothing.

        Returns
        -------
        Status
            It has the number of ``periods``, the ``latest`` label, the ``windows`` that are kept,
            the number of ``stops`` for unusable data, and the ``statement``. Print it, or call its
            ``to_dict()``, which gives what ``privopt stream show --json`` prints.
        """
        with opened(self.path) as store:
            return _status(self._progress(store), History(store, self.domain))

    def _progress(self, store: Store) -> Progress:
        if store.read_json("terms", Terms) != self._terms:
            raise InputError(f"{self.path} is now another stream. Open it again.")
        return store.read_json("progress", Progress)

    def _person(self, person: Person) -> Person:
        if not self._terms.identified:
            if isinstance(person, Unstated | None):
                return None
            raise InputError("This stream takes each row as a different person. Leave out person.")
        if (column := self._terms.person) is not None:
            if isinstance(person, Unstated) or (isinstance(person, str) and person == column):
                return column
            raise InputError(
                f"This stream knows people by the column {column!r}. Leave out person."
            )
        if isinstance(person, Unstated | None):
            raise InputError(
                "This stream must know who returns in later periods. Set person to each row's "
                "identifier or to their column. If nobody ever has two rows, create the stream "
                "with person=None."
            )
        return person

    def __repr__(self) -> str:
        return f"Stream({str(self.path)!r})"


def _updated(statement: Statement, meter: Meter, findings: list[str]) -> Statement:
    """Testing noise in one period leaves the stream not private for good.

    Rows that a period lost stay lost, so each cause keeps the latest period in which it stood out.
    """
    ran = meter.statement(protects="")
    lasting = (line for line in statement.findings if not line.startswith(LATEST))
    by_cause = {
        re.sub(r"^In period .*: About \S+", "", line): line for line in (*lasting, *findings)
    }
    return replace(
        statement,
        private=statement.private and ran.private,
        steps=tuple(replace(step, what=LATEST + step.what) for step in ran.steps),
        findings=tuple(by_cause.values()),
    )


def _status(progress: Progress, history: History) -> Status:
    kept = windows(history.blocks)
    return Status(history.periods, progress.latest, kept, progress.stops, progress.statement)
