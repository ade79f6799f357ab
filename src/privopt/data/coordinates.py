"""A table's cells as rows of numbers, from a column for each axis or from one that is *packed*.

A packed column holds a whole point in each cell: a list, a geometry, or either as text. Each result
depends on its own row alone. Only a column's declared type can raise an error, and no cell can.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from privopt.data import angles, geometry, parsing
from privopt.data.domains import Box, Domain
from privopt.data.geo import systems
from privopt.data.region import Region, stated_system
from privopt.data.schema import Schema
from privopt.data.whole_rows import WholeRows
from privopt.errors import InputError
from privopt.numerics.arrays import Flags

# (n, d) numbers with NaN for none, and whether each row held any other text than blanks.
Values = tuple[NDArray[Any], Flags]
LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType
LIST_VIEWS = pa.ListViewType | pa.LargeListViewType
BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
# Of a struct that is a point.
FIELDS = (("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("x", "y"))
NOT_POINTS = (
    "The one column that is named holds no lists or geometries. "
    "Name a column for each axis of the domain."
)


class _Map(Box):
    """Stands in for a Region while coordinates in another system are read as plain numbers."""

    def __init__(self, system: str) -> None:
        super().__init__([0, 0], 1)
        self.codes = (0, systems.epsg_code(system))


def read(table: pa.Table, domain: Domain, marks: parsing.Marks) -> Values:
    """`table` has a column for each of the domain's axes, or one for them all."""
    if isinstance(domain, WholeRows):
        return domain.values(table.columns, marks), parsing.is_shifted(table.column(0))
    if isinstance(domain, Region):
        declared = geometry.declared_system(table.schema) if table.num_columns == 1 else None
        if (system := systems.settle(declared, domain.crs)) not in (None, systems.DEGREES):
            values, has_text = _read(table, _Map(system), marks)
            return systems.to_degrees(values, system), has_text
    return _read(table, domain, marks)


def is_projected(domain: Domain | None) -> bool:
    """Whether the caller has said that the rows of a Region are not in its degrees."""
    return stated_system(domain) not in (None, systems.DEGREES)


def _read(table: pa.Table, domain: Domain, marks: parsing.Marks) -> Values:
    if table.num_columns < domain.dimension:
        return _unpacked(_one_array(table.column(0)), domain)
    if isinstance(domain, Region):
        return angles.from_columns(*map(parsing.simplified, table.columns))
    labellers, binned = (
        (domain.labellers, domain.binned) if isinstance(domain, Schema) else ({}, {})
    )
    values, has_text = np.empty(table.shape, order="F"), np.zeros(len(table), np.bool_)
    for axis, column in enumerate(table.columns):
        if axis in labellers:
            values[:, axis], text = labellers[axis].read(column, marks)
        else:
            cells = parsing.simplified(column)
            values[:, axis], text = parsing.numbers(cells, marks)
            if axis in binned and cells.type in (pa.float16(), pa.float32()):
                values[:, axis] = binned[axis].widened(cells.to_numpy(zero_copy_only=False))
        has_text |= text
    return values, has_text


def from_objects(column: Iterable[object], domain: Domain) -> pa.Array:
    """A packed column of Python values, such as arrays or Shapely's points, as Arrow's."""
    if hasattr(column, "to_wkb"):  # A GeoSeries.
        return pa.array(column.to_wkb(), pa.large_binary())
    if is_projected(domain):
        domain = _Map(str(stated_system(domain)))
    cells = [_vector_or_text(cell, domain) for cell in column]
    is_text = np.fromiter((type(cell) is not np.ndarray for cell in cells), np.bool_, len(cells))
    texts = parsing.from_objects(cells[at] for at in np.flatnonzero(is_text))
    if is_text.all():  # A shortcut with the same results.
        return texts
    values, has_text = _from_text(texts, domain)
    for at, row in zip(np.flatnonzero(is_text), values, strict=True):
        cells[at] = row
    with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
        flat = np.concatenate([np.empty(0, np.float32), *cells])
    vectors = pa.FixedSizeListArray.from_arrays(flat, domain.dimension)
    if not has_text.any():
        return vectors
    # An empty list has the wrong length, and so is read as text.
    is_text[is_text] = has_text
    ends = np.append(0, np.cumsum(~is_text) * domain.dimension)
    return pa.LargeListArray.from_arrays(ends, vectors.filter(~is_text).flatten())


def _vector_or_text(cell: Any, domain: Domain) -> object:
    """An array of the domain's length, or else a value that is not an array."""
    if isinstance(cell, tuple) and isinstance(domain, Region):
        return f"({'; '.join(map(_text, cell))})"
    if isinstance(cell, np.ndarray | list | tuple):
        with suppress(Exception):
            vector = np.asarray(cell.filled(np.nan) if np.ma.isMaskedArray(cell) else cell)
            if vector.shape == (domain.dimension,):
                if vector.dtype.kind in "biuf" and vector.itemsize <= 8:
                    return vector
                return f"[{', '.join(map(_text, vector.tolist()))}]"
        return parsing.UNREADABLE
    with suppress(Exception):
        raw = getattr(cell, "wkb", cell)
        if isinstance(raw, bytes | bytearray) and raw[:1] in (b"\0", b"\1"):
            return raw.hex()
    return cell


def _text(value: object) -> str:
    return (parsing.spelling(value) or b"").decode()


def _one_array(column: pa.ChunkedArray) -> pa.Array:
    """Without a copy, where there is one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _unpacked(column: pa.Array, domain: Domain) -> Values:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _unpacked(column.storage, domain)
    if pa.types.is_dictionary(kind):
        return _unpacked(column.dictionary_decode(), domain)
    if isinstance(kind, LISTS | LIST_VIEWS):
        return _from_lists(column, domain.dimension)
    if pa.types.is_struct(kind) and domain.dimension == 2:
        fields = dict(zip((field.name.lower() for field in kind), column.flatten(), strict=True))
        for names in filter(lambda pair: fields.keys() >= {*pair}, FIELDS):
            return _read(pa.table({name: fields[name] for name in names}), domain, parsing.Marks())
    if pa.types.is_null(kind):
        return _from_text(column.cast(pa.large_string()), domain)
    if pa.types.is_nested(kind) or pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        raise InputError(NOT_POINTS)
    if kind not in BYTES or domain.dimension != 2:
        return _from_text(parsing.simplified(column), domain)
    values, has_text = _located(*geometry.from_wkb(column), domain)
    if len(left := np.flatnonzero(has_text)):  # Bytes may be text.
        values[left], has_text[left] = _from_text(parsing.simplified(column.take(left)), domain)
    return values, has_text


def _from_lists(column: pa.Array, dimension: int) -> Values:
    """Floats stay where they lie, in their own precision, if every row has the right length."""
    lengths = pc.list_value_length(column).fill_null(-1).to_numpy()
    whole = lengths == dimension
    flat = parsing.simplified((column if whole.all() else column.filter(whole)).flatten())
    has_text = ~whole & (lengths >= 0)
    if flat.type in (pa.float32(), pa.float64()):
        numbers = flat.to_numpy(zero_copy_only=False)
    else:
        numbers, unread = parsing.numbers(flat, parsing.Marks())
        has_text[whole] = unread.reshape(-1, dimension).any(axis=1)
    if whole.all():
        return numbers.reshape(-1, dimension), has_text
    values = np.full((len(column), dimension), np.nan, numbers.dtype)
    values[whole] = numbers.reshape(-1, dimension)
    return values, has_text


def _from_text(text: pa.Array, domain: Domain) -> Values:
    """Each way to write a point is tried on the cells that no earlier one could read."""
    # A number with a decimal comma is no pair.
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"^[-+]?\d+,\d+$", "0")
    values = np.full((len(text), domain.dimension), np.nan)
    has_text = np.ones(len(text), np.bool_)
    has_text[parsing.is_absent(text)] = False

    def as_list(cells: pa.Array) -> Values:
        if isinstance(domain, Region):  # Other brackets, or none, put latitude first.
            cells = pc.if_else(pc.starts_with(cells, "["), cells, parsing.UNREADABLE)
        return _from_lists(_split(cells), domain.dimension)

    readers: list[Callable[[pa.Array], Values]] = [as_list]
    if domain.dimension == 2:
        readers.insert(0, lambda cells: _located(*geometry.from_wkt(cells), domain))
        readers.insert(1, lambda cells: _located(*geometry.from_hexadecimal(cells), domain))
    if isinstance(domain, Region):
        readers.append(angles.from_pairs)
    for reader in readers:
        if len(left := np.flatnonzero(has_text)):
            values[left], has_text[left] = reader(text.take(left))
    values[has_text] = np.nan
    return values, has_text


def _located(points: NDArray[Any], codes: NDArray[Any], found: Flags, domain: Domain) -> Values:
    """A cell may name a system of its own, or has the code 0. One in another is no point."""
    if isinstance(domain, Region):
        found = found & np.isin(codes, (0, *systems.DEGREE_CODES))
    elif isinstance(domain, _Map):
        found = found & np.isin(codes, domain.codes)
    return points, ~found


def _split(text: pa.Array) -> pa.Array:
    """As lists, from "[0.1, 0.2]", PostgreSQL's "{0.1,0.2}" or NumPy's "[0.1 0.2]"."""
    text = pc.ascii_trim(text, "[]{}() \t\r\n")
    spaced = pc.invert(pc.match_substring(text, ","))
    if spaced.true_count:
        text = pc.if_else(spaced, pc.replace_substring_regex(text, r"\s+", ","), text)
    lists = pc.split_pattern(text, ",")
    # Without their spaces, numbers take the shortcut.
    return pa.ListArray.from_arrays(lists.offsets, pc.ascii_trim_whitespace(lists.values))
