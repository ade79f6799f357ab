"""The pages of summaries: groups' or clusters' profiles, and lists of topics."""

from typing import Any

from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, as_path, write_atomically
from privopt.report.wording import check_page, plain_guarantee, render

# Every such page has this, which tells an earlier one from somebody's own page.
MARK = '<meta name="generator" content="privopt profiles">'


def check_profiles_page(path: FilePath) -> None:
    check_page(as_path(path), MARK)


def write_page(
    path: FilePath, template: str, title: str, statement: Statement, **content: Any
) -> None:
    """template: one that extends "summary", which takes this content."""
    check_profiles_page(path)
    content |= {"statement": statement, "meaning": plain_guarantee(statement)}
    write_atomically(path, render(template, title=title, mark=MARK, **content).encode())
