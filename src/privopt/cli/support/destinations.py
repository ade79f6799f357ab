"""Checks on an output path, made before any work or spending, so that a slip loses nothing."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.data.domains import Domain

Inputs = Iterable[str | Path | None]

# A release saved under one of these would open in no program that its name suggests.
OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".geojson", ".json", ".html")
LONGEST_HEADER = 2**20


def check_output(path: Path, inputs: Inputs) -> None:
    """Refuse a path that is an input or a ledger, or cannot be written."""
    from privopt.privacy.storage import check_not_ledger

    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is not a regular file. Name a file to write.")
        if any(other and Path(other).exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is read by this command. Choose another name for the output.")
        check_not_ledger(path)
        if not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Choose another name for the output.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Name a folder that exists and is writable."
        ) from None


def check_release_output(
    path: Path, inputs: Inputs, *, coreset: bool = False, free: bool = False
) -> None:
    """A release may replace only an earlier one like it, since none can be made again for free.

    A `free` one is pooled from others, or from a stream, and replaces none that was paid for.
    """
    from privopt.privacy.storage import read_release

    check_output(path, inputs)
    if path.suffix.lower() in OTHER_FORMATS:
        remedy = (
            f"{path.with_suffix('.coreset')}; `privopt points` then exports it as a table"
            if coreset
            else path.with_suffix(".release")
        )
        raise InputError(f"A release is not a {path.suffix} file. Name it {remedy}.")
    if not has_content(path):
        return
    try:
        saved = read_release(path)
    except InputError:
        raise InputError(f"{path} exists and is not a release. Choose another name.") from None
    if (saved.kind == "coreset") != coreset or (free and saved.details.get("method") != "pool"):
        raise InputError(
            f"{path} holds a release from another command, which would be lost. "
            "Remove it, or choose another name."
        )


def check_sites_output(
    path: Path, inputs: Inputs, domain: "Domain", details: Sequence[str], extras: Sequence[str] = ()
) -> None:
    """Sites may replace only a file that ends in the same `details` columns, and any `extras`.

    Any other table of that name could be the only copy of the private data.
    """
    from privopt.data.public.export import check_format

    check_format(path, domain)
    value = r'("(\\.|[^"\\])*"|[^,"]+)'
    header = "".join(f",(site )?{name}" for name in details)
    header += "".join(f"(,(site )?{name})?" for name in extras)
    feature = ", ".join(f'"{name}": {value}' for name in details)
    feature += "".join(f'(, "{name}": {value})?' for name in extras)
    _check_first_line(path, inputs, f'{header}$|"properties": {{{feature}}}')


def check_plan_output(path: Path, inputs: Inputs, domain: "Domain") -> None:
    from privopt.data.geo.layers import RECORD
    from privopt.data.geo.writing import SUFFIXES
    from privopt.data.region import Region
    from privopt.siting.export import writing

    if path.suffix.lower() in SUFFIXES and isinstance(domain, Region):
        check_layers_output(path, inputs, RECORD)
    else:
        writing.check_suffix(path)
        # Private tables have columns called weight, so only the record shows that one is a plan's.
        load = f"(people|weight(?=.*\\b{RECORD}\\b))"
        check_sites_output(path, inputs, domain, [*writing.DETAILS, load], writing.EXTRAS)


def check_layers_output(path: Path, inputs: Inputs, last: str) -> None:
    """A GIS file may replace only one whose sites have `last` as their last column."""
    from privopt.data.geo.layers import read_layer

    check_output(path, inputs)
    if has_content(path):
        with suppress(InputError):
            layer = read_layer(path, layer="sites" if path.suffix.lower() == ".gpkg" else None)
            if layer.attributes.column_names[-1:] == [last]:
                return
        raise _not_ours(path)


def check_table_output(path: Path, inputs: Inputs, columns: Sequence[str]) -> None:
    """A table may replace only one with these columns after its first."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"This table is saved as CSV. Name it {path.stem}.csv.")
    _check_first_line(path, inputs, f"^.*,{','.join(columns)}(,|$)")


def _check_first_line(path: Path, inputs: Inputs, pattern: str) -> None:
    check_output(path, inputs)
    if has_content(path):
        with path.open(encoding="utf-8", errors="replace") as file:
            if not re.search(pattern, file.readline(LONGEST_HEADER)):
                raise _not_ours(path)


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} exists and was not written by this command. Remove it, or choose another name."
    )


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
