"""Opening a saved release of any kind."""

from pkgutil import resolve_name
from typing import Any

from privopt.errors import InputError
from privopt.privacy.storage import MALFORMED, FilePath, damaged, read_release

# Where each kind's class is. Only the one that is needed is imported.
KINDS = {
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
    "lp-market": "privopt.lp.allocation.market:Market",
    "lp-solution": "privopt.lp.solution:Solution",
    "lsh-candidates": "privopt.cluster.builders.lsh.parts:Candidates",
    "lsh-choice": "privopt.cluster.builders.lsh.parts:Choice",
    "query-answers": "privopt.query.linear.answers:Answers",
    "query-block-median": "privopt.query.functions.sample_and_aggregate:BlockMedian",
    "query-distances": "privopt.query.distance.answers:Distances",
    "query-histogram": "privopt.query.linear.answers:Histogram",
    "query-low-rank": "privopt.query.lowrank.release:LowRank",
    "query-marginals": "privopt.query.tables.result:Marginals",
    "query-synthetic": "privopt.query.synthesis.result:Synthetic",
    "query-value": "privopt.query.functions.value:NoisyValue",
    "rings-points": "privopt.cluster.builders.rings.parts:PrivatePoints",
}


def load(path: FilePath) -> Any:
    """Open a release. It needs no raw data, costs no privacy and runs no code from the file."""
    saved = read_release(path)
    if isinstance(saved.kind, str) and saved.kind not in KINDS:
        raise InputError(f"{path} holds a kind of release that needs a newer privopt. Upgrade.")
    try:
        return resolve_name(KINDS[saved.kind]).from_saved(saved)
    except MALFORMED:
        raise damaged(path) from None
