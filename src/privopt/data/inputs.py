"""Turning whatever a caller holds into a Source."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from privopt.arrays import Floats
from privopt.data.domains import Domain
from privopt.data.source import MemorySource, RawRows, Source


class Unstated(Enum):
    """Tells a caller who said `person=None` from one who said nothing."""

    PERSON = "unstated"


def open_source(
    data: Any, domain: Domain, columns: Sequence[str] | None, person: str | Unstated | None
) -> Source:
    return MemorySource(RawRows(np.asarray(data)), domain)


def read_coordinates(data: Any, domain: Domain, columns: Sequence[str] | None) -> Floats:
    """The raw (n, d) coordinates, NaN where a cell holds no number. Not private."""
    return np.asarray(data)
