"""One coreset from several. It sees only released values, so it costs nothing."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath

import numpy as np

from privopt.cluster.coreset import Coreset
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.pool import DRAWS, Pool
from privopt.cluster.summaries.tree import DRIFT, TreeSummary
from privopt.cluster.summaries.voronoi import VoronoiSummary
from privopt.data.domains import Domain
from privopt.data.formats.header import axis_columns
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.privacy.composition import Constituent, composed
from privopt.privacy.storage import FilePath, read_release, refusing_damage
from privopt.siting.cost_query import Question
from privopt.siting.summary import Summary

# A Voronoi summary is asked about placements of this many sites.
TRIAL_SITES = (1, 6, 32)
TRIAL_POINTS = 1024
TRIAL_EFFORT = Effort(restarts=1, swaps=0, tolerance=1e-2)
# Pools are reduced this many at a time, which bounds the memory for any number of releases.
BATCH = 16


def as_pool(summary: Summary) -> Pool:
    if isinstance(summary, Pool):
        return summary
    digest = hashlib.sha256()
    for _, array in sorted(summary.to_arrays().items()):
        digest.update(array.tobytes())
    fingerprint = int.from_bytes(digest.digest()[:8]) >> 1
    # Different releases have independent noise, and so get independent simulations of it.
    rng = np.random.default_rng(fingerprint)
    if isinstance(summary, TreeSummary):
        pool = _from_tree(summary, rng)
    elif isinstance(summary, HistogramSummary):
        pool = _from_histogram(summary, rng)
    else:
        assert isinstance(summary, VoronoiSummary)
        pool = _from_voronoi(summary, rng)
    return replace(pool, origins=np.array([fingerprint]))


def _plain(domain: Domain, points: Floats, weights: Floats) -> Pool:
    """A pool that admits to no error yet."""
    zeros, noise = np.zeros(len(weights)), np.zeros((len(weights), DRAWS), np.float32)
    embedded, origins = domain.embed(points), np.empty(0, np.int64)
    errors = dict.fromkeys(("spreads", "slacks", "stakes", "reaches"), zeros)
    return Pool(
        domain,
        embedded,
        weights,
        weights,
        noise,
        **errors,
        total_deviation=np.zeros(()),
        origins=origins,
    )


def _from_tree(tree: TreeSummary, rng: np.random.Generator) -> Pool:
    domain, leaves, (deviation, total_deviation) = tree.domain, tree.leaves, tree.deviations
    people, reaches = tree.rectangles()[2], tree.balls()[1][leaves]
    padded = tree.weights + 1e-12 * people.sum()
    shares = padded / np.bincount(leaves, padded)[leaves]
    noise = rng.standard_normal((len(people), DRAWS), np.float32)[leaves]
    return replace(
        _plain(domain, domain.nearest_inside(domain.from_unit(tree.points)), tree.weights),
        counts=shares * tree.counts[leaves],
        noise=noise * (shares * deviation).astype(np.float32)[:, None],
        slacks=2 * DRIFT * reaches,
        stakes=shares * people[leaves] ** 2 / people.sum(),
        reaches=reaches,
        total_deviation=np.array(total_deviation),
    )


def _from_histogram(histogram: HistogramSummary, rng: np.random.Generator) -> Pool:
    noise = rng.standard_normal((len(histogram.counts), DRAWS)) * histogram.deviations[:, None]
    return replace(
        _plain(histogram.domain, histogram.points, histogram.weights),
        counts=histogram.counts,
        noise=noise.astype(np.float32),
        spreads=histogram.spreads,
        slacks=histogram.radii + histogram.spreads,
        total_deviation=histogram.total_deviation,
    )


def _from_voronoi(summary: VoronoiSummary, rng: np.random.Generator) -> Pool:
    """Take the spread and slack that reproduce the summary's own widest interval."""
    domain, pool = summary.domain, _plain(summary.domain, *summary.weighted_points())
    shares = pool.weights / pool.weights.sum()
    sample = pool.points[rng.choice(len(shares), TRIAL_POINTS, p=shares)]
    slack = 0.0
    for k in TRIAL_SITES:
        fitted = solve_sites(sample, np.ones(len(sample)), k, power=2, rng=rng, effort=TRIAL_EFFORT)
        sites = domain.unembed(fitted)
        value, low, high = summary.estimate(Question(domain, sites))
        slack = max(slack, value - low, high - value)
    squares = Question(domain, sites, power=2)
    lacking = summary.estimate(squares).value - shares @ squares.scores(pool.points)
    # The cells say who has the spread that the points lack, and the answer how much there is.
    cells, deviation = summary.cells, summary.deviations[0]
    within = pool.weights / np.bincount(cells, pool.weights)[cells]
    spreads = np.bincount(cells, within * summary.spreads)[cells] + 1e-100
    noise = rng.standard_normal((len(summary.centers), DRAWS))[cells] * within[:, None]
    return replace(
        pool,
        noise=(deviation * noise).astype(np.float32),
        spreads=np.sqrt(max(lacking, 0) * spreads / (shares @ spreads)),
        total_deviation=np.array(deviation * np.sqrt(len(summary.centers))),
        slacks=np.full(len(shares), slack),
    )


def merge(releases: Iterable[Coreset | FilePath], *, disjoint: bool = False) -> Coreset:
    """One coreset from several releases. It spends nothing, and its guarantee adds their budgets.

    A person who is in several of the releases is counted once in each.

    releases: coresets, or their paths, with the same domain and columns.
    disjoint: promise that no person is in two of them. The guarantee is then the weakest of theirs.
        That cannot be checked, and the statement says that it rests on your word.
    """
    if not isinstance(disjoint, bool):
        raise InputError("disjoint must be True or False.")
    if isinstance(releases, Coreset | str | PathLike):
        raise InputError("Give merge a list of releases, such as merge([north, south]).")
    levels: list[list[Pool]] = [[]]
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
        pool = as_pool(release.summary)
        if not seen.isdisjoint(pool.origins.tolist()):
            raise InputError(
                f"{name} holds the same release or stream as an earlier one, so its people would "
                "count twice. Leave one of them out."
            )
        seen.update(pool.origins.tolist())
        parts.append(Constituent(release.statement, len(pool.origins)))
        _push(levels, pool)
    if not parts:
        raise InputError("There is nothing to merge. Give at least one release.")
    statement = composed(parts, disjoint)
    return Coreset(Pool.of(list(chain(*levels))).reduced(), statement, columns)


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
