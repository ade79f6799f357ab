"""A secret sample of people that any machine can recompute from one key.

A person is kept if the SipHash-2-4 of their identifier (Aumasson and Bernstein, "SipHash: a fast
short-input PRF") is below a threshold. To anyone without the 128-bit key these are independent
coins, in the same sense in which the operating system's bytes are. Each coin depends on its own
identifier alone, so the sample is the same in every pass, in any order of rows, and in a retry.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from privopt.numerics.arrays import Bytes, Flags, Ints
from privopt.numerics.compiling import inlined, kernel

KEY_BYTES = 16
Words = NDArray[np.uint64]
Word = np.uint64
State = tuple[Word, Word, Word, Word]


@dataclass(frozen=True, repr=False)
class Sample:
    """Keeps each person with probability threshold / 2⁶⁴. It is as secret as the raw data."""

    key: bytes
    threshold: int

    def keeps(self, offsets: Ints, text: Bytes) -> Flags:
        """Person i's identifier is text[offsets[i] : offsets[i + 1]]. No two may be equal."""
        return hashes(self.key, offsets, text) < np.uint64(self.threshold)

    def keeps_numbers(self, count: int) -> Flags:
        """The same for people who are known by the four bytes of their number from 0."""
        return _keeps_numbers(np.frombuffer(self.key, "<u8"), count, np.uint64(self.threshold))


def hashes(key: bytes, offsets: Ints, text: Bytes) -> Words:
    offsets, text = offsets.view(), text.view()
    offsets.flags.writeable = text.flags.writeable = False  # One array type, so one compilation.
    return _siphash(np.frombuffer(key, "<u8"), offsets, text)


@inlined
def _rotated(word: Word, bits: int) -> Word:
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


@kernel
def _two_rounds(state: State) -> State:
    a, b, c, d = state
    for _ in range(2):
        a, c = a + b, c + d
        b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        a, c = _rotated(a, 32) + d, c + b
        b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


@inlined
def _start(key: Words) -> State:
    a, b = key[0] ^ np.uint64(0x736F6D6570736575), key[1] ^ np.uint64(0x646F72616E646F6D)
    c, d = key[0] ^ np.uint64(0x6C7967656E657261), key[1] ^ np.uint64(0x7465646279746573)
    return a, b, c, d


@inlined
def _absorb(state: State, word: Word) -> State:
    a, b, c, d = _two_rounds((state[0], state[1], state[2], state[3] ^ word))
    return a ^ word, b, c, d


@inlined
def _finish(state: State) -> Word:
    marked = (state[0], state[1], state[2] ^ np.uint64(0xFF), state[3])
    a, b, c, d = _two_rounds(_two_rounds(marked))
    return a ^ b ^ c ^ d


@kernel
def _siphash(key: Words, offsets: Ints, text: Bytes) -> Words:
    found = np.empty(len(offsets) - 1, np.uint64)
    for person in range(len(found)):
        start, end, state = offsets[person], offsets[person + 1], _start(key)
        for at in range(start, end + 1, 8):
            # The last word, which may hold no text, ends in the length.
            word = np.uint64(0) if at + 8 <= end else np.uint64(end - start) << np.uint64(56)
            for byte in range(min(8, end - at)):
                word |= np.uint64(text[at + byte]) << np.uint64(8 * byte)
            state = _absorb(state, word)
        found[person] = _finish(state)
    return found


@kernel
def _keeps_numbers(key: Words, count: int, threshold: Word) -> Flags:
    kept, state = np.empty(count, np.bool_), _start(key)
    for person in range(count):
        kept[person] = _finish(_absorb(state, np.uint64(4 << 56 | person))) < threshold
    return kept
