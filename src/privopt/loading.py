"""Opening a saved release of any kind."""

from pkgutil import resolve_name
from typing import Any, TypeVar, overload

from privopt.errors import InputError
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, read_release, refusing_damage

Kind = TypeVar("Kind", bound=Release)

# Where each kind's class is. Only the one that is needed is imported.
KINDS = {
    "centers": "privopt.cluster.centers:Centers",
    "clusters": "privopt.cluster.tables.clusters:Clusters",
    "coreset": "privopt.cluster.coreset:Coreset",
    "cover-fractional": "privopt.cover.results:FractionalCover",
    "cover-ordering": "privopt.cover.results:Ordering",
    "cover-sets": "privopt.cover.results:Cover",
    "graph-blocks": "privopt.graph.cut_methods.block_model:BlockModel",
    "graph-edge-count": "privopt.graph.counting:EdgeCount",
    "graph-filter": "privopt.graph.cut_methods.heavy:HeavyEdges",
    "graph-flips": "privopt.graph.cut_methods.pairs:FlippedPairs",
    "graph-order": "privopt.graph.ordering:VertexOrder",
    "graph-pairs": "privopt.graph.cut_methods.pairs:NoisyPairs",
    "graph-projection": "privopt.graph.cut_methods.projection:Projection",
    "graph-weights": "privopt.graph.cut_methods.listed:ListedCuts",
    "lp-demand": "privopt.lp.demand.result:Demand",
    "lp-market": "privopt.lp.allocation.market:Market",
    "lp-solution": "privopt.lp.solution:Solution",
    "lsh-candidates": "privopt.cluster.builders.lsh.parts:Candidates",
    "lsh-choice": "privopt.cluster.builders.lsh.parts:Choice",
    "query-answers": "privopt.query.linear.answers:Answers",
    "query-block-median": "privopt.query.functions.sample_and_aggregate:BlockMedian",
    "query-distances": "privopt.query.distance.answers:Distances",
    "query-histogram": "privopt.query.linear.answers:Histogram",
    "query-keywords": "privopt.query.words.result:Keywords",
    "query-low-rank": "privopt.query.lowrank.release:LowRank",
    "query-marginals": "privopt.query.tables.result:Marginals",
    "query-summary": "privopt.summarizing.summary:TableSummary",
    "query-synthetic": "privopt.query.synthesis.result:Synthetic",
    "query-value": "privopt.query.functions.value:NoisyValue",
    "rings-points": "privopt.cluster.builders.rings.parts:PrivatePoints",
}


@overload
def load(path: FilePath, *, kind: type[Kind]) -> Kind: ...
@overload
def load(path: FilePath, *, kind: None = None) -> Any: ...
def load(path: FilePath, *, kind: type[Release] | None = None) -> Any:
    """Open a saved release. This needs no raw data, spends nothing and runs no code from the file.

    Parameters
    ----------
    path : str or path
        A file written by a release's ``save`` method, or by a command.
    kind : type, optional
        The class to expect, such as `Coreset`. A release of any other class is refused.

    Returns
    -------
    Release
        The result that was saved. :doc:`Saved formats </reference/formats>` lists the kinds.

    Raises
    ------
    InputError
        If the file is not a release, is damaged, or needs a newer privopt.

    Examples
    --------
    >>> homes = np.random.default_rng(0).random((5000, 2))
    >>> po.coreset(homes, domain=po.Box([0, 0], 1), epsilon=1).save("town.coreset")
    >>> po.load("town.coreset", kind=po.Coreset).domain.dimension
    2
    """
    if kind is not None and not (isinstance(kind, type) and issubclass(kind, Release)):
        raise InputError(f"kind must be a class of release, such as privopt.Coreset, not {kind!r}.")
    saved = read_release(path)
    if saved.kind not in KINDS:
        raise InputError(f"{path} holds a kind of release that needs a newer privopt. Upgrade.")
    found = resolve_name(KINDS[saved.kind])
    if kind is not None and not issubclass(found, kind):
        raise InputError(
            f"{path} holds a release of the kind {found.__name__}, not {kind.__name__}. "
            "Give the file that holds that kind."
        )
    with refusing_damage(path):
        return found.from_saved(saved)
