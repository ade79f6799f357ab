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
from privopt.docstrings import documented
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


@documented()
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
    """Simulate a whole survey on one machine, and return its coreset.

    It runs the code of `Client` and `Server` on arrays, and skips only each report's JSON. As in
    a real survey, the exact number of people is published. That is a different guarantee from
    `privopt.coreset`'s, so no ledger is charged.

    Parameters
    ----------
    data : path, File, data frame or array
        Everybody's rows. An array has the shape (n_rows, n_columns).
    {columns}
    {people}
    domain : Region, Box, Ball or Sphere
        Where the points may lie. It is public, so never derive it from the data.
    epsilon : float
        The budget of each person's report, from 1e-4 to 20.

    Returns
    -------
    privopt.Coreset
        What the server would have obtained.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (100_000, 2))
    >>> cs = po.local.simulate(homes, domain=po.Box([0, 0], [1, 1]), epsilon=2)
    >>> cs.solve(3).sites.shape
    (3, 2)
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
