"""The ledger: one SQLite file that every release about a population charges.

A Ledger object holds nothing but an absolute path, and each operation is one transaction on a new
connection. So copies, pickles, threads and processes all see and charge the same file.
"""

import hashlib
import json
import os
import sqlite3
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import astuple
from itertools import starmap
from pathlib import Path
from typing import Self

from privopt.errors import InputError, LedgerError
from privopt.privacy.accounting.balance import Allowance, Balance, Charge
from privopt.privacy.accounting.budget import parse_budget, saved_fraction
from privopt.privacy.database import creation, transaction
from privopt.privacy.storage import LEDGER_MARK, MALFORMED, FilePath, as_path

APPLICATION_ID = int.from_bytes(LEDGER_MARK)
VERSION = 2
# Version 2 added these columns. An older ledger gets them when it is next charged.
NOTES = ("label", "protects")
MAX_LABEL = 200
# Amounts are exact fractions, written as text.
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE allowance"
    " (epsilon TEXT, delta TEXT, rho TEXT, renyi_order TEXT, delta_reserve TEXT)",
    "CREATE TABLE charges (key TEXT, time TEXT, purpose TEXT, cost TEXT, held TEXT, delta TEXT,"
    " label TEXT, protects TEXT)",
    "CREATE TABLE seal (sha256 TEXT)",
    "INSERT INTO seal VALUES ('')",
)

Rows = list[tuple[str, ...]]


class Ledger:
    """A file that keeps many releases about the same people within one total budget.

    Start one with `Ledger.create`, and give it as ``ledger=`` to each private call. The ledger
    records every release, and refuses one that would go past the total.
    :doc:`Ledgers </reference/ledger>` says what a release costs, and when it is charged.

    Parameters
    ----------
    path : str or path
        An existing ledger, to open.

    Attributes
    ----------
    path : pathlib.Path
        The file's absolute path.
    label : str
        The label given to `labelled`, or an empty string.
    spent : float
        The share of the total that is spent or held by an unfinished release, from 0 to 1.
    remaining : float
        The share that is left. ``share=ledger.remaining`` spends all of it.

    Raises
    ------
    LedgerError
        If the file is missing or damaged.

    Examples
    --------
    >>> ledger = po.Ledger.create("2027.ledger", epsilon=1, delta=1e-6)
    >>> homes = np.random.default_rng(0).random((5000, 2))
    >>> cs = po.coreset(homes, domain=po.Box([0, 0], 1), ledger=ledger.labelled("map"), share=0.25)
    >>> po.Ledger("2027.ledger").remaining
    0.75
    >>> ledger.balance().to_dict()["charges"][0]["label"]
    'map'
    """

    label = ""

    def __init__(self, path: FilePath) -> None:
        self.path = _absolute(path)
        self.balance()

    @classmethod
    def create(
        cls,
        path: FilePath,
        *,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
    ) -> Self:
        """Start a ledger. Its total cannot be changed later.

        Parameters
        ----------
        path : str or path
            The new file. An existing file is never replaced.
        epsilon : float, optional
            The total ε for all releases together. Without `delta`, the ledger accepts only
            releases with pure differential privacy.
        delta : float, optional
            The total δ that goes with `epsilon`.
        rho : float, optional
            The total as the ρ of zero-concentrated differential privacy, in place of `epsilon`
            and `delta`.

        Returns
        -------
        Ledger
            The new ledger, with nothing spent.
        """
        allowance = Allowance.of(parse_budget(epsilon=epsilon, delta=delta, rho=rho))
        target = _absolute(path)
        with creation(target, "ledger", _damaged(target)) as database:
            for command in SCHEMA:
                database.execute(command)
            database.execute("INSERT INTO allowance VALUES (?, ?, ?, ?, ?)", _as_text(allowance))
            _seal(database)
        return cls(target)

    def labelled(self, label: str) -> Self:
        """Name the releases that are charged next, so that you can recognise their entries.

        Parameters
        ----------
        label : str
            One line of at most 200 characters, such as "clinic plan".

        Returns
        -------
        Ledger
            A ledger to give as ``ledger=``. It charges the same file, and labels each entry.
        """
        if not (isinstance(label, str) and label.isprintable() and len(label) <= MAX_LABEL):
            raise InputError(f"A label is one line of text, of at most {MAX_LABEL} characters.")
        ledger = copy(self)
        ledger.label = label.strip()
        return ledger

    def balance(self) -> Balance:
        """Read the total and the charges so far. This changes nothing.

        Returns
        -------
        Balance
            Print it, or call its ``to_dict()``, which gives what ``privopt ledger show --json``
            prints.
        """
        with _transaction(self.path, write=False) as database:
            return self._read(database)

    @property
    def spent(self) -> float:
        """The share of the total that is gone, from 0 to 1."""
        return self.balance().spent

    @property
    def remaining(self) -> float:
        """The largest `share` that a release can still ask for."""
        return self.balance().remaining

    def add(self, charge: Charge) -> Balance:
        """Commit a charge, or raise if it does not fit. For the meter, not for users.

        :meta private:
        """
        with _transaction(self.path, write=True) as database:
            before = self._read(database)
            before.check_room(charge.cost + charge.held, charge.delta)
            _upgrade(database)
            database.execute(
                "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _as_text(charge)
            )
            _seal(database)
        return Balance(before.allowance, (*before.charges, charge))

    def settle(self, charge: Charge) -> None:
        """Put the final figures in place of a charge's hold. For the meter, not for users.

        :meta private:
        """
        with _transaction(self.path, write=True) as database:
            self._read(database)  # A damaged ledger must not get a new seal.
            _upgrade(database)
            database.execute(
                "UPDATE charges SET cost = ?, held = ?, delta = ?, protects = ? WHERE key = ?",
                (*map(str, (charge.cost, charge.held, charge.delta)), charge.protects, charge.key),
            )
            _seal(database)

    def _read(self, database: sqlite3.Connection) -> Balance:
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise _damaged(self.path)
        if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise LedgerError(f"{self.path} was made by a newer privopt. Upgrade to use it.")
        allowance, charges = _contents(database)
        if database.execute("SELECT * FROM seal").fetchall() != [(_digest(allowance, charges),)]:
            raise _damaged(self.path)
        try:
            return _parsed(allowance, charges)
        except MALFORMED:
            raise _damaged(self.path) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ledger) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Ledger({str(self.path)!r})" + f".labelled({self.label!r})" * bool(self.label)

    def __fspath__(self) -> str:
        return str(self.path)


def _transaction(path: Path, *, write: bool) -> AbstractContextManager[sqlite3.Connection]:
    if not path.is_file():
        raise LedgerError(
            f"There is no ledger at {path}. Check the path. If nothing was ever released about "
            "these people, start one with `privopt ledger create` or Ledger.create."
        )
    return transaction(path, "ledger", _damaged(path), write=write)


def _upgrade(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA user_version").fetchone()[0] < VERSION:
        for column in NOTES:
            database.execute(f"ALTER TABLE charges ADD COLUMN {column} TEXT DEFAULT ''")
        database.execute(f"PRAGMA user_version = {VERSION}")


def _contents(database: sqlite3.Connection) -> tuple[Rows, Rows]:
    return (
        database.execute("SELECT * FROM allowance").fetchall(),
        database.execute("SELECT * FROM charges ORDER BY rowid").fetchall(),
    )


def _parsed(allowance: Rows, charges: Rows) -> Balance:
    [terms] = allowance
    limits = Allowance(*(None if text is None else saved_fraction(text) for text in terms))
    if not (limits.epsilon or limits.rho) or limits.total <= 0 or limits.delta_reserve >= 1:
        raise ValueError("The ledger has no total.")
    if limits.delta is not None and not (0 < limits.delta < 1 and limits.epsilon and limits.rho):
        raise ValueError("A ledger with δ has ε and ρ.")
    if (limits.delta is None) != (limits.order is None) or limits.order == 0:
        raise ValueError("A ledger with δ has an order.")
    return Balance(limits, tuple(starmap(_charge, charges)))


def _charge(
    key: str, time: str, purpose: str, cost: str, held: str, delta: str, *notes: str
) -> Charge:
    figures = saved_fraction(cost), saved_fraction(held), saved_fraction(delta)
    return Charge(key, time, purpose, *figures, *notes)


def _digest(allowance: Rows, charges: Rows) -> str:
    """SQLite would not notice a changed digit or a lost row, which would free spent budget."""
    return hashlib.sha256(json.dumps([allowance, charges], default=repr).encode()).hexdigest()


def _seal(database: sqlite3.Connection) -> None:
    database.execute("UPDATE seal SET sha256 = ?", (_digest(*_contents(database)),))


def _as_text(record: Allowance | Charge) -> list[str | None]:
    return [None if value is None else str(value) for value in astuple(record)]


def _absolute(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError("ledger must be a Ledger, or the path of a file made by Ledger.create.")
    return as_path(path).resolve()


def _damaged(path: Path) -> LedgerError:
    return LedgerError(
        f"{path} is not a privopt ledger, or it is damaged. Give the right file or an up-to-date "
        "copy. A new ledger would not know what was already spent."
    )
