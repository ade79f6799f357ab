"""The page of a summary's groups, or of clusters' profiles."""

from typing import Any

from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, as_path, write_atomically
from privopt.report.wording import check_page, plain_guarantee, render

# Every such page has this, which tells an earlier one from somebody's own page.
MARK = '<meta name="generator" content="privopt profiles">'


def check_profiles_page(path: FilePath) -> None:
    check_page(as_path(path), MARK)


def write_profiles(
    path: FilePath, title: str, profiles: Any, statement: Statement, costs: Any = None
) -> None:
    """costs: for clusters, their own number, and the part of the spread left by each number."""
    check_profiles_page(path)
    meaning = plain_guarantee(statement)
    content = {"profiles": profiles, "costs": costs, "statement": statement, "meaning": meaning}
    write_atomically(path, render("groups", title=title, mark=MARK, **content).encode())
