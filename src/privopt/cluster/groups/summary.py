"""What the summaries with groups share: which groups a view holds, and their saved form."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.summaries.cells import NOT_WHOLE, CellSummary, Part
from privopt.data.domains import Domain
from privopt.data.inputs import Counting
from privopt.data.schema import as_label
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats
from privopt.siting.summary import Summary


@dataclass(frozen=True, repr=False, eq=False)
class GroupSummary(CellSummary):
    """A release has a group for each combination of codes. `chosen` has those that a view holds."""

    counting: Counting
    chosen: Flags

    @abstractmethod
    def _weights_of(self, groups: Flags) -> Floats:
        """The people of some of the chosen groups, on the weighted points."""

    @abstractmethod
    def _arrays(self) -> dict[str, NDArray[Any]]: ...

    @classmethod
    @abstractmethod
    def from_saved(
        cls, domain: Domain, details: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Self:
        """Raise one of `storage.MALFORMED` if these cannot have been saved."""

    def details(self) -> dict[str, Any]:
        return {"counting": self.counting.to_dict()}

    @property
    def is_whole(self) -> bool:
        return bool(self.chosen.all())

    @cached_property
    def whole(self) -> Self | None:
        """The release that this is a view of, if it is one."""
        return None if self.is_whole else self._widened()

    def _widened(self) -> Self:
        return replace(self, chosen=np.ones_like(self.chosen))

    @property
    def counted(self) -> str:
        return self.counting.unit

    @property
    def basis(self) -> str:
        weight = self.counting.weight
        return "" if weight is None else f", weighted by {self.counting.unit}"

    @property
    def conditions(self) -> tuple[str, ...]:
        found = []
        for name, labels in self.counting.by.items():
            held = [x for x in (*labels, None) if (self.chosen & self.matching(name, x)).any()]
            if len(held) <= len(labels):
                words = ("blank or not listed" if label is None else str(label) for label in held)
                found.append(f"whose {name} is {' or '.join(words)}")
        return tuple(found)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        if not self.is_whole:
            raise InputError(NOT_WHOLE)
        return self._arrays()

    def group_weights(self) -> dict[str, Floats]:
        """A label that several columns have is written as column=label."""
        pairs = [(name, label) for name, labels in self.counting.by.items() for label in labels]
        uses = Counter(str(label) for _, label in pairs)
        return {
            str(label) if uses[str(label)] == 1 else f"{name}={label}": self._weights_of(groups)
            for name, label in pairs
            if (groups := self.chosen & self.matching(name, label)).any()
        }

    def matching(self, name: str, wanted: Any) -> Flags:
        """The groups that have this label, or one of these, in a column."""
        by = self.counting.by
        if name not in by:
            raise InputError(not_grouped(name, by))
        labels, codes = [*by[name], None], []
        for label in map(as_label, wanted if isinstance(wanted, list | tuple | set) else [wanted]):
            if label not in labels:
                raise InputError(
                    f"{name} has no label {label!r}. Choose from {labels[:-1]}, or None for the "
                    "rows whose label is blank or not listed."
                )
            codes.append(labels.index(label))
        own = np.unravel_index(np.arange(len(self.chosen)), self.counting.sizes)
        return np.isin(own[[*by].index(name)], codes)


def not_grouped(name: object, by: Mapping[str, Any]) -> str:
    remedy = f"Choose from {[*by]}, or release" if by else "Release"
    return f"This coreset is not grouped by {name!r}. {remedy} one with by={{{name!r}: [...]}}."


def grouped(summary: Summary) -> GroupSummary | None:
    """The summary itself, or the one that it is a part of, if that has groups."""
    if isinstance(summary, Part):
        return grouped(summary.whole)
    return summary if isinstance(summary, GroupSummary) else None


def narrowed(summary: Summary, labels: Mapping[str, Any]) -> Any:
    """The same summary for only the people who have these labels."""
    if not labels:
        raise InputError("Give a column and its label, as in where(age_band='65+').")
    if isinstance(summary, Part):
        return replace(summary, whole=narrowed(summary.whole, labels))
    if not isinstance(summary, GroupSummary):
        raise InputError(not_grouped(next(iter(labels)), {}))
    chosen = np.all([summary.chosen, *map(summary.matching, labels, labels.values())], axis=0)
    if not chosen.any():
        raise InputError("This part of the coreset has no such group. Ask the whole coreset.")
    return replace(summary, chosen=chosen)
