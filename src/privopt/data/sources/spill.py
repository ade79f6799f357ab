"""Keeping raw rows in memory up to a limit, and the rest in a private temporary file.

The file is made readable by its owner alone, and has no name (on Windows, is deleted on closing).
So the system frees it however the process ends, and nothing else can open or change it.
"""

import pickle
import struct
import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import IO, Any, Generic, Protocol, TypeVar

import numpy as np

from privopt.errors import InputError

ALIGNMENT = 16
# What the Python objects of an item take, beside its arrays.
ITEM_BYTES = 1024


class Sized(Protocol):
    @property
    def size(self) -> int:
        """In bytes."""


Item = TypeVar("Item", bound=Sized)


def packed(item: object) -> list[memoryview]:
    """An item as runs of bytes to be joined. Its arrays are not copied."""
    arrays: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(item, protocol=5, buffer_callback=arrays.append)
    runs = [memoryview(outline), *(buffer.raw() for buffer in arrays)]
    sizes = struct.pack(f"<{len(runs) + 1}q", len(runs), *map(len, runs))
    padding = memoryview(bytes(ALIGNMENT))
    padded = ((run, padding[: -len(run) % ALIGNMENT]) for run in (memoryview(sizes), *runs))
    return [run for pair in padded for run in pair]


def unpacked(content: Any) -> Any:
    """The item that this release packed into a writable buffer. Its arrays are views of that."""
    (count,) = struct.unpack_from("<q", content)
    sizes = (8 * (count + 1), *struct.unpack_from(f"<{count}q", content, 8))
    starts = accumulate(size + -size % ALIGNMENT for size in sizes)
    view = memoryview(content)
    outline, *arrays = (view[at : at + size] for at, size in zip(starts, sizes[1:], strict=False))
    return pickle.loads(outline, buffers=arrays)


class SpillBuffer(Generic[Item]):
    """A list that holds `memory` bytes, and spills the rest. One thread adds, and then any read."""

    def __init__(self, memory: int) -> None:
        self._room = memory
        self._held: list[Item] = []
        self._ends = array("q", [0])
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._held) + len(self._ends) - 1

    @property
    def spilled(self) -> bool:
        return self._file is not None

    def append(self, item: Item) -> None:
        self._room -= item.size + ITEM_BYTES
        if self._room >= 0:
            self._held.append(item)
            return
        runs = packed(item)
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="privopt-")  # noqa: SIM115
                self._close_file = weakref.finalize(self, _discard, self._file)
            self._file.writelines(runs)
            self._file.flush()
        except OSError as error:
            raise InputError(
                "The data does not fit in memory, and writing a temporary file failed "
                f"({error.strerror}). Set TMPDIR to a folder on a disk with more room."
            ) from None
        self._ends.append(self._ends[-1] + sum(map(len, runs)))

    def __getitem__(self, position: int) -> Item:
        if position < len(self._held):
            return self._held[position]
        if self._file is None or position >= len(self):
            raise IndexError(position)
        spilled = position - len(self._held)
        start, end = self._ends[spilled : spilled + 2]
        content = np.empty(end - start, np.uint8)
        with self._lock:
            self._file.seek(start)
            if self._file.readinto(content) != len(content):  # type: ignore[attr-defined]
                raise OSError("A temporary file is shorter than what was written to it.")
        return unpacked(content)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        self._held, self._ends = [], array("q", [0])
        if self._file is not None:
            self._close_file()


def _discard(file: IO[bytes]) -> None:
    # After a failed write, closing tries it again, and closes all the same.
    with suppress(OSError):
        file.close()
