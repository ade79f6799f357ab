"""The person's side: the only code in the local model that sees raw data.

A person's rows become one item, by rules that look at nobody else, and only the randomiser's output
leaves. So the report is ε-DP for replacing all their rows (see privacy/randomiser.py), whatever the
question. Whether a question is refused depends on the question and the budget alone.
"""

import threading
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

import numpy as np

from privopt.cluster.local.messages import Question, Reports
from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.schema import check_domain
from privopt.data.sources.opening import read_coordinates, read_rows
from privopt.data.sources.source import spans, usable
from privopt.docstrings import documented
from privopt.errors import BudgetExceededError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.ledger import Ledger
from privopt.privacy.randomiser import charge_report, local_epsilon, noise_is_private, uniform_below
from privopt.privacy.storage import FilePath


@documented()
class Client:
    """One person's side of a survey. It gives one randomised report.

    Run it on the person's own device. A client cannot be copied or pickled, and each new client
    has a new budget.

    Parameters
    ----------
    data : array-like, data frame or path
        The person's point, or all their rows, or ``[]`` for none. The report comes from one usable
        row, chosen at random. A person with no usable row reports "none", with the same protection.
    {columns}
    domain : Region, Box, Ball or Sphere
        Where the points may lie. It must equal the server's.
    epsilon : float
        The most that this person will spend, from 1e-4 to 20.
    ledger : Ledger or path, optional
        The person's own ledger, which keeps to a total across restarts and surveys. It is charged
        before the report is drawn.

    Examples
    --------
    >>> square = po.Box([0, 0], [1, 1])
    >>> question = po.local.Server(domain=square, epsilon=2, people=1000).question
    >>> client = po.local.Client([0.3, 0.7], domain=square, epsilon=2)
    >>> client.answer(question) == client.answer(question)  # A retry reveals nothing more.
    True
    """

    def __init__(
        self,
        data: Any,
        *,
        columns: Collection[str] | None = None,
        domain: Domain | None = None,
        epsilon: float,
        ledger: Ledger | FilePath | None = None,
    ) -> None:
        domain = check_domain(domain)
        self._domain, self._epsilon = domain, local_epsilon(epsilon)
        self._ledger = ledger
        data = _as_rows(data, domain.dimension) if columns is None else data
        # A blank row gives even a person with no rows something to be picked.
        rows = np.vstack([read_coordinates(data, domain, columns), [np.nan] * domain.dimension])
        self._row = rows[pick_rows(clean(domain, rows)[1], np.zeros(len(rows), np.int64))]
        self._lock = threading.Lock()
        self._answered: tuple[str, str] | None = None

    def answer(self, question: str | bytes) -> str:
        """Return this person's report.

        The same question gets the same report again, so a retry is safe. Store the report until it
        is delivered, because a new client would draw a new one.

        Parameters
        ----------
        question : str or bytes
            The server's question, as JSON.

        Returns
        -------
        str
            The report, as JSON.

        Raises
        ------
        BudgetExceededError
            If the client has answered another question, or this one asks for more than `epsilon`
            or than the ledger has left.
        InputError
            If the question is malformed. That spends nothing.
        """
        asked = Question.from_json(question, self._domain)
        if asked.epsilon > self._epsilon:
            raise BudgetExceededError(
                f"The question asks for epsilon={float(asked.epsilon):g}, "
                f"and this person allows {float(self._epsilon):g}."
            )
        with self._lock:
            if self._answered is None:
                if self._ledger is not None:
                    charge_report(self._ledger, asked.epsilon)
                reports = respond(asked, self._row)
                report = asked.write_report(reports, testing=not noise_is_private())
                self._answered = asked.name, report
        name, report = self._answered
        if name != asked.name:
            raise BudgetExceededError("This person has already answered another question.")
        return report

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Client cannot be copied or pickled, since each copy could answer once.")


class Population:
    """Everybody's clients on one machine, as arrays. Their number is public in the local model."""

    def __init__(
        self, data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners
    ) -> None:
        table = read_rows(data, domain, columns, owners)
        self._rows = rows = table.values
        if table.people is not None:
            self._rows = rows[pick_rows(clean(domain, rows)[1], table.people)]

    def __len__(self) -> int:
        return len(self._rows)

    def answer(self, question: Question, invited: Ints) -> Iterator[tuple[Ints, Reports]]:
        """The people invited, a chunk at a time, and their reports."""
        for span in spans(len(invited), question.domain.dimension):
            yield invited[span], respond(question, self._rows.take(invited[span], axis=0))


def _as_rows(data: Any, dimension: int) -> Any:
    """As an array, a list of the wrong shape is an error, and not a person with no usable row."""
    if not isinstance(data, list | tuple | np.ndarray):
        return data
    array = data if isinstance(data, np.ndarray) else np.array(data, object)
    return array[None] if array.shape == (dimension,) and array.dtype.names is None else array


def respond(question: Question, rows: Floats) -> Reports:
    """The reports of n people, from one raw row each."""
    query = question.query
    columns, is_usable = clean(question.domain, rows)
    groups = np.zeros(len(rows), np.int64)
    if query.groups > 1:
        groups = uniform_below(query.groups, len(rows))
    items = np.where(is_usable, query.answer(columns, groups), query.items)
    return Reports(groups, *question.randomiser.randomise(items))


def clean(domain: Domain, rows: Floats) -> tuple[Floats, Flags]:
    """(d, n) unit coordinates, and which rows are usable."""
    rows = np.ascontiguousarray(rows).view()
    rows.flags.writeable = False  # The array type for which the domains' kernels are compiled.
    columns, statuses = domain.clean(rows)
    return columns, usable(statuses)


def pick_rows(is_usable: Flags, people: Ints) -> Ints:
    """One row of each person, at random among their usable rows if they have any.

    `people` numbers each row's person from 0, or is -1 for a row that belongs to nobody.
    """
    lots = uniform_below(2**24, len(people)) + 2**24 * is_usable
    best = np.full(people.max(initial=-1) + 2, -1)
    np.maximum.at(best, people, lots << 38 | np.arange(len(people)))
    return best[:-1][best[:-1] >= 0] & (2**38 - 1)
