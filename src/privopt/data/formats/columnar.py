"""Parquet and Feather, whose columns have names and types of their own."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import gate, geometry
from privopt.data.formats.frames import with_periods_spelled
from privopt.data.formats.header import Header, Selector
from privopt.data.formats.index import select_with_index
from privopt.data.formats.signatures import Format, seekable

# A thread takes enough row groups at a time to fill about this many batches.
PIECE_BATCHES = 32


class Columnar:
    """One file, and the columns that are wanted from it.

    pandas stores an index as columns or, if it is evenly spaced, as a range in the metadata. Either
    way it comes last in the header.
    """

    def __init__(self, path: Path, found: Format, selector: Selector) -> None:
        self._path, self._source, self._metadata = path, _source(path), None
        if found is Format.PARQUET:
            with _parquet(self._source) as parquet:
                self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
        else:
            with _feather(self._source) as reader:
                self._schema = reader.schema
        stored = self._schema.names
        index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        self._ranges = {
            str(level["name"]): range(level["start"], level["stop"], level["step"])
            for level in index
            if isinstance(level, dict) and level["name"] not in (None, *stored)
        }
        columns = [name for name in stored if name not in index]
        levels = [*(name for name in stored if name in index), *self._ranges]
        selector = selector.with_geometry(geometry.primary_column(self._schema), columns)
        positions = select_with_index(selector, columns, levels, path)
        self.header = Header(columns + levels, positions=positions)
        self.wanted = [self.header.names[at] for at in positions]

    def pieces(self, names: list[str], rows: int) -> Iterator[Iterable[pa.Table]]:
        """Runs of the named columns, in pieces that several threads can read at once."""
        stored = [name for name in dict.fromkeys(names) if name not in self._ranges]
        # An empty run comes first, so that whether its types are refused depends on no row. It is
        # not made by `empty_table`, which fails on some types.
        empty = [pa.Table.from_batches([], self._schema).select(stored)]
        pieces = [empty, *self._stored_pieces(stored, rows)]
        for name in self._ranges.keys() & names:
            pieces = [self._with_range(chain.from_iterable(pieces), name)]
        for piece in pieces:
            yield (with_periods_spelled(run.select(names)) for run in piece)

    def _stored_pieces(self, names: list[str], rows: int) -> list[Iterable[pa.Table]]:
        if self._metadata is None:
            return [self._feather_runs(names)]
        groups = range(self._metadata.num_row_groups)
        step = max(1, PIECE_BATCHES * rows * len(groups) // max(self._metadata.num_rows, 1))
        return [self._parquet_runs(names, rows, groups[at : at + step]) for at in groups[::step]]

    def _parquet_runs(self, names: list[str], rows: int, groups: range) -> Iterator[pa.Table]:
        with _parquet(self._source, self._metadata) as parquet:
            for batch in parquet.iter_batches(rows, list(groups), names, use_threads=False):
                yield pa.Table.from_batches([batch])

    def _feather_runs(self, names: list[str]) -> Iterator[pa.Table]:
        with _feather(self._source, list(map(self._schema.get_field_index, names))) as reader:
            batches = reader
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                # Arrow trusts the offsets in this format, and a wrong one would crash it.
                batch.validate(full=True)
                yield pa.Table.from_batches([batch])

    def _with_range(self, runs: Iterable[pa.Table], name: str) -> Iterator[pa.Table]:
        """Other tools keep the metadata as they add or drop rows, so its length is checked."""
        index, done = self._ranges[name], 0
        for run in runs:
            values = index.start + index.step * np.arange(done, done + len(run))
            done += len(run)
            yield run.append_column(name, pa.array(values))
        if done != len(index):
            gate.refuse(
                "Its stored pandas index does not fit its rows. Save it again with the "
                "identifier as a column.",
                self._path,
            )


def _source(path: Path) -> Path | pa.Buffer:
    """Arrow's threads abort an exiting interpreter if they hold a Python object, hence the copy."""
    if isinstance(content := seekable(path), Path):
        return path
    copy = pa.BufferOutputStream()
    copy.write(content.getbuffer())
    return copy.getvalue()


def _parquet(source: Path | pa.Buffer, metadata: object = None) -> Any:
    """It reads by the page, never a whole row group."""
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        source,
        metadata=metadata,
        buffer_size=2**16,
        pre_buffer=False,
        page_checksum_verification=True,
    )


@contextmanager
def _feather(source: Path | pa.Buffer, fields: list[int] | None = None) -> Iterator[Any]:
    """Arrow's file format, or its stream format."""
    with pa.input_stream(source, compression=None) as stream:
        opener = pa.ipc.open_file if stream.read(6) == b"ARROW1" else pa.ipc.open_stream
        stream.seek(0)
        yield opener(stream, options=pa.ipc.IpcReadOptions(included_fields=fields))
