"""The whole protocol on one machine, with each round's people handled as arrays."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from privopt.cluster.coreset import Coreset
from privopt.cluster.local.client import Population
from privopt.cluster.local.messages import Question
from privopt.cluster.local.server import Server
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import check_domain
from privopt.errors import InputError
from privopt.measure.statements import identifier_rules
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
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    epsilon: float,
) -> Coreset:
    """The coreset that a Server would get if everybody in `data` ran a Client.

    The arguments are as for `privopt.coreset`. The exact number of people is published.
    """
    owners = Owners(person, identifiers, unidentified)
    domain = check_domain(domain)
    local_epsilon(epsilon)
    people = Population(data, domain, columns, owners)
    if not len(people):
        raise InputError("The data holds nobody, so there is no one to ask.")
    server = _ArrayServer(domain=domain, epsilon=epsilon, people=len(people))
    while not server.finished:
        server.ask(people)
        server.close_round()
    made = server.coreset()
    rules = (*SIMULATED, *identifier_rules(owners), *made.statement.rules)
    statement = replace(made.statement, protects=PROTECTS, rules=rules)
    return Coreset(made.summary, statement, column_names(columns))


class _ArrayServer(Server):
    """Skips only the writing and reading of each report's JSON."""

    def ask(self, population: Population) -> None:
        question = Question.from_json(self.question, self._domain)
        for people, reports in population.answer(question, self.invited):
            self._count(people, reports)
