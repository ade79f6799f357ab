"""Durable transactions on a SQLite file, for state that must never be half written."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

WAIT_SECONDS = 60


@contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Commit to disk on leaving, or roll back after an error. Writers take turns."""
    # mode=rw never creates a file, and lets a reader undo a killed writer's half-made change.
    database = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=WAIT_SECONDS, uri=True)
    with closing(database), database:
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield database


def is_unavailable(error: Exception) -> bool:
    """Whether the file could not be reached, rather than being damaged."""
    name = getattr(error, "sqlite_errorname", "")
    return any(cause in name for cause in ("BUSY", "READONLY", "CANTOPEN", "IOERR", "FULL"))
