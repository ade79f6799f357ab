"""Large Parquet files with one row to a person, read again for each pass.

For a builder that needs few passes, that is quicker than a copy, and takes no space. Weights depend
on no other row, so the sensitivity holds in each pass that meets no row twice. A pass is refused if
the files have changed, since a row could have moved from one to another.
"""

from itertools import chain
from pathlib import Path

from privopt.data.formats.files import File, Stamps
from privopt.data.formats.header import Wanted
from privopt.data.formats.readers import reading
from privopt.data.formats.signatures import Format, format_of, is_packed
from privopt.data.inputs import Owners
from privopt.data.sources.blocks import cleaned
from privopt.data.sources.census import Census
from privopt.data.sources.reading import Pieces, file_pieces
from privopt.data.sources.snapshot import MAX_THREADS, tallied, ungrouped
from privopt.data.sources.source import RowSum
from privopt.numerics.arrays import Ints
from privopt.numerics.threads import consume_in_threads, thread_count

# Smaller files are copied into memory.
MIN_BYTES = 2**26


def is_worth_rereading(stamps: Stamps) -> bool:
    large = sum(stamp.size for stamp in stamps.values()) >= MIN_BYTES
    return large and all(map(_is_plain_parquet, stamps))


def _is_plain_parquet(path: Path) -> bool:
    with reading(path):
        return format_of(path) is Format.PARQUET and not is_packed(path)


class Rereading:
    """A Source."""

    def __init__(self, file: File, stamps: Stamps, wanted: Wanted, first: RowSum) -> None:
        self.domain = wanted.domain
        self._file, self._stamps, self._wanted = file, stamps, wanted
        totals, self._statuses = self._read(first)
        self.ahead = first, totals

    def total(self, statistic: RowSum) -> Ints:
        return self._read(statistic)[0]

    def statuses(self) -> Ints:
        return self._statuses.copy()

    def close(self) -> None:
        """It holds no rows."""

    def _read(self, statistic: RowSum) -> tuple[Ints, Ints]:
        def add(taken: Pieces) -> tuple[Ints, Ints]:
            chunks = cleaned(chain.from_iterable(taken), self.domain, Census(Owners(None)))
            return tallied(statistic, ungrouped(chunks))

        with file_pieces(self._file, self._stamps, self._wanted) as pieces:
            (totals, statuses), *others = consume_in_threads(
                pieces, add, min(thread_count(), MAX_THREADS)
            )
        for more_totals, more_statuses in others:
            totals += more_totals
            statuses += more_statuses
        return totals, statuses
