"""How a caller says who each row belongs to."""

from enum import Enum
from typing import TypeAlias

from numpy.typing import ArrayLike


class Unstated(Enum):
    """Tells a caller who said `person=None` from one who said nothing."""

    PERSON = "unstated"


# A column's name, each row's identifier, or None if each row is a different person.
Person: TypeAlias = str | ArrayLike | Unstated | None
