"""What kind of input a caller holds, and who each row belongs to. Nothing here reads a row."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.formats.files import File
from privopt.errors import check_choice


class Unstated(Enum):
    """Tells a caller who said `person=None` from one who said nothing."""

    PERSON = "unstated"


# A column's name, each row's identifier, or None if each row is a different person.
Person: TypeAlias = str | ArrayLike | Unstated | None
# Whether k7Q and K7q are two people or one. With None, an input that has both is refused.
Identifiers: TypeAlias = Literal["exact", "folded"] | None
# What becomes of an input in which many rows have no usable identifier.
Unidentified: TypeAlias = Literal["refuse", "drop"]


@dataclass(frozen=True, repr=False, eq=False)
class Owners:
    """What a caller has said about who each row belongs to."""

    person: Person
    identifiers: Identifiers = None
    unidentified: Unidentified = "refuse"

    def __post_init__(self) -> None:
        if self.identifiers is not None:
            check_choice("identifiers", self.identifiers, ("exact", "folded"))
        check_choice("unidentified", self.unidentified, ("refuse", "drop"))

    @property
    def column(self) -> str | None:
        return self.person if isinstance(self.person, str) else None

    @property
    def identified(self) -> bool:
        """False if each row is a different person."""
        return not isinstance(self.person, Unstated | None)


def kind_of(data: object) -> Literal["file", "spark", "frame", "array", "rows"]:
    """From the type alone, so neither a cell nor a column's name has a say.

    A "frame" has named columns and is no Spark frame. "rows" are a list or a tuple. Anything else,
    such as one column of a frame, is an "array", and its reader refuses it if it is not.
    """

    def has(*names: str) -> bool:
        return any(hasattr(type(data), name) for name in names)

    if isinstance(data, File | str | os.PathLike):
        return "file"
    if has("mapInArrow"):
        return "spark"
    if isinstance(data, np.ndarray):
        return "array" if data.dtype.names is None else "frame"
    is_table = has("__arrow_c_stream__", "collect_schema", "iloc") and not has("dtype", "chunks")
    if is_table or isinstance(data, Mapping):
        return "frame"
    return "rows" if isinstance(data, list | tuple) else "array"
