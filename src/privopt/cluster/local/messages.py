"""The two JSON messages: a server's question, and a person's report."""

import json
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self

from privopt.cluster.local.queries import Query, query_type
from privopt.data.domains import Domain
from privopt.errors import InputError
from privopt.numerics.arrays import Ints
from privopt.privacy.randomiser import MAX_ITEMS, Randomiser, local_epsilon
from privopt.privacy.storage import MALFORMED

VERSION = 1
QUESTION = "privopt local question"
REPORT = "privopt local report"
MAX_LENGTHS = {QUESTION: 2**25, REPORT: 2**10}
MAX_NAME_LENGTH = 64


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
