"""The whole protocol on one machine, with each round's people handled as arrays."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from privopt.cluster.coreset import Coreset
from privopt.cluster.local.client import clean, pick_rows, respond
from privopt.cluster.local.messages import Question
from privopt.cluster.local.server import Server
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Person, Unstated
from privopt.data.schema import check_domain
from privopt.data.sources.opening import read_rows
from privopt.data.sources.source import CHUNK_VALUES, MIN_CHUNK_ROWS
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.randomiser import local_epsilon

# Somebody with no rows is not in the table, and the number of people shows that.
PROTECTS = (
    "Replacing all of one person's rows by any others, usable or not. "
    "Removing them is not hidden, as the exact number of people is published."
)
SIMULATED = (
    "Simulated: the reports were made on one machine, which held everybody's rows.",
    "The table says who takes part. An empty line, or a row with no identifier, is nobody.",
)


def simulate(
    data: Any,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    domain: Domain | None = None,
    epsilon: float,
) -> Coreset:
    """The coreset that a Server would get if everybody in `data` ran a Client.

    The arguments are as for `privopt.coreset`. The exact number of people is published.
    """
    domain = check_domain(domain)
    local_epsilon(epsilon)
    table = read_rows(data, domain, columns, person)
    rows = table.values
    if table.people is not None:
        rows = rows[pick_rows(clean(domain, rows)[1], table.people)]
    if not len(rows):
        raise InputError("The data holds nobody, so there is no one to ask.")
    server = _ArrayServer(domain=domain, epsilon=epsilon, people=len(rows))
    while not server.finished:
        server.ask(Question.from_json(server.question, domain), rows)
        server.close_round()
    made = server.coreset()
    rules = (*SIMULATED, *made.statement.rules)
    statement = replace(made.statement, protects=PROTECTS, rules=rules)
    return Coreset(made.summary, statement, column_names(columns))


class _ArrayServer(Server):
    """Skips only the writing and reading of each report's JSON."""

    def ask(self, question: Question, rows: Floats) -> None:
        invited, length = self.invited, max(CHUNK_VALUES // rows.shape[1], MIN_CHUNK_ROWS)
        for people in np.split(invited, range(length, len(invited), length)):
            self._count(people, respond(question, rows.take(people, axis=0)))
