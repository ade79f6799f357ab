import numpy as np
import pytest

import privopt as po
from privopt.numerics.tridiagonal import BLOCK, InverseRoot
from privopt.query.linear import gaussian
from privopt.query.linear.gram import Gram


@pytest.mark.parametrize("size", [3, BLOCK, 2 * BLOCK + 1])
def test_the_inverse_root_matches_the_eigenvectors(size):
    rng = np.random.default_rng(size)
    off = rng.normal(size=size - 1) * (rng.random(size - 1) < 0.97)
    main = np.abs(np.append(off, 0)) + np.abs(np.append(0, off)) + 1e-3 * rng.random(size)
    values, vectors = np.linalg.eigh(np.diag(main) + np.diag(off, 1) + np.diag(off, -1))
    expected = vectors / np.sqrt(values) @ vectors.T
    root = InverseRoot(main, off, values[0])
    assert root.diagonal == pytest.approx(np.diag(expected), rel=1e-7)
    lower, ridged = root.factor(0.01), expected + 0.01 * np.diag(np.diag(expected))
    assert np.abs(lower - np.linalg.cholesky(ridged)).max() < 1e-6 * lower.max()


def test_a_band_gives_the_strategy_and_bound_of_the_general_method():
    factor = po.query.prefixes(150).factors[0]
    banded, general = Gram(factor), Gram(factor)
    assert banded.band is not None
    general.band = None
    (_, error, bound), (*_, other_bound) = gaussian.optimise(banded), gaussian.optimise(general)
    assert max(bound, other_bound) <= error <= bound * (1 + gaussian.TOLERANCE)
