"""Tables of text, for a terminal or a notebook. The first row is the headings."""

import html
from collections.abc import Sequence

from privopt.data.schema import Label

Rows = Sequence[Sequence[str]]


def label_text(label: Label) -> str:
    return "(blank)" if label is None else str(label)


def text_table(rows: Rows, names: int | None = None) -> str:
    """Columns after the first `names` are figures, and are set to the right."""
    lines = [["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    first = len(widths) if names is None else names
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < first else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def html_with_notes(tables: Sequence[Rows], notes: Sequence[str]) -> str:
    return "".join([*map(html_table, tables), *(f"<p>{html.escape(note)}</p>" for note in notes)])


def html_table(rows: Rows) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(x)}</{tag}>" for x in cells) + "</tr>"

    return f"<table>{line(rows[0], 'th')}{''.join(line(cells, 'td') for cells in rows[1:])}</table>"
