"""The privacy statement: what was protected, how, and at what cost."""

import html
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.privacy.accounting.balance import percent
from privopt.privacy.accounting.budget import MAX_AMOUNT, epsilon_for, rounded
from privopt.privacy.accounting.risk import ENTRIES, Risk, risk_of

NOISE_NAMES = {
    "gaussian": "discrete Gaussian noise",
    "laplace": "discrete Laplace noise",
    "exponential": "the exponential mechanism",
    "subsampled-greedy": "the exponential mechanism on a secret sample of people",
    "subset": "a random subset of the possible answers",
    "sparse-vector": "the sparse vector technique",
    "noisy-greedy": "noisy greedy choices on a secret sample of edges",
    "vertex-order": "draws weighted by the edges still uncovered",
    "real-laplace": "discrete Laplace noise",
    "real-truncated": "truncated discrete Laplace noise",
    "real-gaussian": "discrete Gaussian noise",
    "flips": "randomised response",
    "high-pass": "discrete Laplace noise and a threshold",
    "laplace-partitions": "discrete Laplace noise and a threshold",
    "gaussian-partitions": "discrete Gaussian noise and a threshold",
    "neighbour-counts": "discrete Laplace noise on counts of earlier neighbours",
    "wasserstein": "discrete Laplace noise scaled to a Wasserstein distance",
    "euclidean": "discrete Laplace noise in Euclidean length",
    "wishart": "the difference of two Wishart matrices",
    "block-median": "the exponential mechanism on secret blocks of people",
}
NOT_COVERED = "running time, memory use, and anyone who can read the raw data"
NO_LEDGER = "None was charged. Other releases about the same people add to the privacy loss."
OUTSIDE_LEDGERS = "None can be charged: Pufferfish guarantees do not add up over releases."
# A budget given as ρ is also shown as ε at this δ, which more readers know.
ILLUSTRATIVE_DELTA = 1e-6


@dataclass(frozen=True)
class Step:
    """One use of the meter. `sensitivity` and `scale` are in the statistic's own integers.

    For a selection, `sensitivity` is the width of the range in which the scores' changes lie.
    For a local report's subset, `sensitivity / scale` is the largest ratio of two probabilities.
    For a primitive, it is ε.
    """

    what: str
    mechanism: str  # A key of NOISE_NAMES.
    sensitivity: int
    scale: int
    share: float


@dataclass(frozen=True)
class Receipt:
    """What a ledger was charged. `share` and `spent`, which includes it, are parts of its total."""

    name: str
    total: str
    share: float
    spent: float

    def lines(self) -> list[str]:
        return [
            f"Charged {percent(self.share)} of {self.name}, bringing it to {percent(self.spent)}.",
            f"All its releases together stay within {self.total}.",
        ]


@dataclass(frozen=True, repr=False)
class Statement:
    """What a release protects, what it treated as public, and how its budget was spent.

    Every release has one, as ``release.statement``, written from the steps that ran. Print it, and
    publish it with the release. :doc:`The guide to budgets </guides/budget>` explains its parts.

    Attributes
    ----------
    guarantee : str
        The guarantee in words.
    protects : str
        The change to the input that the guarantee hides, such as adding or removing one person.
    epsilon, delta, rho : float or None
        The guarantee in figures. None marks a figure that does not apply.
    private : bool
        False if the release was made with testing noise.
    public : tuple of str
        What was treated as public, such as the domain.
    rules : tuple of str
        How rows were weighted, moved or dropped.
    findings : tuple of str
        Noisy facts about the input, such as the share of rows that were dropped.
    steps : tuple
        Each noisy measurement: its ``what``, ``mechanism``, ``sensitivity``, ``scale``, and
        ``share`` of the budget. See :doc:`Saved formats </reference/formats>`.
    ledger : object or None
        If a ledger was charged: its ``name`` and ``total``, the ``share`` that this release took,
        and the share ``spent`` once this release is included.
    parts : tuple of str
        What a merged release was made from.
    per_period : bool
        Whether the guarantee holds only within each period of a stream.
    local : bool
        Whether people randomised their own reports. That hides their data, but not who took part.
    pufferfish : bool
        Whether the guarantee is Pufferfish privacy, and not differential privacy.
    rounding : float
        A noisy bound on the number of people lost in rounding their rows' weights, or 0 if it was
        not measured.

    Examples
    --------
    >>> statement = po.query.evaluate(max, [40, 12], caps=100, lipschitz=1, epsilon=1).statement
    >>> statement.sections()["Guarantee"]
    ['pure differential privacy with epsilon=1']
    >>> statement.to_dict()["epsilon"], round(statement.risk().accuracy, 2)
    (1.0, 0.73)
    """

    protects: str
    epsilon: float | None
    delta: float | None
    rho: float | None
    private: bool
    steps: tuple[Step, ...]
    public: tuple[str, ...]
    rules: tuple[str, ...]
    findings: tuple[str, ...]
    ledger: Receipt | None = None
    parts: tuple[str, ...] = ()  # What a merged release was made from.
    per_period: bool = False  # The figures bound a person's loss in one period of a stream only.
    rounding: float = 0.0  # A noisy bound on the people lost in rounding their rows' weights.

    @property
    def local(self) -> bool:
        """Whether people randomised their own reports. That hides their data, but not them."""
        return any(step.mechanism == "subset" for step in self.steps)

    @property
    def laplace(self) -> bool:
        """Whether its counts have Laplace noise, and not Gaussian.

        :meta private:
        """
        return self.rho is None and not any("gaussian" in step.mechanism for step in self.steps)

    @property
    def pufferfish(self) -> bool:
        """Whether ε is about stated secrets under stated models, and not about neighbours."""
        return any(step.mechanism == "wasserstein" for step in self.steps)

    @documented(**ENTRIES)
    def risk(self, *, group: int = 1, releases: int = 1) -> Risk:
        """Say what this release's guarantee lets an attacker do.

        Parameters
        ----------
        {scope}

        Returns
        -------
        Risk
            Upper bounds on the success of any attack.

        Raises
        ------
        InputError
            If the release has testing noise, or Pufferfish privacy is asked about a group or
            several releases.
        """
        if not self.private:
            raise InputError("Testing noise protects nothing. Make the release without it.")
        bounds = risk_of(self.epsilon, self.delta, self.rho, group, releases)
        if self.pufferfish:
            if group > 1 or releases > 1:
                raise InputError("Pufferfish does not extend to groups or repeats. Leave them out.")
            return replace(bounds, attacker="knows only a true model, and tests a pair of secrets")
        if self.per_period:
            return replace(bounds, attacker=f"{bounds.attacker}, in one period only")
        return bounds

    @property
    def guarantee(self) -> str:
        if not self.private:
            return "NOT PRIVATE: made with testing noise, which can be reproduced"
        return self._figures + (", for each period alone" if self.per_period else "")

    @property
    def _figures(self) -> str:
        if self.pufferfish:
            return f"Pufferfish privacy with epsilon={self.epsilon:.10g}, NOT differential privacy"
        if self.rho is None and self.delta is not None:
            return f"differential privacy with epsilon={self.epsilon:.10g}, delta={self.delta:.10g}"
        if self.rho is None:
            kind = "local" if self.local else "pure"
            return f"{kind} differential privacy with epsilon={self.epsilon:.10g}"
        if self.epsilon is None:
            implied = float(rounded(epsilon_for(self.rho, ILLUSTRATIVE_DELTA), 3, up=True))
            return (
                f"zero-concentrated differential privacy with rho={self.rho:.10g} "
                f"(which implies epsilon={implied:g} at delta={ILLUSTRATIVE_DELTA:g})"
            )
        return (
            f"differential privacy with epsilon={self.epsilon:.10g}, delta={self.delta:.10g} "
            f"(accounted as zCDP with rho={self.rho:.4g})"
        )

    def sections(self) -> dict[str, list[str]]:
        """Return the statement as it is printed, for use in a page of your own.

        Returns
        -------
        dict of str to list of str
            The lines under each heading. Headings with no lines are left out.
        """
        return self._sections(self.risk().lines() if self.private else [])

    def _sections(self, risk: list[str]) -> dict[str, list[str]]:
        shares: dict[tuple[str, str], float] = defaultdict(float)
        for step in self.steps:
            shares[step.what, NOISE_NAMES[step.mechanism]] += step.share
        no_ledger = [] if self.parts else [OUTSIDE_LEDGERS if self.pufferfish else NO_LEDGER]
        sections = {
            "Guarantee": [self.guarantee],
            "Protects": self.protects.splitlines(),
            "Risk": risk,
            "Merged from": list(self.parts),
            "Treated as public": list(self.public),
            "Rules for rows": list(self.rules),
            "Budget spent on": [
                f"{what}: {share:.1%}, with {noise}" for (what, noise), share in shares.items()
            ],
            "Ledger": no_ledger if self.ledger is None else self.ledger.lines(),
            "Noisy findings": list(self.findings),
            "Not covered": [NOT_COVERED],
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def __repr__(self) -> str:
        return "\n".join(
            "\n  ".join([f"{heading}:", *lines]) for heading, lines in self.sections().items()
        )

    def _repr_html_(self) -> str:
        entries = (
            f"<dt>{heading}</dt>" + "".join(f"<dd>{html.escape(line)}</dd>" for line in lines)
            for heading, lines in self.sections().items()
        )
        return f"<dl>{''.join(entries)}</dl>"

    def to_dict(self) -> dict[str, Any]:
        """Return the statement's fields as plain data, as a saved release holds them.

        Returns
        -------
        dict
            The keys are listed in :doc:`Saved formats </reference/formats>`.
        """
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Statement":
        """:meta private:"""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved.items()
        }
        fields["steps"] = tuple(Step(**step) for step in saved["steps"])
        unknown = [step.mechanism for step in fields["steps"] if step.mechanism not in NOISE_NAMES]
        if unknown and isinstance(unknown[0], str):
            raise InputError("This release used a mechanism that needs a newer privopt. Upgrade.")
        fields["ledger"] = saved["ledger"] and Receipt(**saved["ledger"])
        statement = cls(**fields)
        figures = statement.epsilon, statement.delta, statement.rho
        in_range = all(figure is None or 0 <= figure <= MAX_AMOUNT**2 for figure in figures)
        if not (in_range and (statement.epsilon or statement.rho) and (statement.delta or 0) < 1):
            raise ValueError("The budget is out of range.")
        if not 0 <= statement.rounding <= MAX_AMOUNT**2:
            raise ValueError("The rounding is out of range.")
        if not isinstance(statement.private, bool):
            raise TypeError("Only True may say that a release is private.")
        # Wrong types must fail now, and not when the statement is first shown.
        "".join(line for lines in statement._sections([]).values() for line in lines)
        return statement
