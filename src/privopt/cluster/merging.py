"""One coreset from several. It sees only released values, so it costs nothing."""

from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike, fspath

from privopt.cluster.coreset import Coreset
from privopt.cluster.groups.summary import GroupSummary
from privopt.cluster.groups.zones import ZoneSummary, added
from privopt.cluster.pools.parts import as_pool
from privopt.cluster.pools.pool import Pool
from privopt.data.formats.header import axis_columns
from privopt.errors import InputError
from privopt.privacy.composition import Constituent, composed
from privopt.privacy.storage import FilePath, read_release, refusing_damage

# Pools are reduced this many at a time, which bounds the memory for any number of releases.
BATCH = 16


def merge(releases: Iterable[Coreset | FilePath], *, disjoint: bool = False) -> Coreset:
    """Join several coresets into one. This draws no noise and charges no ledger.

    A person who is in several of the coresets is counted once in each, and the result's guarantee
    is the sum of their budgets. :doc:`Streams </reference/streams>` gives the rules.

    Parameters
    ----------
    releases : iterable of Coreset or path
        Coresets with the same domain and columns. They may come from streams or earlier merges.
    disjoint : bool, default False
        Promise that no person is in two of the coresets. The guarantee is then the weakest of
        theirs, not the sum. The statement says that this rests on your word.

    Returns
    -------
    Coreset
        A coreset of all the people, whose statement lists the parts.

    Examples
    --------
    >>> north, south = np.random.default_rng(0).random((2, 5000, 2))
    >>> parts = [po.coreset(rows, domain=po.Box([0, 0], 1), epsilon=1) for rows in (north, south)]
    >>> po.merge(parts).statement.epsilon, po.merge(parts, disjoint=True).statement.epsilon
    (2.0, 1.0)
    """
    if not isinstance(disjoint, bool):
        raise InputError("disjoint must be True or False.")
    if isinstance(releases, Coreset | str | PathLike):
        raise InputError("Give merge a list of releases, such as merge([north, south]).")
    levels: list[list[Pool]] = [[]]
    zoned: list[ZoneSummary] = []
    parts: list[Constituent] = []
    seen: set[int] = set()
    domain = columns = None
    for number, given in enumerate(releases, 1):
        name, release = _named(given, number)
        axes = axis_columns(release.columns, release.domain)
        domain, columns = domain or release.domain, columns or axes
        if release.domain != domain:
            raise InputError(f"{name} has another domain. Merge only releases with the same one.")
        if axes and _folded(axes) != _folded(columns or ()):
            raise InputError(
                f"{name} has the columns {release.columns}, not {columns}. "
                "Merge only releases with the same columns, in the same order."
            )
        if release.statement.local:
            raise InputError(
                f"{name} is from the local model, which does not hide who took part. "
                "Give all the reports to one server instead of merging."
            )
        if isinstance(summary := release.summary, ZoneSummary):
            zoned = [added([*zoned, summary])]
            origins = summary.releases.tolist()
        elif isinstance(summary, GroupSummary):
            raise InputError(
                f"{name} has groups or weights, and such releases merge only on Zones. "
                "Release all the rows at once, or by zone."
            )
        else:
            _push(levels, pool := as_pool(summary))
            origins = pool.origins.tolist()
        if not seen.isdisjoint(origins):
            raise InputError(
                f"{name} holds the same release or stream as an earlier one, so its people would "
                "count twice. Leave one of them out."
            )
        seen.update(origins)
        parts.append(Constituent(release.statement, len(origins)))
    if not parts:
        raise InputError("There is nothing to merge. Give at least one release.")
    whole = zoned[0] if zoned else Pool.of(list(chain(*levels))).reduced()
    return Coreset(whole, composed(parts, disjoint), columns)


def _named(given: object, number: int) -> tuple[str, Coreset]:
    if isinstance(given, Coreset):
        return f"Release number {number}", given
    if not isinstance(given, str | PathLike):
        raise InputError("merge takes coresets, or the paths of saved ones.")
    if (saved := read_release(given)).kind != Coreset.KIND:
        raise InputError(f"{given} is not a coreset, and only coresets can be merged.")
    with refusing_damage(given):
        return fspath(given), Coreset.from_saved(saved)


def _folded(columns: Sequence[str]) -> list[str]:
    return [name.strip().casefold() for name in columns]


def _push(levels: list[list[Pool]], pool: Pool) -> None:
    """Carry as in counting, so that a point is regrouped a logarithmic number of times."""
    for level in levels:
        level.append(pool)
        if len(level) < BATCH:
            return
        pool = Pool.of(level).reduced()
        level.clear()
    levels.append([pool])
