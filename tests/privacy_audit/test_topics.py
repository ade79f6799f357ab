"""Clusters, their sizes and their keywords under one budget, as `privopt cluster` makes them."""

from functools import partial

from messages import messages, with_person
from replay import audit

import privopt as po
from privopt.cli.commands.clusters import find_topics
from privopt.cluster.fitting import release_clusters
from privopt.data.inputs import Owners


def test_one_person_shows_only_through_the_meter():
    owners, budget, table = {"person": "user"}, {"epsilon": 3, "delta": 1e-6}, messages(900)
    odd = with_person(table, [(0, "lost secret"), (1, "late"), (2, None)])
    odd["embedding"][-3:] = [[1e300, -1e300, 0], [0, 0, 0], [0, 1e-320, 0]]
    for each in (table, odd):  # A fourth dimension makes the method Voronoi cells.
        each["embedding"] = [[*vector, 0] for vector in each["embedding"]]

    def release(data):
        space = po.Sphere(4), "embedding"
        fit = partial(release_clusters, data, 3, 2, *space, Owners(**owners), None)
        return find_topics(fit, data, "message", 0.4, owners, budget)

    assert audit(release, table, odd).observed["errors"] is None
