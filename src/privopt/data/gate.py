"""The gate: it refuses an input that may not be a table of rows, each with one owner."""

from typing import TYPE_CHECKING, NoReturn

from privopt.errors import RefusedInputError

if TYPE_CHECKING:
    import pyarrow as pa

SECRET = (
    "Nothing was spent. This refusal depends on the data, so keep it as secret as the data. "
    "`privopt check` shows where the fault is."
)


def refuse(problem: str, path: object = None) -> NoReturn:
    """`problem` is fixed text that names the cause and a remedy. It holds no cell and no count."""
    place = "" if path is None else f"{path}: "
    raise RefusedInputError(f"{place}{problem} {SECRET}") from None


def too_many(lost: int, rows: int) -> bool:
    return 100 * lost > rows and (lost > 8 or 2 * lost >= rows)


def check_text(column: "pa.Array", path: object) -> None:
    import pyarrow.compute as pc

    if "string" in str(column.type) and pc.match_substring(column, "\ufffd").true_count:
        refuse("Some bytes are not text in this encoding. Set encoding=, such as cp1252.", path)
