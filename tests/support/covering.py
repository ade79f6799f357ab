"""Instances for the tests of covering."""

import numpy as np
import pyarrow as pa
import scipy.sparse


def towns(n_people=6000, n_sets=40, seed=0):
    """People in uneven places on a ring. Each set covers a stretch of it."""
    rng = np.random.default_rng(seed)
    homes = rng.choice(120, n_people, p=rng.dirichlet(np.full(120, 3)))
    starts = np.arange(n_sets) * 120 // n_sets
    return scipy.sparse.csr_array((homes[:, None] - starts) % 120 < rng.integers(4, 16, n_sets))


def names_of(matrix):
    return [f"site {at}" for at in range(matrix.shape[1])]


def table_of(matrix):
    people, sets = matrix.nonzero()
    return pa.table({"person": people, "set": np.array(names_of(matrix))[sets]})


def covered(matrix, sets):
    return np.count_nonzero(matrix[:, sets].sum(axis=1))


def plain_greedy(matrix, costs=None):
    """Until everybody is covered, with no privacy."""
    dense, chosen = matrix.toarray(), []
    while dense.any():
        chosen.append(np.argmax(dense.sum(axis=0) / (1 if costs is None else costs)))
        dense = dense[~dense[:, chosen[-1]]]
    return chosen
