"""Released keywords. Every question to them is free."""

import html
import math
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np

from privopt.data.public.display import html_table, label_text, text_table
from privopt.data.public.export import csv_text, pandas
from privopt.data.schema import Label
from privopt.errors import InputError, check_count
from privopt.privacy.limits import Deviation, check_writable
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.summarizing.groups import chosen_groups, group_labels

# For each group: the words that a release keeps, and those that it prints.
MOST_WORDS, SHOWN = 50, 8
FIELDS = ("rank", "word", "score", "count", "lift")


@dataclass(frozen=True)
class Keyword:
    """count: noisy, with each person who used the word in the group as a part of 1.

    lift: how many times as common the word is in the group as among everybody.
    score: √count × log(lift).
    """

    word: str
    score: float
    count: float
    lift: float


@dataclass(frozen=True, repr=False, eq=False)
class Keywords(Release):
    """The words that tell each group from the others.

    by: the labels that make the groups, as in a `TableSummary`.
    words: those of each of `groups`, the most telling first.
    deviation: of the noise in each count.
    centers: the `digest` of the centres that made the groups, if any did.
    """

    by: dict[str, tuple[Label, ...]]
    words: tuple[tuple[Keyword, ...], ...]
    deviation: Deviation
    centers: str | None = None

    KIND = "query-keywords"

    def __post_init__(self) -> None:
        if not self.by or not 0 < len(self.words) == math.prod(map(len, self.by.values())):
            raise ValueError("There must be a list of words for each group.")
        words = (each.word for own in self.words for each in own)
        check_writable(*chain(self.by, *self.by.values(), words))

    @property
    def groups(self) -> list[Any]:
        """Each group's label, or its tuple of labels. A cluster's is its number."""
        return group_labels(self.by)

    def top(self, group: Any, n: int = 5) -> list[str]:
        """A group's n most telling words, the best first, or fewer if fewer stand out."""
        n, chosen = check_count("n", n, MOST_WORDS), np.flatnonzero(chosen_groups(self.by, group))
        if len(chosen) != 1:
            raise InputError("Keywords are of one group at a time. Give one of `groups`.")
        return [each.word for each in self.words[chosen[0]][:n]]

    def to_rows(self, n: int = MOST_WORDS) -> list[dict[str, Any]]:
        """A row for each of every group's top n: its `rank` from 1, and a `Keyword`'s fields."""
        n = check_count("n", n, MOST_WORDS)
        return [
            dict(zip(self._titles, (*labels, rank, *vars(each).values()), strict=True))
            for labels, own in zip(product(*self.by.values()), self.words, strict=True)
            for rank, each in enumerate(own[:n], 1)
        ]

    def to_pandas(self, n: int = MOST_WORDS) -> Any:
        """`to_rows`, as a data frame."""
        return pandas().DataFrame(self.to_rows(n), columns=self._titles)

    def to_csv(self, path: FilePath, n: int = MOST_WORDS) -> None:
        """Write `to_rows`, so that a spreadsheet takes no label for a formula."""
        rows = (row.values() for row in self.to_rows(n))
        write_atomically(path, csv_text([self._titles, *rows]).encode())

    def __repr__(self) -> str:
        return "\n".join([text_table(self._table()), *self._notes()])

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(note)}</p>" for note in self._notes())
        return "".join([html_table(self._table()), *notes])

    @property
    def _titles(self) -> list[str]:
        return [*(f"{name} (group)" if name in FIELDS else name for name in self.by), *FIELDS]

    def _table(self) -> list[list[str]]:
        rows = [[*self.by, "keywords"]]
        for labels, own in zip(product(*self.by.values()), self.words, strict=True):
            words = ", ".join(each.word for each in own[:SHOWN])
            rows.append([*map(label_text, labels), words or "(none stands out)"])
        return rows

    def _notes(self) -> list[str]:
        return [f"Guarantee: {self.statement.guarantee}.", *self.statement.findings]
