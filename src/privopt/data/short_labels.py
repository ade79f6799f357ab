"""Finding the cells that are spelled exactly as a short label is, four times as fast as Arrow can.

It is a shortcut with the same results: a cell that it does not find is matched in the usual way.
"""

import numpy as np
import pyarrow as pa

from privopt.numerics.arrays import Bytes, Flags, Floats, Ints
from privopt.numerics.compiling import kernel, lean_kernel

# A text of up to this many bytes is told from all others by two words and its length.
LONGEST = 16
Word = np.uint64


class ShortLabels:
    """A hash table with one label in each place. Nulls are left out, and so are some labels."""

    def __init__(self, labels: pa.Array) -> None:
        bits = min(len(labels).bit_length() + 6, 18)
        self._shift, self._table = Word(64 - bits), np.full((2**bits, 4), -1, np.int64)
        ends, letters = _buffers(labels)
        listed = labels.is_valid().to_numpy(zero_copy_only=False)
        _fill(
            ends, np.append(letters, np.zeros(LONGEST, np.uint8)), listed, self._shift, self._table
        )

    def codes(self, text: pa.Array) -> Floats:
        """Each cell's label, or NaN."""
        codes = _look_up(*_buffers(text), self._shift, self._table)
        if text.null_count:
            codes[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return codes


def _buffers(text: pa.Array) -> tuple[Ints, Bytes]:
    text = text.cast(pa.large_string())
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets or bytes(8), np.int64)[text.offset : text.offset + len(text) + 1]
    return ends, np.frombuffer(content or b"", np.uint8)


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
def _fill(ends: Ints, letters: Bytes, listed: Flags, shift: Word, table: Ints) -> None:
    for code in range(len(ends) - 1):
        length = ends[code + 1] - ends[code]
        if length <= LONGEST and listed[code]:
            first, second, place = _key(letters, ends[code], length, shift)
            table[place, 0], table[place, 1] = first, second
            table[place, 2], table[place, 3] = length, code


@kernel
def _look_up(ends: Ints, letters: Bytes, shift: Word, table: Ints) -> Floats:
    codes = np.full(len(ends) - 1, np.nan)
    for row in range(len(codes)):
        start, length = ends[row], ends[row + 1] - ends[row]
        if start + LONGEST <= len(letters):
            first, second, place = _key(letters, start, length, shift)
            own = table[place]
            same = (own[0] == first) & (own[1] == second) & (own[2] == length)
            codes[row] = own[3] if same else np.nan
    return codes
