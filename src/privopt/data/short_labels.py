"""Finding the cells that are spelled exactly as a short label is, a few times as fast as Arrow can.

It is a shortcut with the same results: a cell that it does not find is matched in the usual way.
"""

import numpy as np
import pyarrow as pa

from privopt.numerics.arrays import Bytes, Floats, Ints
from privopt.numerics.compiling import kernel, lean_kernel

# A text of up to this many bytes is told from all others by two words and its length.
LONGEST = 16
# Arrow's string views, which Polars uses, hold a length and then up to this many bytes.
VIEW_BYTES, IN_VIEW = 16, 12
KINDS = (pa.string(), pa.large_string(), pa.string_view())
Word = np.uint64


class ShortLabels:
    """A hash table with one label in each place. Nulls are left out, and so are some labels."""

    def __init__(self, labels: pa.Array) -> None:
        bits = min(len(labels).bit_length() + 6, 18)
        self._shift, self._table = Word(64 - bits), np.full((2**bits, 4), -1, np.int64)
        letters, starts, lengths = _layout(labels)
        padded = np.append(letters, np.zeros(LONGEST, np.uint8))
        _fill(padded, starts, lengths, self._shift, self._table)

    def codes(self, text: pa.Array) -> Floats:
        """Each cell's label, or NaN."""
        return _look_up(*_layout(text), self._shift, self._table)


def _layout(text: pa.Array) -> tuple[Bytes, Ints, Ints]:
    """The bytes, and each cell's start and length. One that is null or elsewhere is too long."""
    first, last = text.offset, text.offset + len(text)
    if text.type == pa.string_view():
        letters = np.frombuffer(text.buffers()[1] or b"", np.uint8)[: VIEW_BYTES * last]
        starts = np.arange(VIEW_BYTES * (first + 1) - IN_VIEW, VIEW_BYTES * last, VIEW_BYTES)
        lengths = letters.view(np.int32)[4 * first :: 4].astype(np.int64)
        lengths[lengths > IN_VIEW] = LONGEST + 1
    else:
        _, offsets, content = text.buffers()
        ends = np.frombuffer(offsets or bytes(8), np.int32 if text.type == KINDS[0] else np.int64)
        letters, starts = np.frombuffer(content or b"", np.uint8), ends[first:last].astype(np.int64)
        lengths = ends[first + 1 : last + 1] - starts
    if text.null_count:
        lengths[text.is_null().to_numpy(zero_copy_only=False)] = LONGEST + 1
    letters.flags.writeable = False  # One compilation.
    return letters, starts, lengths


@lean_kernel
def _word(letters: Bytes, start: int, length: int) -> np.int64:
    word = np.int64(0)
    for at in range(8):
        word |= np.int64(letters[Word(start + at)]) << (8 * at)
    return word if length >= 8 else word & ((1 << (8 * max(length, 0))) - 1)


@lean_kernel
def _key(letters: Bytes, start: int, length: int, shift: Word) -> tuple[np.int64, np.int64, Word]:
    first, second = _word(letters, start, length), _word(letters, start + 8, length - 8)
    mixed = (Word(first) ^ (Word(first) >> Word(29))) + Word(second) * Word(0xBF58476D1CE4E5B9)
    return first, second, (mixed * Word(0x9E3779B97F4A7C15)) >> shift


@kernel
def _fill(letters: Bytes, starts: Ints, lengths: Ints, shift: Word, table: Ints) -> None:
    for code in range(len(starts)):
        if lengths[code] <= LONGEST:
            first, second, place = _key(letters, starts[code], lengths[code], shift)
            table[place, 0], table[place, 1] = first, second
            table[place, 2], table[place, 3] = lengths[code], code


@kernel
def _look_up(letters: Bytes, starts: Ints, lengths: Ints, shift: Word, table: Ints) -> Floats:
    codes, padded = np.empty(len(starts)), np.zeros(LONGEST, np.uint8)
    for row in range(len(codes)):
        start, length = starts[row], lengths[row]
        if start + LONGEST <= len(letters):
            first, second, place = _key(letters, start, length, shift)
        else:  # The words would pass the end.
            for at in range(len(letters) - start):
                padded[at] = letters[start + at]
            first, second, place = _key(padded, 0, length, shift)
        same = (table[place, 0] == first) & (table[place, 1] == second)
        codes[row] = table[place, 3] if same & (table[place, 2] == length) else np.nan
    return codes
