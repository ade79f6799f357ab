"""Why rows cannot be used, and what to do about it."""

import re

from privopt.data.domains import Domain, RowStatus, Sphere
from privopt.data.schema import Column, Dates, Numeric, Schema
from privopt.data.whole_rows import OTHER, Extra

# How a diagnosis begins, and how many rows of each kind it shows.
WARNING = "NOT PRIVATE: exact figures and cells, for the data holder alone. Do not publish them."
EXAMPLES = 3

UNCLEAR = "Set decimal to say what 1,234 means in a file, or in a frame turn text into numbers."
# What the rows have, and what to do about it.
CAUSES = {
    RowStatus.JUST_OUTSIDE: ("a point just outside the domain", "Check the bounds."),
    RowStatus.CLIPPED: (
        "a point outside the domain",
        "Give bounds in the units of the columns, wide enough to hold most rows.",
    ),
    RowStatus.OUTSIDE: (
        "a point outside the region",
        "Check the region, and that the columns hold degrees of longitude and latitude, or set crs "
        "to their system. A boundary's tolerance keeps the rows that are just off its shoreline.",
    ),
    RowStatus.SWAPPED: (
        "longitude and latitude swapped",
        "Name the longitude column first. In one column, a point is written POINT (lon lat), "
        "[lon, lat] or (lat, lon). Parquet and JSON store a tuple as a list, so save (lat, lon) "
        "tuples as two columns, or as CSV.",
    ),
    RowStatus.BLANK: ("a blank or infinite coordinate", "Check that the right columns are named."),
    RowStatus.TEXT: (
        "text, or an unclear number like 1,234",
        "Check that the right columns are named, and that one for whole points has points of the "
        f"domain's units and length (--dimensions). {UNCLEAR}",
    ),
    RowStatus.NO_PERSON: (
        "no usable identifier, or too many or too few cells",
        "Check that person names the right column.",
    ),
}

SPHERE_CAUSES = CAUSES | {
    RowStatus.BLANK: ("a blank or infinite coordinate, or only zeros", CAUSES[RowStatus.BLANK][1]),
    RowStatus.TEXT: (
        "text, or a vector of another length than the Sphere's dimension",
        "Check that the right column is named, and give the Sphere the length of its vectors.",
    ),
}

# A schema's cells are labels and numbers, not coordinates.
LABEL_CAUSES = CAUSES | {
    RowStatus.CLIPPED: ("a number outside its bins or range", "Check the schema and its units."),
    RowStatus.OUTSIDE: ("a code outside its column's range", "Codes are whole numbers from 0."),
    RowStatus.BLANK: (
        "a blank cell",
        "To keep blanks, list None among that column's labels, or fill them in.",
    ),
    RowStatus.TEXT: (
        "a label that is not listed, or an unclear number",
        "Check the column names, and that every label is listed as the table spells it. "
        "A date such as 01/03/2026 matches only a label that is spelled so, and pandas' to_json "
        f'writes dates as numbers unless given date_format="iso". {UNCLEAR}',
    ),
}


def first_unfit(domain: Domain) -> RowStatus:
    """A release stops if most rows have this status or a later one."""
    return RowStatus.OUTSIDE if domain.clips_on_purpose else RowStatus.CLIPPED


def causes_for(domain: Domain) -> dict[RowStatus, tuple[str, str]]:
    if isinstance(domain, Sphere):
        return SPHERE_CAUSES
    return getattr(domain, "causes", LABEL_CAUSES if isinstance(domain, Schema) else CAUSES)


def remedy(kind: Column, misfit: Extra) -> str:
    """For a column whose cells are mostly of this kind."""
    if misfit != Extra.OTHER:
        return "Check its bounds and their units."
    if isinstance(kind, Dates):
        return "If its dates do not begin with the year, give Dates a format, such as '%d/%m/%Y'."
    if isinstance(kind, Numeric):
        return "Check that it holds numbers."
    if isinstance(kind, int):
        return "Codes are whole numbers from 0."
    if isinstance(kind, tuple) and len(kind) == 2 and all(isinstance(x, int | float) for x in kind):
        return (
            f'Two numbers are two labels. For bounds, write Range{kind} or {{"range": {[*kind]}}}.'
        )
    if isinstance(kind, tuple) and re.match(r"\d{4}-\d", str(kind[0])):
        return (
            "A date such as 01/03/2026 matches only a label that is spelled so, and pandas' "
            'to_json writes dates as numbers unless given date_format="iso".'
        )
    return (
        "List its labels as the table spells them, or use Labels(). If most cells are meant to be "
        f"unlisted, list {OTHER!r} too."
    )
