"""A summary as a table to read: a line for each figure, and a place in it for each group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from privopt.data.public.display import label_text
from privopt.data.schema import Label
from privopt.data.whole_rows import OTHER
from privopt.numerics.estimate import Estimate, figure_text

EVERYBODY = "(all)"
# A display shows no more groups, and no more labels of a column, than this.
SHOWN_GROUPS, SHOWN_LABELS = 48, 12
# A share that departs this far from everybody's gets the strongest colour.
SHARE_SPREAD = 0.5


@dataclass(frozen=True)
class Line:
    """`figures` are those of each group and then of everybody, or None where there are too few.

    spread: a typical difference between two people, by which a group's departure is judged.
    """

    column: str
    figure: str
    figures: Sequence[Estimate | None]
    is_share: bool = False
    spread: float = 0.0

    def texts(self, at: int) -> tuple[str, ...]:
        """A figure and its ends, with as many digits as its interval deserves."""
        if (found := self.figures[at]) is None:
            return "too few", "", ""
        if isinstance(found.value, np.datetime64):
            return tuple(str(end).replace("NaT", "beyond") for end in found)
        if self.is_share:
            return tuple(f"{end:.1%}" for end in found)
        if found.low == found.high:
            return (figure_text(found.value, 12),) * 3
        sizes = [size for size in (found.high - found.low, abs(found.value)) if 0 < size < math.inf]
        step = max(min(sizes, default=1.0), abs(found.value) / 1e4, 1e-12)
        places = math.floor(1.7 - math.log10(step))
        value, low, high = (figure_text(round(end, places) + 0.0, 12) for end in found)
        return value, low, high

    def text(self, at: int) -> str:
        value, low, high = self.texts(at)
        return f"{value} ({low} to {high})" if low != high else value

    def lean(self, at: int) -> float:
        """From -1 to 1: how far the group surely is below or above everybody."""
        found, everybody = self.figures[at], self.figures[-1]
        if found is None or everybody is None or not self.spread:
            return 0.0
        low, high, usual = np.array([found.low, found.high, everybody.value]).astype(float)
        return float(np.clip((np.clip(usual, low, high) - usual) / self.spread, -1, 1))


@dataclass(frozen=True)
class Profiles:
    """`headings` name the groups that are shown, and then everybody."""

    headings: list[str]
    lines: list[Line]
    notes: list[str]

    def blocks(self, across: int) -> list[list[list[str]]]:
        """Rows of text, with at most this many groups side by side."""
        blocks = []
        for first in range(0, len(self.headings), across):
            places = range(len(self.headings))[first : first + across]
            rows = [["", "", *(self.headings[at] for at in places)]]
            for before, line in zip([None, *self.lines], self.lines, strict=False):
                column = "" if before and before.column == line.column else line.column
                rows.append([column, line.figure, *map(line.text, places)])
            blocks.append(rows)
        return blocks


def profiles_of(summary: Any) -> Profiles:
    """The main figures of a `TableSummary`. Strays that seem to be empty are left out."""
    every = [dict(zip(summary.by, own, strict=True)) for own in product(*summary.by.values())]
    names = summary.names or [_heading(group) for group in every]
    sizes, kept = summary.sizes, []
    for at, group in enumerate(every if summary.by else []):
        stray = summary.strays and any(group[name] == own[-1] for name, own in summary.by.items())
        if not stray or _is_seen(Estimate(sizes[at], sizes.low[at], sizes.high[at])):
            kept.append(at)
    groups = [*(every[at] for at in kept[:SHOWN_GROUPS]), {}]
    lines = [Line(summary.unit, "", [*map(summary.size, groups)])]
    enough = [group if summary.size(group).low > 0 else None for group in groups]
    notes, hidden = [], len(kept) > SHOWN_GROUPS

    def line(column: str, figure: str, ask: Any, spread: float, is_share: bool = False) -> Line:
        figures = [None if group is None else ask(group) for group in enough]
        return Line(column, figure, figures, is_share, spread)

    for column in summary.columns:
        name, first = column.name, len(column.labels) - column.extras
        strays = {label: summary.share(name, [label]) for label in column.labels[first:]}
        shown = [label for label, share in strays.items() if _is_seen(share)]
        if column.split is not None:
            ends = np.array([summary.quantile(name, q).value for q in (0.1, 0.9)]).astype(float)
            spread = float(np.ptp(ends)) / 2
            lines.append(line(name, "mean", partial(summary.mean, name), spread))
            lines.append(line(name, "median", partial(summary.quantile, name, 0.5), spread))
            if column.narrowed or {*shown} - {None, OTHER}:
                rarer = " A few far beyond would not show." * column.narrowed
                notes.append(f"Means of {name!r} cap its values at {column.caps_text}.{rarer}")
        else:
            common = np.argsort(-column.counts.sum(axis=0)[:first], kind="stable")[:SHOWN_LABELS]
            shown[:0] = [column.labels[at] for at in sorted(common)]
            hidden |= first > SHOWN_LABELS
        for label in shown:
            ask = partial(summary.share, name, [label])
            lines.append(line(name, label_text(label), ask, SHARE_SPREAD, is_share=True))
    notes += ["Not every group or label is shown. The full table has them all."] * hidden
    return Profiles([*(names[at] for at in kept[:SHOWN_GROUPS]), EVERYBODY], lines, notes)


def _heading(group: dict[str, Label]) -> str:
    def text(name: str, label: Label) -> str:
        if label is None:
            return f"{name}: blank or other"
        return label if isinstance(label, str) else f"{name} {label}"

    return ", ".join(map(text, group, group.values()))


def _is_seen(figure: Estimate) -> bool:
    """Well clear of its own noise."""
    return bool(figure.value > 1.5 * (figure.high - figure.value) and figure.value > 1e-6)
