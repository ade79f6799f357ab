"""Compiling kernels where nothing can be written, as in a read-only container."""

import pytest
from numba.core import caching

from privopt import arrays


def double(number):
    return 2 * number


def test_kernels_run_with_one_warning_when_no_cache_can_be_written(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(caching.os, "makedirs", refuse)
    arrays._warn_of_no_cache.cache_clear()
    with pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR") as caught:
        kernels = [arrays.kernel(double), arrays.lean_kernel(double)]
    monkeypatch.undo()
    assert len(caught) == 1
    assert [each(21) for each in kernels] == [42, 42]
