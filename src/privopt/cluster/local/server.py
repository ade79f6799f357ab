"""The server's side. It sees only reports, so nothing here needs to be trusted for privacy."""

from collections import Counter
from dataclasses import replace

import numpy as np

from privopt.cluster.coreset import Coreset
from privopt.cluster.local.messages import CellQuery, Question, Reports, query_type
from privopt.cluster.local.search import CenterSearch, LeafSearch
from privopt.cluster.local.tally import ReportCounts
from privopt.data.domains import Domain
from privopt.data.schema import check_domain
from privopt.errors import InputError, UnusableDataError
from privopt.measure.statements import BAD_ROW_RULE
from privopt.numerics.arrays import Ints
from privopt.privacy.randomiser import (
    LOW,
    MAX_ITEMS,
    Randomiser,
    local_epsilon,
    noise_is_private,
    public_generator,
)
from privopt.privacy.statement import Statement, Step

ROUNDS = 6
MAX_PEOPLE = 10**9
# This many deviations show that some people have no usable row, and that some have one.
SURELY_UNUSABLE = 5
SURELY_USABLE = 3
PROTECTS = (
    "Replacing all of one person's rows by any others, or by none. "
    "Each report is protected on its own, even from the server."
)
RULES = (
    "Each person reports once, from one of their usable rows, chosen at random.",
    "A person with no usable row reports too, under the same protection.",
    BAD_ROW_RULE,
)


class Server:
    """The collecting side of a survey. It turns randomised reports into a coreset.

    The server divides the people at random among six rounds, so each person is asked once. In
    each round, send `question` to everybody `invited`, `receive` their reports, and call
    `close_round`. Transport and authentication are up to you.

    A server holds only sums of reports, and who has reported. It can be pickled to survive a
    restart under the same version of privopt. Call it from one thread at a time.

    Parameters
    ----------
    domain : Region, Box, Ball or Sphere
        Where the points may lie. It is public.
    epsilon : float
        The budget of each person's report, from 1e-4 to 20.
    people : int
        The number of people who take part, at most 10⁹. They are numbered from 0.

    Attributes
    ----------
    invited : ndarray of int
        The people to ask in this round.
    question : str
        This round's question, as JSON.
    finished : bool
        Whether all six rounds are closed.
    refused : collections.Counter
        The number of reports that were not counted, for each reason.

    Examples
    --------
    >>> survey = {"domain": po.Box([0, 0], [1, 1]), "epsilon": 8}
    >>> server = po.local.Server(**survey, people=100)
    >>> while not server.finished:
    ...     for person in server.invited:
    ...         report = po.local.Client([0.3, 0.7], **survey).answer(server.question)
    ...         counted = server.receive(person, report)
    ...     server.close_round()
    >>> server.coreset().points.shape[1]
    2
    """

    def __init__(self, *, domain: Domain | None = None, epsilon: float, people: int) -> None:
        domain = check_domain(domain)
        self._domain, self._epsilon = domain, local_epsilon(epsilon)
        if not isinstance(people, int | np.integer) or not 1 <= people <= MAX_PEOPLE:
            raise InputError(f"people must be the number who take part, from 1 to {MAX_PEOPLE:,}.")
        self._people, self._private = int(people), noise_is_private()
        self._rng = public_generator()
        search = LeafSearch if query_type(domain) is CellQuery else CenterSearch
        self._search = search(domain, self._people, self._rng)
        # Rounds are drawn at random, so that each is a fair sample of everybody.
        ends = np.floor(np.cumsum(search.PARTS[:-1]) * self._people).astype(np.int64)
        rounds = np.arange(ROUNDS, dtype=np.int8).repeat(np.diff([0, *ends, self._people]))
        self._rounds = self._rng.permutation(rounds)
        self._heard = np.zeros(self._people, np.bool_)
        self._randomiser = Randomiser(MAX_ITEMS, self._epsilon)
        self._round = 0
        # Σ share / variance and Σ 1 / variance, for the people with no usable row.
        self._unusable = np.zeros(2)
        self.refused: Counter[str] = Counter()
        self._open_round()

    @property
    def finished(self) -> bool:
        return self._round == ROUNDS

    @property
    def invited(self) -> Ints:
        """The people to ask in this round."""
        return np.flatnonzero(self._rounds == self._round)

    @property
    def question(self) -> str:
        """This round's question, as JSON."""
        self._check_open()
        return self._question_text

    def receive(self, person: int, report: str | bytes) -> bool:
        """Count one person's report.

        Parameters
        ----------
        person : int
            The sender's number. Take it from your own authentication, never from the message.
        report : str or bytes
            The report, as JSON.

        Returns
        -------
        bool
            Whether the report was counted. A malformed, repeated, late or uninvited report is not,
            and the reason is added to `refused`.
        """
        try:
            known = isinstance(person, int | np.integer) and 0 <= person < self._people
            if not known or self._rounds[int(person)] != self._round:
                raise InputError("The person is not invited in this round.")
            if self._heard[int(person)]:
                raise InputError("The person has already reported.")
            numbers = self._question.read_report(report, allow_testing=not self._private)
        except InputError as reason:
            self.refused[str(reason)] += 1
            return False
        self._count(np.array([int(person)]), Reports(*np.array(numbers)[:, None]))
        return True

    def close_round(self) -> None:
        """End this round with the reports that have come, if any. Later ones are refused."""
        self._check_open()
        if self._tally.reports.any():
            self._search.observe(self._tally)
            shares, deviations = self._tally.shares(self._people)
            self._unusable += np.array([shares[-1], 1]) / deviations[-1] ** 2
        self._round += 1
        if not self.finished:
            self._open_round()

    def coreset(self) -> Coreset:
        """Return the coreset, once all six rounds are closed.

        Returns
        -------
        privopt.Coreset
            Its weights stand for everybody invited, including those who did not reply, and never
            add up to more than that.

        Raises
        ------
        UnusableDataError
            If the reports show nobody with a usable row.
        """
        if not self.finished:
            raise InputError(f"Close all {ROUNDS} rounds before asking for the coreset.")
        if not self._heard.any():
            raise InputError("No report was counted. See the server's `refused` for the reasons.")
        step = Step("each person's one report", "subset", self._randomiser.high, LOW, 1.0)
        counted = f"{self._heard.sum():,} reports were counted, of {self._people:,} people invited"
        statement = Statement(
            protects=PROTECTS,
            epsilon=float(self._epsilon),
            delta=None,
            rho=None,
            private=self._private,
            steps=(step,),
            public=(repr(self._domain), f"Who takes part, and how many: {counted}."),
            rules=(*RULES, self._domain.outside_rule),
            findings=self._findings(),
        )
        summary = self._search.summary()
        # The number of people is public, and noise must not take the weights past it.
        excess = max(summary.weights.sum() / self._people, 1.0)
        return Coreset(replace(summary, weights=summary.weights / excess), statement, None)

    def _open_round(self) -> None:
        # Later rounds are planned for as many replies as the earlier ones drew.
        turnout = (self._heard.sum() + 1) / (np.count_nonzero(self._rounds < self._round) + 1)
        expected = max(turnout * np.count_nonzero(self._rounds == self._round), 1)
        variance = self._randomiser.variances[1]
        query = self._search.plan(self._round, self._people * np.sqrt(variance / expected))
        self._question = Question(self._rng.bytes(12).hex(), self._domain, self._epsilon, query)
        self._question_text, self._tally = self._question.to_json(), ReportCounts(self._question)

    def _count(self, people: Ints, reports: Reports) -> None:
        self._tally.add(reports)
        self._heard[people] = True

    def _check_open(self) -> None:
        if self.finished:
            raise InputError("Every round is closed. Take the coreset.")

    def _findings(self) -> tuple[str, ...]:
        evidence, precision = self._unusable
        share, deviation = evidence / precision, precision**-0.5
        if share < SURELY_UNUSABLE * deviation:
            return ()
        if 1 - share < SURELY_USABLE * deviation:
            raise UnusableDataError(
                "The reports show nobody with a usable row. Check that the coordinates are "
                "numbers, in the domain's order and inside it."
            )
        return (f"About {share:.0%} of the people have no usable row.",)
