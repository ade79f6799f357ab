"""A pandas index, in a frame or stored in a file."""

from collections.abc import Sequence

from privopt.data.formats.header import Names, Selector

# How Arrow stores a level that has no name.
UNNAMED = "__index_level_"


def select_with_index(
    selector: Selector, columns: Sequence[str], levels: Sequence[str], table: object
) -> list[int]:
    """Positions among the columns and then the index's levels.

    Unless the selector `counts_index`, a level is read only where it is wanted by name.
    Where columns are only counted, a level would pass for a coordinate. It then does so under any
    name, which is how it is told from one that is wanted.
    """
    width, taken = len(columns), Names(columns)
    usable = {at: name for at, name in enumerate(levels, width) if name and not taken.has(name)}
    if selector.counts_index:
        named = {at: name for at, name in usable.items() if not name.startswith(UNNAMED)}
        order = [*named, *range(width)]
        return [order[at] for at in selector.require([*named.values(), *columns], table)]

    def match(shown: dict[int, str]) -> list[int]:
        names = [shown.get(width + at, "") for at in range(len(levels))]
        return selector.match([*columns, *names]) or []

    for shown in (usable, *({at: name} for at, name in usable.items())):
        positions = match(shown)
        chosen = [at for at in positions if at >= width]
        if chosen and not any(at in match({**shown, at: "unwanted"}) for at in chosen):
            return positions
    return selector.require(columns, table)
