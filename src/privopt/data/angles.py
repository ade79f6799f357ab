"""Longitudes and latitudes as people write them. Each result depends on its own row alone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.data.region import SWAPPED_POINT
from privopt.numerics.arrays import Flags, Floats

PART = r"\d{1,2}(?:[.,]\d+)?"
# Such as 98.5°, W 98 30.5, -98:30:01 and 98°30'01"W. It is matched in upper case.
ANGLE = (
    r"^(?P<before>[NSEW]?)\s*(?P<sign>[-+\x{2212}]?)(?P<degrees>\d{1,3}(?:[.,]\d+)?)"
    r"(?:(?:\s*(?:[°º˚:]|DEG(?:REES)?|D)\s*|\s+)"
    rf"(?:(?P<minutes>{PART})(?:(?:\s*['\x{{2032}}\x{{2019}}:]\s*|\s+)"
    rf"(?:(?P<seconds>{PART})\s*(?:[\x22\x{{2033}}\x{{201d}}]|['\x{{2032}}\x{{2019}}]{{2}})?)?)?)?)?"
    r"\s*(?P<after>[NSEW]?)$"
)
# Where a pair that has no semicolon is split: by the first of these that fits.
PAIRS = (
    r"^([^;]+),\s([^;]+)$",
    r"^([^;]+[NSEWnsew])[\s,]+([^;]+[NSEWnsew])$",
    r"^([NSEWnsew][^;]+?)[\s,]+([NSEWnsew][^;]+)$",
    r"^([^;,\s]+),([^;,\s]+)$",
    r"^([^;\s]+)\s+([^;\s]+)$",
)


def from_columns(longitudes: pa.Array, latitudes: pa.Array) -> tuple[Floats, Flags]:
    """(n, 2) points, and which rows held other text. A letter of the other axis is a swap."""
    points, has_text, misplaced = _read(longitudes, latitudes)
    points[misplaced.any(axis=1)] = SWAPPED_POINT
    return points, has_text


def from_pairs(text: pa.Array) -> tuple[Floats, Flags]:
    """The same for "(latitude, longitude)". Letters, where there are any, give the order."""
    # Open data portals put an address on the lines above.
    text = pc.replace_substring_regex(text, r"(?s)^(?:.*\n\s*)?\(\s*(.*?)\s*\)$", r"\1")
    for pattern in PAIRS:
        text = pc.replace_substring_regex(text, pattern, r"\1;\2")
    halves = pc.extract_regex(text, "^(?P<first>[^;]*);(?P<second>[^;]*)$")
    points, has_text, misplaced = _read(*reversed(halves.flatten()))
    turned = misplaced.all(axis=1)
    points[turned] = points[turned, ::-1]
    points[misplaced.any(axis=1) & ~turned] = SWAPPED_POINT
    return points, has_text | parsing.as_flags(halves.is_null())


def _read(longitudes: pa.Array, latitudes: pa.Array) -> tuple[Floats, Flags, Flags]:
    """The last result says which cells have a letter of the other axis."""
    points = np.empty((len(longitudes), 2), order="F")
    has_text, misplaced = np.zeros(len(points), np.bool_), np.zeros(points.shape, np.bool_, "F")
    for axis, (column, others) in enumerate([(longitudes, "NS"), (latitudes, "EW")]):
        points[:, axis], unread = parsing.numbers(column, parsing.FRACTIONS)
        if unread.any():
            at = np.flatnonzero(unread)
            points[at, axis], letters = _degrees(column.take(at))
            misplaced[at, axis] = _among(letters, others)
            has_text[at] |= np.isnan(points[at, axis])
    return points, has_text, misplaced


def _degrees(text: pa.Array) -> tuple[Floats, pa.Array]:
    """Each cell's angle or NaN, and its letter."""
    found = pc.extract_regex(pc.ascii_upper(pc.utf8_trim_whitespace(text)), ANGLE)
    before, sign, *parts, after = found.flatten()
    spelled = (pc.if_else(pc.equal(part, ""), None, part) for part in parts)
    degrees, minutes, seconds = (
        parsing.as_floats(pc.replace_substring(part, ",", ".")) for part in spelled
    )
    angles = degrees + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    # Only the last part may have a fraction. Rounding can leave it at 60.
    wrong = (degrees % 1 > 0) & (minutes >= 0) | (minutes % 1 > 0) & (seconds >= 0)
    wrong |= (minutes > 60) | (seconds > 60) | _among(before, "NSEW") & _among(after, "NSEW")
    letters = pc.if_else(pc.equal(before, ""), after, before)
    # In "-98.5 W" the sign and the letter say the same thing.
    negative = _among(sign, "-\u2212") | _among(letters, "SW")
    return np.where(wrong, np.nan, np.where(negative, -angles, angles)), letters


def _among(column: pa.Array, characters: str) -> Flags:
    return parsing.as_flags(pc.is_in(column, pa.array(list(characters), column.type)))
