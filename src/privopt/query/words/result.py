"""Released keywords. Every question to them is free."""

import math
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np

from privopt.data.public.display import html_with_notes, label_text, text_table
from privopt.data.public.export import csv_text, pandas
from privopt.data.schema import Label
from privopt.docstrings import documented
from privopt.errors import InputError, check_count
from privopt.privacy.limits import Deviation, check_writable
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.summarizing.groups import chosen_groups, group_labels

# For each group: the words that a release keeps, and those that it prints.
MOST_WORDS, SHOWN = 50, 8
FIELDS = ("rank", "word", "score", "count", "lift")
COUNT = """
    n : int, default 50
        The most words to give for each group, up to 50.
"""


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


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Keywords(Release):
    """The words that tell each group from the others, as `privopt.query.keywords` gives them.

    Attributes
    ----------
    groups : list
        Each group's label, or its tuple of labels. A cluster's label is its number.
    by : dict
        Each column that makes the groups, with its labels.
    words : tuple of tuple
        The keywords of each of `groups`, the best first. Each has a ``word``, ``score``, ``count``
        and ``lift``, as in `to_rows`.
    deviation : float
        The standard deviation of the noise in each count.
    {statement}

    Examples
    --------
    >>> chats = {"message": ["my card", "my refund"] * 500, "desk": ["bank", "shop"] * 500}
    >>> desks = {"desk": ["bank", "shop"]}
    >>> words = po.query.keywords(chats, "message", by=desks, person=None, epsilon=1, delta=1e-6)
    >>> words.top("bank", 1), words.to_rows()[0]["word"], list(words.to_pandas())
    (['card'], 'card', ['desk', 'rank', 'word', 'score', 'count', 'lift'])
    >>> words.to_csv("keywords.csv")
    """

    by: dict[str, tuple[Label, ...]]
    words: tuple[tuple[Keyword, ...], ...]
    deviation: Deviation
    centers: str | None = None  # The `digest` of the centres that made the groups, if any did.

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
        """List one group's best keywords.

        Parameters
        ----------
        group : label, tuple or dict
            One of `groups`.
        n : int, default 5
            The most words to give, up to 50.

        Returns
        -------
        list of str
            The best word first. The list is shorter if fewer words stand out from the noise.
        """
        n, chosen = check_count("n", n, MOST_WORDS), np.flatnonzero(chosen_groups(self.by, group))
        if len(chosen) != 1:
            raise InputError("Keywords are of one group at a time. Give one of `groups`.")
        return [each.word for each in self.words[chosen[0]][:n]]

    @documented(n=COUNT)
    def to_rows(self, n: int = MOST_WORDS) -> list[dict[str, Any]]:
        """List every group's keywords with their figures.

        Parameters
        ----------
        {n}

        Returns
        -------
        list of dict
            A row for each group and "word", with its "rank" from 1 and three figures. "count" is
            the noisy weight of the people who used the word in the group. A person who uses many
            words weighs less, so it is not a number of people. "lift" is how many times as common
            the word is in the group as among everybody. "score" is √count × log(lift).
        """
        n = check_count("n", n, MOST_WORDS)
        return [
            dict(zip(self._titles, (*labels, rank, *vars(each).values()), strict=True))
            for labels, own in zip(product(*self.by.values()), self.words, strict=True)
            for rank, each in enumerate(own[:n], 1)
        ]

    @documented(n=COUNT)
    def to_pandas(self, n: int = MOST_WORDS) -> Any:
        """Give `to_rows` as a data frame.

        Parameters
        ----------
        {n}

        Returns
        -------
        pandas.DataFrame
            The same rows.
        """
        return pandas().DataFrame(self.to_rows(n), columns=self._titles)

    @documented(n=COUNT)
    def to_csv(self, path: FilePath, n: int = MOST_WORDS) -> None:
        """Write `to_rows` as a CSV file, in which a spreadsheet takes no label for a formula.

        Parameters
        ----------
        path : str or path
            The file to write.
        {n}
        """
        rows = (row.values() for row in self.to_rows(n))
        write_atomically(path, csv_text([self._titles, *rows]).encode())

    def __repr__(self) -> str:
        return "\n".join([text_table(self._table()), *self._notes()])

    def _repr_html_(self) -> str:
        return html_with_notes([self._table()], self._notes())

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
