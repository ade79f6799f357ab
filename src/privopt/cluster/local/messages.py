"""What a round asks, and the two JSON messages: a server's question and a person's report.

Privacy does not rest on these rules, since the randomiser hides any item among all the others. A
person also reports their `group` in the clear, which is drawn without looking at their data.
"""

import json
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import nearest
from privopt.privacy.randomiser import MAX_ITEMS, Randomiser, local_epsilon, uniform_below
from privopt.privacy.storage import MALFORMED

MAX_CENTERS = 256
# In unit coordinates. Within these limits no arithmetic on a person's point can overflow.
LEAST_RADIUS = 1e-9
FARTHEST = 1e3
# In a cell's radii: where an offset along a direction is clipped, and where a distance is.
OFFSET_CLIP = 1.0
DISTANCE_CLIP = 1.5
DIRECTIONS_PER_DISTANCE = 4
THRESHOLDS = 2**16
VERSION = 1
QUESTION = "privopt local question"
REPORT = "privopt local report"
MAX_LENGTHS = {QUESTION: 2**25, REPORT: 2**10}
MAX_NAME_LENGTH = 64


@dataclass(frozen=True, eq=False)
class CellQuery:
    """Which leaf of the tree holds you? `depths` lists the leaves in depth-first order."""

    kind: ClassVar[str] = "cells"
    groups: ClassVar[int] = 1

    layout: Layout
    depths: Ints

    @property
    def items(self) -> int:
        return len(self.depths)

    def answer(self, columns: Floats, groups: Ints) -> Ints:
        ends = np.cumsum(1 << (KEY_BITS - self.depths))
        return _leaves(ends, self.layout.keys(columns))

    def to_dict(self) -> dict[str, Any]:
        return {"depths": self.depths.tolist()}

    @classmethod
    def from_dict(cls, domain: Domain, fields: dict[str, Any]) -> Self:
        layout, depths = Layout(domain.half_widths), fields["depths"]
        if not all(type(depth) is int and 0 <= depth <= layout.depth for depth in depths):
            raise ValueError("A depth is out of range.")
        if sum(1 << (KEY_BITS - depth) for depth in depths) != 1 << KEY_BITS:
            raise ValueError("The leaves do not tile the domain.")
        return cls(layout, np.array(depths, np.int64))


@dataclass(frozen=True, eq=False)
class OffsetQuery:
    """Which of m centres is nearest, and are you past a random threshold? Item 2·centre + yes.

    Group j measures the offset from the centre along direction j: row j of a Hadamard matrix, times
    `signs`, which spreads any offset about evenly over the directions. The groups after the last
    direction measure the squared distance. The threshold is uniform, so the chance of a yes is
    linear in what is measured.
    """

    kind: ClassVar[str] = "offsets"

    centers: Floats
    radii: Floats
    signs: Floats

    @cached_property
    def directions(self) -> NDArray[np.int8]:
        signs = self.signs.astype(np.int8)
        rows = np.arange(1 << (len(signs) - 1).bit_length(), dtype=np.uint16)
        return np.where(np.bitwise_count(rows[:, None] & rows[: len(signs)]) & 1, -signs, signs)

    @property
    def groups(self) -> int:
        return len(self.directions) + len(self.directions) // DIRECTIONS_PER_DISTANCE

    @property
    def items(self) -> int:
        return 2 * len(self.centers)

    def answer(self, columns: Floats, groups: Ints) -> Ints:
        cells = nearest(np.ascontiguousarray(columns), self.centers)[0].astype(np.int64)
        offsets, radii = columns.T - self.centers[cells], self.radii[cells]
        along = np.einsum("ij,ij->i", offsets, self.directions.take(groups, axis=0, mode="clip"))
        chances = np.where(
            groups < len(self.directions),
            (1 + along / (OFFSET_CLIP * radii)) / 2,
            np.einsum("ij,ij->i", offsets, offsets) / (DISTANCE_CLIP * radii) ** 2,
        )
        return 2 * cells + (uniform_below(THRESHOLDS, len(cells)) + 0.5 < THRESHOLDS * chances)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in ("centers", "radii", "signs")}

    @classmethod
    def from_dict(cls, domain: Domain, fields: dict[str, Any]) -> Self:
        centers, radii, signs = (
            np.array(fields[name], np.float64) for name in ("centers", "radii", "signs")
        )
        if not (
            centers.shape == (*radii.shape, domain.dimension) == (len(radii), *signs.shape)
            and radii.shape == (len(radii),)
            and 1 <= len(radii) <= MAX_CENTERS
            and (np.abs(centers) <= FARTHEST).all()
            and ((radii >= LEAST_RADIUS) & (radii <= FARTHEST)).all()
            and (np.abs(signs) == 1).all()
        ):
            raise ValueError("The centres, radii or signs are out of range.")
        return cls(centers, radii, signs)


Query = CellQuery | OffsetQuery


def query_type(domain: Domain) -> type[Query]:
    return CellQuery if domain.dimension <= FEW_DIMENSIONS else OffsetQuery


@kernel
def _leaves(ends: Ints, keys: Ints) -> Ints:
    """np.searchsorted(ends, keys, "right") without its branches, which random keys defeat."""
    found, choices = np.zeros(len(keys), np.int64), len(ends)
    while choices > 1:
        half = choices >> 1
        for row in range(len(keys)):
            found[row] += half * (ends[np.uint64(found[row] + half - 1)] <= keys[row])
        choices -= half
    return found


class Reports(NamedTuple):
    """The numbers in n reports, each (n,)."""

    groups: Ints
    starts: Ints
    steps: Ints


@dataclass(frozen=True, eq=False)
class Question:
    name: str
    domain: Domain
    epsilon: Fraction
    query: Query

    @cached_property
    def randomiser(self) -> Randomiser:
        """The item after the query's last stands for a person with no usable row."""
        return Randomiser(self.query.items + 1, self.epsilon)

    def to_json(self) -> str:
        return _write(
            QUESTION,
            id=self.name,
            epsilon=float(self.epsilon),
            domain=self.domain.to_plain(),
            kind=self.query.kind,
            **self.query.to_dict(),
        )

    @classmethod
    def from_json(cls, text: str | bytes, domain: Domain) -> Self:
        """Trusts nothing in the text. `domain` is the reader's own."""
        fields, expected = _read(QUESTION, text), query_type(domain)
        if fields.get("domain") != domain.to_plain():
            raise InputError(f"The question is not about {domain!r}. Use the server's domain.")
        try:
            name, query = fields["id"], expected.from_dict(domain, fields)
            named = isinstance(name, str) and len(name) <= MAX_NAME_LENGTH
            if named and fields["kind"] == expected.kind and query.items < MAX_ITEMS:
                return cls(name, domain, local_epsilon(fields["epsilon"]), query)
        except MALFORMED:
            pass
        raise _malformed(QUESTION)

    def write_report(self, reports: Reports, *, testing: bool) -> str:
        group, start, step = (numbers.item() for numbers in reports)
        return _write(REPORT, id=self.name, group=group, start=start, step=step, testing=testing)

    def read_report(self, text: str | bytes, *, allow_testing: bool) -> tuple[int, int, int]:
        """The group, start and step, if an honest client could have sent them."""
        fields, prime = _read(REPORT, text), self.randomiser.prime
        ranges = {"group": range(self.query.groups), "start": range(prime), "step": range(1, prime)}
        if fields.get("id") != self.name:
            raise InputError("The report answers another question.")
        if not all(type(fields.get(key)) is int and fields[key] in ranges[key] for key in ranges):
            raise _malformed(REPORT)
        if fields.get("testing") is not False and not allow_testing:
            raise InputError("The report does not say that it was made with real noise.")
        return fields["group"], fields["start"], fields["step"]


def _write(form: str, **fields: Any) -> str:
    return json.dumps({"format": form, "version": VERSION, **fields}, separators=(",", ":"))


def _read(form: str, text: str | bytes) -> dict[str, Any]:
    try:
        fields = json.loads(text) if len(text) <= MAX_LENGTHS[form] else None
    except (*MALFORMED, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != form:
        raise _malformed(form)
    if fields.get("version") != VERSION:
        raise InputError(f"This is not version {VERSION} of a {form}. Upgrade the older side.")
    return fields


def _malformed(form: str) -> InputError:
    return InputError(f"This is not a well-formed {form}. Pass on its JSON text unchanged.")
