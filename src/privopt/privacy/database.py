"""Durable transactions on a SQLite file, for state that must never be half written."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from privopt.errors import InputError

WAIT_SECONDS = 60
# Errors with these in their names mean that the file is out of reach, rather than damaged.
UNAVAILABLE = ("BUSY", "READONLY", "CANTOPEN", "IOERR", "FULL")


@contextmanager
def transaction(
    path: Path, kind: str, damaged: InputError, *, write: bool
) -> Iterator[sqlite3.Connection]:
    """Commit to disk on leaving, or roll back after an error. Writers take turns.

    SQLite's own errors become `damaged`, or one of its type if the file is only out of reach.
    """
    try:
        # mode=rw never creates a file, and lets a reader undo a killed writer's half-made change.
        database = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=WAIT_SECONDS, uri=True)
        with closing(database), database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not any(cause in getattr(error, "sqlite_errorname", "") for cause in UNAVAILABLE):
            raise damaged from None
        raise type(damaged)(
            f"Cannot use the {kind} {path}: {error}. It and its folder must be writable, and no "
            "other program may keep it locked."
        ) from None
