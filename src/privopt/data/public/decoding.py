"""Refusing a public name that was read in the wrong encoding."""

from privopt.data.gate import REPLACEMENT
from privopt.errors import InputError


def check_decoded(text: str, place: object) -> None:
    """Every byte that does not decode becomes U+FFFD, so different names could become one."""
    if REPLACEMENT in text:
        raise InputError(
            f"{place}: {text[:40]!r} has a letter that could not be read. Give the file's "
            "encoding, as in encoding='cp1252', or save it again as UTF-8."
        )
