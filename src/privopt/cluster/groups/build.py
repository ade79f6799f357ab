"""The release of a coreset on zones, in groups or by weight."""

from privopt.cluster.groups.summary import GroupSummary
from privopt.cluster.groups.trees import GroupTrees, scaled
from privopt.cluster.groups.zones import ZoneSummary
from privopt.cluster.methods import TREE_DIMENSIONS
from privopt.data.domains import Domain
from privopt.data.inputs import Counting
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.measure.groups import Groups

# Each thread holds 8 bytes for each count, and each tree takes its own passes over the rows.
MOST_COUNTS, MOST_TREES = 2**24, 64


def check_request(domain: Domain, counting: Counting, method: str) -> None:
    if isinstance(domain, Zones):
        if method != "auto":
            raise InputError("Zones are counted directly, in one way. Leave out method.")
        most = MOST_COUNTS // len(domain.ids)
    elif method not in ("auto", "tree") or domain.dimension > TREE_DIMENSIONS:
        raise InputError(
            f"zone, by and weight need Zones, or the tree on at most {TREE_DIMENSIONS} columns. "
            "Leave them out, or release fewer columns with method='auto'."
        )
    else:
        most = MOST_TREES
    if counting.groups > most:
        raise InputError(
            f"by makes {counting.groups:,} groups, with one more label in each column for blanks, "
            f"and this domain takes at most {most:,}. List fewer labels or columns."
        )


def summarise(groups: Groups) -> GroupSummary:
    domain, counting = groups.domain, groups.counting
    if isinstance(domain, Zones):
        noisy, laplace = groups.by_zone(domain), groups.meter.budget.pure
        counts, deviation = noisy.values * counting.most, noisy.deviation * counting.most
        return ZoneSummary.of_counts(domain, counting, counts, deviation, laplace)
    from privopt.cluster.builders import tree

    trees = [scaled(tree.summarise(session), counting.most) for session in groups.sessions()]
    return GroupTrees.of_trees(counting, trees)
