"""Identifiers as they were written, before a person's spellings were made one. NOT private."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import identifiers, parsing
from privopt.data.domains import Domain
from privopt.data.formats.frames import as_column
from privopt.data.inputs import Owners
from privopt.data.sources.opening import as_table, table_pieces


def written_identifiers(
    data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners, names: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """Each row's identifier, and its person's place in `names` or null. It reads the data again."""
    if owners.column is None:
        given = [as_column(owners.person)]
    else:
        with table_pieces(*as_table(data, domain, columns, owners)) as pieces:
            given = [part.columns.column(-1) for part in chain.from_iterable(pieces)]
    parts = list(map(parsing.simplified, given))
    spellings = [identifiers.spelled(part, owners.identifiers) for part in parts]
    if len({part.type for part in parts}) != 1:
        parts = [part.cast(pa.large_string()) for part in parts] or [names[:0]]
    people = pc.index_in(pa.chunked_array(spellings, pa.large_string()), names)
    return pa.concat_arrays(parts), people.combine_chunks()
