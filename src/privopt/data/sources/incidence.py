"""Who belongs to which set, for some whole people, and the exact counts that can be made of them.

Every count is a sum over people of a term that depends on that person alone, so the counts of
several matrices with different people add up to the count of them all.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from privopt.numerics.arrays import Bytes, Flags, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.primitives.sample import Sample

Indices = NDArray[np.integer[Any]]
# How often a person is covered is kept in a byte.
MAX_DEPTH = 255


@dataclass(frozen=True, repr=False)
class Incidence:
    """Private. Set j holds people[starts[j] : starts[j + 1]], each once and in order.

    names: an Arrow array of strings that identify the people, or None for their numbers.
    """

    starts: Ints
    people: Indices
    n_people: int
    names: Any = None

    @classmethod
    def of(cls, entries: Any) -> Self:
        """From a people-by-sets array, in which an entry above 0 means that a person belongs."""
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            if not scipy.sparse.issparse(entries):
                return cls._of_flags(scipy.sparse.csc_array(np.ma.filled(entries > 0, False)))
            entries = entries if entries.format in ("csr", "csc") else entries.tocoo()
            if entries.dtype.kind in "if" and not (entries.data >= 0).all():
                # An entry is the sum of its repeats, which may then cancel.
                entries = _summed(entries.tocoo())
            if entries.format == "coo":
                flags = (entries.data > 0, entries.coords)
                return cls._of_flags(scipy.sparse.csc_array(flags, shape=entries.shape))
            parts = (entries.data > 0, entries.indices, entries.indptr)
        if entries.format == "csr":
            return cls._of_flags(scipy.sparse.csr_array(parts, shape=entries.shape).tocsc())
        # Tidying works in place, and these indices are the caller's.
        untidy = not (parts[0].all() and entries.has_canonical_format)
        if untidy:
            return cls._of_flags(scipy.sparse.csc_array(parts, shape=entries.shape, copy=True))
        return cls(entries.indptr.astype(np.int64), entries.indices, entries.shape[0])

    @classmethod
    def of_pairs(cls, people: Ints, sets: Ints, names: Any, n_sets: int) -> Self:
        """From rows of a table, which may repeat. Somebody with no row is left out."""
        present = np.bincount(people, minlength=len(names)) > 0
        if not present.all():
            people, names = (np.cumsum(present) - 1)[people], names.filter(present)
        shape, flags = (len(names), n_sets), np.ones(len(people), np.bool_)
        places = (people.astype(np.int32), sets.astype(np.int32))
        return cls._of_flags(scipy.sparse.csc_array((flags, places), shape=shape), names)

    @classmethod
    def _of_flags(cls, flags: Any, names: Any = None) -> Self:
        if not flags.data.all():
            flags.eliminate_zeros()
        flags.sum_duplicates()
        return cls(flags.indptr.astype(np.int64), flags.indices, flags.shape[0], names)

    @property
    def n_sets(self) -> int:
        return len(self.starts) - 1

    def members(self, chosen: int) -> Indices:
        return self.people[self.starts[chosen] : self.starts[chosen + 1]]

    def times_covered(self, picks: Ints, depth: int, sample: Sample | None = None) -> Bytes:
        """For each person, up to `depth`. One outside the sample has that from the start."""
        times = np.zeros(self.n_people, np.uint8)
        if sample is not None and self.n_people:
            times = ~self._sampled(sample) * np.uint8(depth)
        self.cover(times, picks, depth)
        return times

    def cover(self, times: Bytes, picks: Ints, depth: int) -> None:
        """Count further picks in `times`."""
        _cover(self.starts, self.people, picks, times, depth)

    def gains(self, sets: Ints, times: Bytes, weights: Ints) -> Ints:
        """For each of the sets, the sum of weights[times covered] over its members."""
        return _gains(self.starts, self.people, sets, times, weights)

    def tally(self, times: Bytes, depth: int) -> Ints:
        """(sets + 1, depth + 1): by times covered, each set's members, and then everybody."""
        return _tally(self.starts, self.people, times, depth)

    def overlaps(self, sets: Ints, times: Bytes) -> Ints:
        """(len(sets), len(sets)): the people not yet covered who belong to both of two sets."""
        parts = (np.ones(len(self.people), np.bool_), self.people, self.starts)
        columns = scipy.sparse.csc_array(parts, shape=(self.n_people, self.n_sets))[:, sets]
        rows = columns.tocsr()[times == 0].astype(np.int64)
        return (rows.T @ rows).toarray()

    def first_places(self, order: Ints) -> Indices:
        """For each person, where their first set stands in `order`, or len(order) for none."""
        places = np.full(self.n_people, len(order), index_type(len(order)))
        _first_places(self.starts, self.people, order, places)
        return places

    def _sampled(self, sample: Sample) -> Flags:
        if self.names is None:
            return sample.keeps_numbers(self.n_people)
        names = self.names.cast("large_string")
        _, offsets, text = names.buffers()
        offsets = np.frombuffer(offsets, np.int64, self.n_people + 1, 8 * names.offset)
        return sample.keeps(offsets, np.frombuffer(text or b"", np.uint8))


def index_type(largest: int) -> type[np.unsignedinteger[Any]]:
    """Narrow where it can be, so that more of an array stays in the processor's cache."""
    return np.uint16 if largest < 2**16 else np.uint32


def _summed(entries: Any) -> Any:
    """In floats, since a sum that wrapped around would let one person's row change another's."""
    data = entries.data.astype(np.result_type(entries.dtype, np.float64))
    summed = scipy.sparse.coo_array((data, entries.coords), shape=entries.shape, copy=True)
    with np.errstate(all="ignore"):
        summed.sum_duplicates()
    return summed


# Indices are unsigned in these loops, which spares Numba's check for negative ones.


@kernel
def _cover(starts: Ints, people: Indices, picks: Ints, times: Bytes, depth: int) -> None:
    for chosen in picks:
        for person in people[starts[chosen] : starts[chosen + 1]]:
            times[np.uint32(person)] = min(times[np.uint32(person)] + 1, depth)


@kernel
def _first_places(starts: Ints, people: Indices, order: Ints, places: Indices) -> None:
    for place in range(len(order) - 1, -1, -1):
        for person in people[starts[order[place]] : starts[order[place] + 1]]:
            places[np.uint32(person)] = place


@kernel
def _gains(starts: Ints, people: Indices, sets: Ints, times: Bytes, weights: Ints) -> Ints:
    gains = np.empty(len(sets), np.int64)
    for at in range(len(sets)):
        gain = 0
        for person in people[starts[sets[at]] : starts[sets[at] + 1]]:
            gain += weights[times[np.uint32(person)]]
        gains[at] = gain
    return gains


@kernel
def _tally(starts: Ints, people: Indices, times: Bytes, depth: int) -> Ints:
    tally = np.zeros((len(starts), depth + 1), np.int64)
    for count in times:
        tally[-1, count] += 1
    for chosen in range(len(starts) - 1):
        row = tally[chosen]
        for person in people[starts[chosen] : starts[chosen + 1]]:
            row[times[np.uint32(person)]] += 1
    return tally
