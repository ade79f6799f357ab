"""Turning a mechanism's outputs, whatever their type, into rows of numbers."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats

MAX_VALUES = 50_000_000
MAX_LABELS = 500
PRESENT = np.ones(1)

# An output's parts by name, such as "output.centers". A label is a part that holds only a 1.
Parts = dict[str, Floats]


def parts_of(output: Any) -> Parts:
    """A copy, since a mechanism may write its next output over this one."""
    return dict(_walk(output, "output"))


def _walk(value: Any, name: str) -> Iterator[tuple[str, Floats]]:
    if isinstance(value, Enum | str | bytes) or value is None:
        yield f"({name} is {_spelled(value)})", PRESENT
    elif isinstance(value, Real | Decimal | np.bool_):
        yield name, np.array([value], np.float64)
    elif isinstance(value, Set):
        for member in value:
            yield f"({name} holds {_spelled(member)})", PRESENT
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _walk(item, f"{name}[{_spelled(key)}]")
    elif hasattr(value, "to_plain"):
        yield from _walk(value.to_plain(), name)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _walk(getattr(value, field.name), f"{name}.{field.name}")
    elif hasattr(value, "toarray"):
        yield from _walk(value.toarray(), name)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            yield name, array.astype(np.float64).ravel()
        else:
            yield from _walk(array.tolist(), name)
    elif isinstance(value, Sequence):
        if all(isinstance(item, Real) for item in value):
            yield name, np.array(value, np.float64)
        else:
            for position, item in enumerate(value):
                yield from _walk(item, f"{name}[{position}]")
    else:
        raise InputError(
            f"An output of type {type(value).__name__} cannot be compared. Make the mechanism "
            "return numbers, arrays or text, alone or in lists, sets, dicts or dataclasses."
        )


def _spelled(label: Any) -> str:
    """Equal labels are spelled alike, whatever their NumPy type or order of insertion."""
    if isinstance(label, tuple):
        return f"({', '.join(map(_spelled, label))})"
    if isinstance(label, Set):
        return f"{{{', '.join(sorted(map(_spelled, label)))}}}"
    return repr(label.item() if isinstance(label, np.generic) else label)


def check_size(runs: int, width: int) -> None:
    if runs * width > MAX_VALUES:
        raise InputError(
            f"{runs:,} runs of {width:,} numbers are over the limit of {MAX_VALUES:,} values. "
            "Use fewer runs, or return only the part of the output that the inputs could change."
        )


@dataclass(frozen=True)
class OutputColumns:
    """The columns that each part fills. A part that an output lacks is NaN, and a label 0."""

    widths: dict[str, int]

    @classmethod
    def of(cls, outputs: Sequence[Parts]) -> "OutputColumns":
        widths: dict[str, int] = {}
        seen = Counter[str]()
        for parts in outputs:
            seen.update(parts.keys())
            for name, values in parts.items():
                widths[name] = max(widths.get(name, 0), len(values))
        common = sorted(seen, key=lambda name: (-seen[name], name))
        always = sum(count == len(outputs) for count in seen.values())
        return cls({name: widths[name] for name in common[: always + MAX_LABELS]})

    @property
    def names(self) -> list[str]:
        return ["the length of the output"] + [
            name if width == 1 else f"{name}[{position}]"
            for name, width in self.widths.items()
            for position in range(width)
        ]

    def rows(self, outputs: Sequence[Parts]) -> Floats:
        check_size(len(outputs), 1 + sum(self.widths.values()))
        rows = np.full((len(outputs), 1 + sum(self.widths.values())), np.nan)
        rows[:, 0] = [sum(map(len, parts.values())) for parts in outputs]
        start = 1
        for name, width in self.widths.items():
            if name.startswith("("):
                rows[:, start] = [name in parts for parts in outputs]
            else:
                for row, parts in zip(rows, outputs, strict=True):
                    values = parts.get(name, PRESENT[:0])[:width]
                    row[start : start + len(values)] = values
            start += width
        return rows
