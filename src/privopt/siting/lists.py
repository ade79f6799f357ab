"""The forms in which a caller may give a list of sites and their capacities."""

import os
from collections.abc import Collection
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Domain
from privopt.data.formats.files import File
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
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import FilePath
from privopt.siting.plan import Plan

SiteList: TypeAlias = ArrayLike | Sites | Plan | File | FilePath


def as_sites(
    given: SiteList, argument: str, domain: Domain, columns: Collection[str] | None
) -> Sites:
    """Checked sites. Those that bring no names are called by their numbers from 1."""
    if isinstance(given, str | os.PathLike | File):
        return read_sites(given, domain, columns)
    if isinstance(given, Sites):
        return Sites(
            check_sites(given, domain, argument), given.names, given.capacity, given.columns
        )
    if isinstance(given, Plan):
        return Sites(check_sites(given, domain, argument), given.names)
    if kind_of(given) in ("frame", "spark"):
        matched = frame_coordinates(given, domain, columns)
        points = check_sites(frame_points(given, domain, matched or columns), domain, argument)
        return frame_sites(given, points, matched)
    points = check_sites(given, domain, argument)
    return Sites(points, tuple(str(row + 1) for row in range(len(points))))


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
