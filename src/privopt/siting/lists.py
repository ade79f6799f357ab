"""The forms in which a caller may give a list of sites and their capacities."""

import os
from collections.abc import Collection, Sized
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Domain
from privopt.data.formats.files import File
from privopt.data.formats.header import Names, plain
from privopt.data.inputs import kind_of
from privopt.data.public.sites import (
    Sites,
    check_sites,
    frame_coordinates,
    frame_points,
    frame_sites,
    read_sites,
)
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.storage import FilePath
from privopt.siting.plan import Plan
from privopt.siting.summary import numbered
from privopt.siting.trips import Placement, Shortlist

SiteList: TypeAlias = ArrayLike | Sites | Plan | File | FilePath
EXISTING, NEW, CLOSED = ("existing", "open"), ("candidate", "new"), ("closed",)


class Lists(NamedTuple):
    """The sites for a solver. `rows` are the candidates' rows in the caller's list.

    `listed` has the candidates and then the existing sites, without their capacities.
    """

    candidates: Sites | None
    existing: Sites | None
    rows: Ints
    listed: Placement


def as_sites(
    given: SiteList, argument: str, domain: Domain, columns: Collection[str] | None
) -> Sites:
    """The open sites, checked. Those with no names are called by their numbers."""
    sites = read_list(given, argument, domain, columns)
    if not len(rows := np.flatnonzero(_are_open(sites))):
        raise InputError(f"The status of every site in {argument} is closed. List an open one.")
    return _take(sites, rows)


def _are_open(sites: Sites) -> Flags:
    """Beside existing or new sites, a candidate is one that was not chosen."""
    statuses = _statuses(sites)
    chosen = np.isin(statuses, (*EXISTING, "new")).any()
    return ~np.isin(statuses, (*CLOSED, "candidate") if chosen else CLOSED)


def has_columns(given: SiteList) -> bool:
    """Whether it is a table, and neither a plan nor bare coordinates."""
    if isinstance(given, Plan | Sites):
        return isinstance(given, Sites)
    return kind_of(given) not in ("array", "rows")


def labels_of(given: SiteList, sites: Sites) -> tuple[str, ...] | None:
    """The names by which a table of travel costs may find the sites. An array's rows have none."""
    if isinstance(given, Plan):
        return given.placement.labels
    return sites.names if has_columns(given) else None


def shortlist_of(given: SiteList, domain: Domain, columns: Collection[str] | None) -> Shortlist:
    """A plain list's statuses say which of its sites are open, and which are unused."""
    if isinstance(given, Plan):
        return given.shortlist
    sites = read_list(given, "sites", domain, columns)
    opened, own = _are_open(sites), _statuses(sites)
    rows, rest = np.argsort(~opened, kind="stable"), _take(sites, np.flatnonzero(~opened))
    statuses = (
        ("existing" if own[row] in EXISTING else "new") if opened[row] else own[row] for row in rows
    )
    return Shortlist(
        tuple(sites.names[row] for row in rows),
        tuple(statuses),
        np.full(len(sites), np.nan),
        Placement.at(rest.points, rest.names, rest.capacity),
        anywhere="candidate" not in own,
    )


def solver_lists(
    candidates: SiteList | None,
    existing: SiteList | None,
    domain: Domain,
    columns: Collection[str] | None,
) -> Lists:
    """Each site takes the part that its status gives it, so one list may serve as both.

    A site that is only a "candidate" never counts as existing. A saved plan's "new" one does, when
    the plan is given as the existing sites.
    """
    offered, rows = None, np.empty(0, np.int64)
    held: list[tuple[Sites, tuple[str, ...] | None]] = []
    seen: set[tuple[Any, ...]] = set()
    if candidates is not None:
        sites = read_list(candidates, "candidates", domain, columns)
        statuses = _statuses(sites)
        rows = np.flatnonzero(~np.isin(statuses, EXISTING + CLOSED))
        if not len(rows):
            raise InputError(
                "No site in candidates has the status candidate or new. Mark some so, or remove "
                "the status column."
            )
        offered = _take(sites, rows)
        staying = _take(sites, np.flatnonzero(np.isin(statuses, EXISTING)))
        held.append((staying, staying.names))
        seen = set(_identities(sites)) if any(statuses) else seen
    if existing is not None and not (isinstance(existing, Sized) and len(existing) == 0):
        sites = read_list(existing, "existing", domain, columns)
        statuses = _statuses(sites)
        again = np.array([identity in seen for identity in _identities(sites)])
        again &= np.isin(statuses, EXISTING + NEW)
        sites = _take(sites, np.flatnonzero(~again & ~np.isin(statuses, (*CLOSED, "candidate"))))
        held.append((sites, labels_of(existing, sites)))
    parts = held = [(sites, labels) for sites, labels in held if len(sites)]
    if len(held) > 1:
        raise InputError(
            "The status column of candidates marks existing sites, and existing lists others. "
            "Put all the existing sites in one of the two lists."
        )
    if candidates is not None and offered is not None:
        parts = [(offered, labels_of(candidates, offered)), *held]
    points = np.vstack([np.empty((0, domain.dimension)), *(sites.points for sites, _ in parts)])
    labels = tuple(label for _, labels in parts for label in labels or ())
    listed = Placement.at(points, labels if len(labels) == len(points) else None)
    return Lists(offered, held[0][0] if held else None, rows, listed)


def _identities(sites: Sites) -> list[tuple[Any, ...]]:
    return list(zip(sites.names, *sites.points.T.tolist(), strict=True))


def _statuses(sites: Sites) -> list[str]:
    """A blank for each site that has none."""
    columns = sites.columns
    if (at := Names(list(columns)).find("status")) is None:
        return [""] * len(sites)
    statuses = [plain(cell) for cell in list(columns.values())[at]]
    for name, status in zip(sites.names, statuses, strict=True):
        if status not in ("", *EXISTING, *NEW, *CLOSED):
            raise InputError(
                f"The site {name!r} has the status {status[:40]!r}. Use existing or open, "
                "candidate or new, or closed; or rename the column if it means something else."
            )
    return statuses


def _take(sites: Sites, rows: Ints) -> Sites:
    if len(rows) == len(sites):
        return sites
    return Sites(
        sites.points[rows],
        tuple(sites.names[row] for row in rows),
        None if sites.capacity is None else sites.capacity[rows],
        {name: tuple(cells[row] for row in rows) for name, cells in sites.columns.items()},
    )


def read_list(
    given: SiteList, argument: str, domain: Domain, columns: Collection[str] | None
) -> Sites:
    if isinstance(given, str | os.PathLike | File):
        return read_sites(given, domain, columns)
    if isinstance(given, Sites):
        return replace(given, points=check_sites(given, domain, argument))
    if isinstance(given, Plan):
        return Sites(check_sites(given, domain, argument), given.names, given.capacity)
    if kind_of(given) in ("frame", "spark"):
        matched = frame_coordinates(given, domain, columns)
        points = check_sites(frame_points(given, domain, matched or columns), domain, argument)
        return frame_sites(given, points, matched)
    points = check_sites(given, domain, argument)
    return Sites(points, numbered(points))


def site_limits(
    new: ArrayLike | None, old: ArrayLike | None, candidates: Sites | None, existing: Sites
) -> tuple[Floats, Floats]:
    """The most people at each candidate (or at any free site), and at each existing site."""
    if old is not None and not existing:
        raise InputError("existing_capacity needs existing sites.")
    limits = _limits("capacity", new, candidates)
    if old is None and existing:
        if new is None or not np.ndim(new):
            old = new
        elif existing.capacity is None:
            raise InputError("Give existing_capacity too, since each candidate has its own.")
    return limits, _limits("existing_capacity", old, existing)


def _limits(name: str, given: ArrayLike | None, sites: Sites | None) -> Floats:
    """One number fills the gaps in the list's own capacities. One for each site replaces them."""
    try:
        limits = np.array(np.inf if given is None else given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        limits = np.array(np.nan)
    if sites is not None and sites.capacity is not None and not limits.ndim and limits >= 0:
        limits = np.where(sites.capacity == np.inf, limits, sites.capacity)
    count = 1 if sites is None else len(sites)
    if limits.shape not in ((), (count,)) or not (limits >= 0).all():
        more = "unless there are candidates" if sites is None else "or one for each site"
        raise InputError(f"{name} counts people, from 0 to inf, and must be one number, {more}.")
    return np.broadcast_to(limits, count)
