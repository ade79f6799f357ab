"""Splitting texts into words. A text's words depend on that text alone, and none raises an error.

A word is a run of letters, marks and digits, which may have apostrophes inside. It is compared in
Unicode's NFKC form, with its case folded. A Chinese character is a word by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.numerics.arrays import Ints, Labels

# Anything longer is a key, a hash or a whole sentence in a script that has no spaces.
LONGEST_WORD = 40
# Texts are split this many at a time, so that only the numbers of their words are held whole.
BATCH = 2**17
# Soft hyphens, joiners and variation selectors change how a word is drawn, and not what it is.
INVISIBLE = r"[\x{ad}\x{200c}-\x{200f}\x{2060}\x{fe00}-\x{fe0f}]"
APOSTROPHES = r"[\x{b4}\x{2bc}\x{2019}]"


@dataclass(frozen=True, repr=False)
class Words:
    """Private. Text i has the words `numbers[starts[i] : starts[i + 1]]`, which index `spellings`.

    Numbers follow the order of reading, so only the spellings may decide a result.
    """

    spellings: list[str]
    starts: Ints
    numbers: Labels


def split_words(texts: Sequence[str]) -> Words:
    known: dict[str, int] = {}
    lengths, numbers = [np.zeros(1, np.int64)], [np.empty(0, np.int32)]
    for start in range(0, len(texts), BATCH):
        # Splitting at spaces is quick, and leaves few different pieces for the slow steps.
        pieces = pc.ascii_split_whitespace(parsing.from_objects(texts[start : start + BATCH]))
        encoded = pieces.flatten().dictionary_encode()
        found = _words_of(encoded.dictionary)
        words = found.flatten().dictionary_encode()
        own = [known.setdefault(word, len(known)) for word in words.dictionary.to_pylist()]
        coded = pa.LargeListArray.from_arrays(
            found.offsets, pa.array(own, "int32").take(words.indices)
        )
        taken = coded.take(encoded.indices)
        lengths.append(np.diff(taken.offsets.to_numpy()[pieces.offsets.to_numpy()]))
        numbers.append(taken.flatten().to_numpy())
    return Words(list(known), np.concatenate(lengths).cumsum(), np.concatenate(numbers))


def _words_of(pieces: pa.Array) -> pa.LargeListArray:
    for pattern, replacement in (INVISIBLE, ""), (APOSTROPHES, "'"):
        pieces = pc.replace_substring_regex(pieces, pattern, replacement)
    # Arrow has no full case folding, and does not compose accents.
    text = parsing.from_objects(
        normalize("NFKC", normalize("NFKC", piece).casefold()) for piece in pieces.to_pylist()
    )
    text = pc.replace_substring_regex(text, r"(\p{Han})", r" \1 ")
    runs = pc.split_pattern_regex(text, r"[^\pL\pM\pN']+")
    words = pc.utf8_trim(runs.flatten(), "'")
    lengths = pc.utf8_length(words).to_numpy()
    kept = pc.match_substring_regex(words, r"[\pL\pN]").to_numpy(False) & (lengths <= LONGEST_WORD)
    starts = np.append(0, kept.cumsum())[runs.offsets.to_numpy()]
    return pa.LargeListArray.from_arrays(starts, words.filter(kept))
