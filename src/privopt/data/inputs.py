"""What kind of input a caller holds, and who each row belongs to. Nothing here reads a row."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.formats.files import File
from privopt.data.schema import Label, Schema
from privopt.errors import InputError, check_choice, check_number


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


@dataclass(frozen=True)
class Counting:
    """What a caller has said about the groups to count in, and what to count.

    by: each column's labels. One more code, the last, is for a cell that is blank or not listed.
    weight: the column of amounts, 1 to count rows, or None to count people.
    most: the most that one person adds.
    """

    by: dict[str, tuple[Label, ...]]
    weight: str | int | None
    most: float

    @classmethod
    def parse(cls, by: Any = None, weight: Any = None, most: Any = None) -> Self:
        if by is not None and not isinstance(by, Mapping):
            raise InputError(
                "by maps a column to its labels, as in by={'age_band': ['under 65', '65+']}. "
                "List what the column could hold, never what the data does hold."
            )
        groups: dict[str, tuple[Any, ...]] = {}
        for name, labels in (Schema(by).columns if by else {}).items():
            listed = labels if isinstance(labels, tuple) else ()
            groups[name] = tuple(label for label in listed if label not in (None, ""))
            if not groups[name]:
                raise InputError(f"by must give the column {name!r} a list of labels.")
        if weight is None:
            if most is not None:
                raise InputError("most caps a weight. Set weight to a column, or to 1 for rows.")
            return cls(groups, None, 1.0)
        if not isinstance(weight, str) and not (isinstance(weight, Real) and weight == 1):
            raise InputError("weight must be the name of a column, or 1 to count rows.")
        if most is None:
            raise InputError(
                "Set most to the largest total of the weight that one person may add. "
                "The noise is in proportion to it."
            )
        cap = check_number("most", most, 1e-12, 1e12)
        return cls(groups, weight if isinstance(weight, str) else 1, cap)

    def to_dict(self) -> dict[str, Any]:
        """The arguments of `parse`."""
        most = None if self.weight is None else self.most
        return {"by": self.by, "weight": self.weight, "most": most}

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(labels) + 1 for labels in self.by.values())

    @property
    def groups(self) -> int:
        """One for each combination of codes."""
        return math.prod(self.sizes)

    @property
    def unit(self) -> str:
        """What the figures count."""
        return "people" if self.weight is None else "rows" if self.weight == 1 else str(self.weight)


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
