"""Clusters as a list to read: a line for each, with its size and any keywords."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate

# Of a topic's keywords, a page or a saved table has this many, and a terminal the second number.
LISTED_WORDS, PRINTED_WORDS = 10, 5
PRINTED_TOPICS = 40


@dataclass(frozen=True)
class Topic:
    number: int
    size: Estimate
    words: tuple[str, ...]

    @property
    def seen(self) -> bool:
        """Whether its interval rules out that it is empty."""
        return self.size.low > 0

    @property
    def figures(self) -> list[str]:
        """The size in whole people, and its interval rounded outwards."""
        value, low, high = self.size
        return [f"{each:,}" for each in (round(value), math.floor(low), math.ceil(high))]


def largest_first(topics: Sequence[Topic]) -> list[Topic]:
    return sorted(topics, key=lambda topic: -topic.size.value)


def topic_table(topics: Sequence[Topic], named: bool) -> list[list[str]]:
    """Rows of text for the largest topics, after the headings."""
    rows = [["cluster", "people", "keywords"]]
    for topic in largest_first(topics)[:PRINTED_TOPICS]:
        words = ", ".join(topic.words[:PRINTED_WORDS]) or "(none stands out)"
        rows.append([str(topic.number), "{} ({} to {})".format(*topic.figures), words])
    return [row if named else row[:-1] for row in rows]


def digest(centers: Floats) -> str:
    """Ties keywords to the centres that they are for, since every fit numbers its clusters anew."""
    return hashlib.sha256(np.ascontiguousarray(centers, "<f8").tobytes()).hexdigest()[:16]
