"""Clusters, their sizes and their keywords under one budget, as `privopt cluster` makes them."""

from functools import partial

from messages import messages, with_person
from replay import audit

import privopt as po
from privopt.cli.commands.clusters import find_topics


def test_one_person_shows_only_through_the_meter():
    model = partial(po.KMeans, 3, domain=po.Sphere(3), columns="embedding", method="voronoi")
    owners, budget, table = {"person": "user"}, {"epsilon": 3, "delta": 1e-6}, messages(900)
    odd = with_person(table, [(0, "lost secret"), (1, "late"), (2, None)])
    odd["embedding"][-3:] = [[1e300, -1e300, 0], [0, 0, 0], [0, 1e-320, 0]]

    def release(data):
        return find_topics(partial(model, **owners), data, "message", 0.4, owners, budget)

    assert audit(release, table, odd).observed["errors"] is None
