"""The gate: it refuses an input that may not be a table of rows, each with one owner."""

from typing import NoReturn

from privopt.errors import RefusedInputError

SECRET = (
    "Nothing was spent. This refusal depends on the data, so keep it as secret as the data. "
    "`privopt check` shows where the fault is."
)


def refuse(problem: str, path: object = None) -> NoReturn:
    """`problem` is fixed text that names the cause and a remedy. It holds no cell and no count."""
    place = "" if path is None else f"{path}: "
    raise RefusedInputError(f"{place}{problem} {SECRET}") from None
