"""A release from a table of people, as a builder sees it: noisy values and sealed statistics."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.region import reading_in
from privopt.data.schema import Schema
from privopt.data.sources.opening import as_table, source_of
from privopt.data.sources.source import MemorySource, Source
from privopt.measure.probe import PROBE_SHARE, Probe, run_cheap_probe, run_probe
from privopt.measure.statements import describe
from privopt.measure.statistic import RowCount, Statistic, TotalWeight, checked
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement

Sealed = TypeVar("Sealed")

# With this, the bound on rounding is about a tenth of the noise in a lone count.
ROWS_SHARE = 0.002


class Session:
    """Open data whose probe is paid for. Only trusted code has a source from which to make one."""

    def __init__(
        self,
        source: Source,
        meter: Meter,
        probe: Probe,
        owners: Owners,
        columns: tuple[str, ...] | None = None,
    ) -> None:
        self.domain, self.meter, self.probe = reading_in(source.domain, None), meter, probe
        self._source, self._owners, self.columns = source, owners, columns
        # The probe counts somebody with a dropped row only in part, and coresets take their number
        # of people from it. Releases of tables count for themselves.
        if owners.identified and probe.may_drop_rows and not isinstance(self.domain, Schema):
            exact = self.total(TotalWeight())
            people = meter.noisy("people with a usable row", exact, share=PROBE_SHARE)
            self.probe = probe.with_people(people)

    @property
    def ahead(self) -> Any:
        """The statistic that was summed as the rows were first read, if any. Its total is free."""
        return self._source.ahead and self._source.ahead[0]

    def total(self, statistic: Statistic[Sealed]) -> Sealed:
        """One pass over the data. It spends nothing, since only the meter can read the result."""
        ahead, statistic = self._source.ahead, checked(statistic)
        known = ahead is not None and statistic is ahead[0]
        return statistic.seal(ahead[1] if ahead and known else self._source.total(statistic))

    @contextmanager
    def sampling(self, rate: float) -> Iterator[bool]:
        """Let the passes inside read a secret sample of people, and say whether they do.

        It is for speed alone, so only rows in memory are sampled. Each person is in it by a coin of
        their own. Give two neighbouring inputs the same coins for the people whom they share: the
        samples are then neighbours or equal, so every step keeps its sensitivity and its cost. The
        release is a mixture over the coins, which keeps the guarantee of its parts.
        """
        whole = self._source
        if rate >= 1 or not isinstance(whole, MemorySource):
            yield False
            return
        with self.meter.sampling(rate) as coins:
            self._source = whole.sample(coins)
            try:
                yield True
            finally:
                self._source = whole

    def measure_rounding(self) -> float:
        """A bound on the people lost in rounding: under 1 / UNIT of one for each row."""
        if not self._owners.identified:
            return 0.0
        rows = self.meter.noisy("the number of rows", self.total(RowCount()), share=ROWS_SHARE)
        return max(float(rows.values[0]) + 2 * rows.deviation, 0) * RowCount.MOST / UNIT

    def statement(self, probe: Probe | None = None) -> Statement:
        """With the findings of `probe`, if the release has revised its own."""
        return describe(self.meter, self.domain, self._owners, (probe or self.probe).findings)


@contextmanager
def open_session(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    owners: Owners,
    meter: Meter,
    *,
    first: Callable[[Domain], Statistic[Any]] | None = None,
    cheap_probe: bool = False,
) -> Iterator[Session]:
    """Read and probe the data, and free any temporary copy of it on leaving.

    first: makes the statistic that the caller will ask for first, if it expects to need few others.
    """
    ahead = first and (lambda domain: checked(first(domain)))
    table, wanted = as_table(data, domain, columns, owners)
    with closing(source_of(table, wanted, owners, ahead)) as source:
        probe = (run_cheap_probe if cheap_probe else run_probe)(source, meter)
        yield Session(source, meter, probe, owners, wanted.axes(probe.is_clean))
