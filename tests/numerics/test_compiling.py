"""Compiled code is reused only while it is whole and current, and its cache never fails a call."""

import importlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from modules import every_module
from numba.core import caching, config

from privopt.numerics import compiling, kernel_cache

HELPERS = """
from enum import IntEnum
import numpy as np
from privopt.numerics.compiling import inlined, kernel

class Kind(IntEnum):
    FIRST = {enum}

DIRECT, DOTTED, HIDDEN, TABLE = {direct}, {dotted}, {hidden}, np.array([{table}])

@inlined
def inner(x):
    return x + HIDDEN + {literal}

@kernel
def outer(x, step={default}):
    return inner(x) + step
"""
KERNELS = """
import made_helpers
from made_helpers import DIRECT, TABLE, Kind, outer
from privopt.numerics.compiling import kernel

@kernel
def total(x):
    return outer(x) + DIRECT + made_helpers.DOTTED + TABLE[0] + Kind.FIRST.value
"""
PARTS = dict.fromkeys(["enum", "direct", "dotted", "hidden", "table", "literal", "default"], 1)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write the helpers with some numbers changed, and import the kernel as a new run would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "made_kernels.py").write_text(KERNELS)

    def install(**changes):
        (tmp_path / "made_helpers.py").write_text(HELPERS.format(**PARTS | changes))
        importlib.invalidate_caches()
        forget()
        return importlib.import_module("made_kernels").total

    def forget():
        for name in ("made_kernels", "made_helpers"):
            sys.modules.pop(name, None)

    yield install
    forget()


def double(number):
    return 2 * number


def test_kernels_run_with_one_warning_when_no_cache_can_be_written(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(caching.os, "makedirs", refuse)
    kernel_cache._warn_of_no_cache.cache_clear()
    kernels = [compiling.kernel(double), compiling.lean_kernel(double)]
    with pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR") as caught:
        assert [each(21) for each in kernels] == [42, 42]
    assert len(caught) == 1


def test_threads_that_make_the_first_call_share_one_dispatcher(monkeypatch):
    def slowly(*_):
        time.sleep(0.05)
        return object()

    monkeypatch.setattr(kernel_cache, "cached_dispatcher", slowly)
    kernel = compiling.kernel(double)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: kernel.dispatcher, range(4)))) == 1


def reused(kernel):
    assert kernel(0) == len(PARTS)
    return bool(kernel.dispatcher.stats.cache_hits)


@pytest.mark.parametrize("part", PARTS)
def test_a_change_in_another_file_reaches_a_cached_kernel(install, part):
    assert [reused(install()), reused(install())] == [False, True]
    assert install(**{part: 2})(0) == len(PARTS) + 1


def test_a_new_process_compiles_a_kernel_after_it_has_loaded_one(install, tmp_path):
    """Loading skips the compiler's imports, which a later miss must make up for."""
    install()(0)
    script = (
        "from made_kernels import total; "
        "print(total(0), total(0.5), len(total.dispatcher.stats.cache_hits))"
    )
    script = f"from numba.core import config; config.CACHE_DIR = ''; {script}"
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert shown.split() == ["7", "7.5", "1"]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda old: old[:-9], lambda old: old[:999] + bytes(99) + old[1098:]],
    ids=["empty", "short", "zeroed"],
)
def test_a_damaged_cache_file_is_replaced(install, tmp_path, damage):
    install()(0)
    for path in (tmp_path / "__pycache__").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [reused(install()), reused(install())] == [False, True]


@pytest.mark.parametrize("failing", [(Path, "write_bytes"), (caching.os, "makedirs")])
def test_a_kernel_runs_when_its_cache_is_on_a_full_disk(install, monkeypatch, failing):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    total = install()
    assert total.dispatcher
    monkeypatch.setattr(*failing, full)
    kernel_cache._warn_of_no_cache.cache_clear()
    with pytest.warns(RuntimeWarning, match="has room"):
        assert not reused(total)


def test_each_kernel_uses_only_values_that_its_digest_describes_in_full():
    described = (type(None), int, float, str, bytes, tuple, list, dict)
    values = [value for module in every_module() for value in vars(module).values()]
    kernels = [value for value in values if isinstance(value, compiling.Kernel)]
    assert len(kernels) > 50
    for kernel in kernels:
        for part in kernel_cache.ingredients(kernel, set()):
            numpy = type(part).__module__ == "numpy"
            assert isinstance(part, described) or numpy or type(part) is type(len), kernel
