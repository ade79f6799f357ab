"""Whom a window of periods holds. It is decided from public facts alone, never from who came.

A capped stream drops a person's rows once they have counted in m periods. Until the stream has more
than m periods, it has dropped none. After that, what a window has of a person depends on periods
before it: the regulars are missing, or weigh less than those who are new. Only the whole stream has
no earlier periods.
"""

from privopt.cluster.streams.terms import Terms
from privopt.errors import InputError


def describe_people(terms: Terms, length: int, periods: int, newcomers: bool) -> list[str]:
    """What a reader must know about the last `length` periods. Refuses a misleading window."""
    cap = terms.periods_per_person
    first = "their first period" if cap == 1 else f"their first {cap:,} periods"
    if newcomers and terms.per_period:
        raise InputError(
            "A per_period stream does not know who is new. Leave out newcomers to get everybody."
        )
    notes = []
    if terms.capped and length < periods and periods > cap:
        if not newcomers:
            raise InputError(
                f"This stream counts a person only in {first}, so last={length} would leave "
                "out people who came back. Leave out last to get everybody, or set newcomers=True "
                f"(--newcomers) to get only the people in {first}. For windows of everybody, "
                "create a stream with periods_per_person set to the number of periods planned."
            )
        notes.append(
            f"NEWCOMERS ONLY: this holds only people in {first} with a usable row. Their later "
            "visits are left out, so it does not describe everybody who came."
        )
    elif newcomers and terms.capped and length < periods:
        notes.append(f"Newcomers are people in {first}, which so far is everybody who came.")
    if length > 1 and (terms.per_period or cap > 1):
        most = f", up to {cap:,} times" if 1 < cap < length else ""
        notes.append(
            f"A person who came in several of these periods is counted once in each{most}, so "
            "totals and shares are not those of distinct people."
        )
    return notes
