"""Reproducible noise for tests. Whatever is made with it says that it is not private."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from privopt.privacy.noise.source import NoiseSource, active_source

__all__ = ["seeded_noise"]


class SeededNoise(NoiseSource):
    """The real samplers, fed by a seeded generator instead of the operating system."""

    private = False

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def random_bytes(self, count: int) -> bytes:
        return self._generator.bytes(count)


@contextmanager
def noise_from(source: NoiseSource) -> Iterator[None]:
    """Make releases started in this block, on this thread, draw from `source`."""
    source.private = False
    token = active_source.set(source)
    try:
        yield
    finally:
        active_source.reset(token)


def seeded_noise(seed: int) -> AbstractContextManager[None]:
    """Make the releases in a ``with`` block repeatable, for tests. They are NOT private.

    Their statements say so. A ledger that they are given is still charged.

    Parameters
    ----------
    seed : int
        The seed of the noise.

    Returns
    -------
    context manager
        It affects releases that start inside the block, on the same thread.

    Examples
    --------
    >>> with po.testing.seeded_noise(0):
    ...     release = po.query.evaluate(max, [40, 12], caps=100, lipschitz=1, epsilon=1)
    >>> release.statement.guarantee
    'NOT PRIVATE: made with testing noise, which can be reproduced'
    """
    return noise_from(SeededNoise(seed))
