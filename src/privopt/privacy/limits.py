"""Limits on the figures in a saved release."""

from typing import Annotated

import msgspec

# Far beyond any count or its noise, and small enough to square.
LARGEST_FIGURE = 1e100
Deviation = Annotated[float, msgspec.Meta(ge=0, le=LARGEST_FIGURE)]


def check_writable(*texts: object) -> None:
    """Raise ValueError for a lone surrogate, which a loaded file may hold and no file can take."""
    "".join(map(str, texts)).encode()
