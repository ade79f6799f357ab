"""Counting words by person: first to select a vocabulary, and then in each group.

Neighbours differ by one person with all their rows. In either step a row gives some cells, by that
row and released values alone: its words, or the pairs of its group and its words in the vocabulary.
A person with m different cells adds w = min(⌊UNIT / √m⌋, ⌊SPREAD·UNIT / m⌋) to each, however often
they use it, and changes nobody else's part. So they move the sums by at most UNIT in L2, and by at
most SPREAD·UNIT in L1.

The first step is partition selection with that spread. It costs its share of ρ, and of the δ that
is reserved. No other word is seen again. The second adds Gaussian noise to every pair of a group
and a released word, used or not, and costs its share of ρ. The weights are as in Gopi and others,
"Differentially Private Set Union".
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.inputs import Owners
from privopt.data.schema import Column
from privopt.data.sources.people import People
from privopt.data.sources.source import Chunk
from privopt.data.words import Words, split_words
from privopt.measure.codes import GroupedChunk
from privopt.measure.columns import TableSession
from privopt.measure.statistic import View
from privopt.measure.texts import Sites, open_texts
from privopt.numerics.arrays import Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.partition_selection import Selection, select_partitions

# It binds past 32² different words, and raises the threshold by about a tenth.
SPREAD = 32


@dataclass(frozen=True, repr=False, eq=False)
class _WordCounts:
    """(groups, words) sums. It is no `Statistic`, since it needs all of a person's rows at once.

    starts, numbers: as in `Words`, with -1 for a word that is not counted.
    views: those that give a row its group, if there are several.
    """

    starts: Ints
    numbers: Labels
    shape: tuple[int, int]
    views: tuple[View, ...] = ()

    def add(self, chunk: People | Chunk, totals: Ints) -> None:
        if isinstance(chunk, People):
            columns, people = chunk.columns, chunk.people
        else:
            columns = chunk.columns[:, chunk.weights > 0]
            people = np.arange(columns.shape[1])
        texts, groups = columns[0].astype(np.int64), self._groups(Chunk(columns, people * 0))
        order = np.argsort(people * self.shape[0] + groups)
        _add(people[order], groups[order], texts[order], self.starts, self.numbers, totals)

    def _groups(self, rows: Chunk) -> Ints:
        count = len(rows.weights)
        for view in self.views:
            rows = view(rows)
        require(len(rows.weights) == count, "one group for each row")
        if isinstance(rows, GroupedChunk):
            return rows.groups.clip(0, self.shape[0] - 1)
        return np.zeros(count, np.int64)


class TextSession:
    """Open texts. `table` has the columns that make their groups."""

    def __init__(self, source: Any, words: Words, table: TableSession) -> None:
        self._source, self._words, self.table = source, words, table

    def select(self, share: float) -> Selection:
        """The words that enough people use."""
        words = self._words
        shape = 1, len(words.spellings)
        [amounts] = self._source.total(_WordCounts(words.starts, words.numbers, shape))
        return select_partitions(
            self.table.meter,
            "the common words",
            words.spellings,
            amounts,
            whole=False,
            share=share,
            spread=SPREAD,
        )

    def count(self, vocabulary: Sequence[str], groups: int, views: Sequence[View]) -> Exact:
        """(groups, words) sums, for a public vocabulary."""
        require(all(isinstance(view, View) for view in views), "groups that a View gives")
        words, places = self._words, {word: at for at, word in enumerate(vocabulary)}
        numbers = np.array([places.get(word, -1) for word in words.spellings], np.int32)
        shape, every = (groups, len(vocabulary)), self.table.views(views)
        totals = self._source.total(_WordCounts(words.starts, numbers[words.numbers], shape, every))
        return Exact.proved(totals, l1=SPREAD * UNIT, l2=UNIT)


@contextmanager
def open_words(
    data: Any,
    text: str,
    fields: Sequence[tuple[str, Column]],
    sites: Sites | None,
    owners: Owners,
    meter: Meter,
) -> Iterator[TextSession]:
    """Read the data, and free any temporary copy of it on leaving."""
    with open_texts(data, text, fields, sites, owners, meter) as (source, texts, table):
        yield TextSession(source, split_words(texts), table)


@kernel
def _add(
    people: Ints, groups: Ints, texts: Ints, starts: Ints, numbers: Labels, totals: Ints
) -> None:
    """Rows are sorted by person and then by group, so one mark for each word finds its repeats."""
    marks, first, run = np.zeros(totals.shape[1], np.int64), 0, 0
    while first < len(people):
        end = first + 1
        while end < len(people) and people[end] == people[first]:
            end += 1
        weight = 0
        for _ in range(2):  # The first round adds nothing, and counts the person's cells.
            cells = 0
            for row in range(first, end):
                run += row == first or groups[row] != groups[row - 1]
                for word in numbers[starts[texts[row]] : starts[texts[row] + 1]]:
                    if word >= 0 and marks[word] != run:
                        marks[word], cells = run, cells + 1
                        totals[groups[row], word] += weight
            cells = max(cells, 1)
            # Below 2⁵², the root of a whole number never rounds up to the next whole number.
            weight = min(int(np.sqrt(UNIT * UNIT // cells)), SPREAD * UNIT // cells)
        first = end
