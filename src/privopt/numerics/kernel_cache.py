"""Keeping compiled kernels on disk between runs."""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Protocol, runtime_checkable

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps


@runtime_checkable
class Kernel(Protocol):
    py_func: Any
    targetoptions: dict[str, Any]


def cached_dispatcher(kernel: Kernel, listeners: list[Callable[[], None]]) -> Any:
    """The `listeners` are called whenever the cache lacks the code."""
    dispatcher: Any = numba.njit(**kernel.targetoptions)(kernel.py_func)
    try:
        dispatcher._cache = _Cache(kernel, listeners)
    except RuntimeError:
        # No folder is writable. A shared temporary one would let others choose the code to run.
        _warn_of_no_cache()
    return dispatcher


class _Cache(FunctionCache):
    def __init__(self, compiled: Kernel, listeners: list[Callable[[], None]]) -> None:
        super().__init__(compiled.py_func)  # type: ignore[no-untyped-call]
        self._cache_file: Any = _CheckedFiles(compiled, Path(self.cache_path))
        self._listeners = listeners

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler, in a quarter of a short command's time.

        Compiled code needs only the runtime. The compiler prepares itself if it has to run.
        """
        rtsys.initialize(target_context)
        code = self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        if code is None:
            for listener in self._listeners:
                listener()
        return code

    def save_overload(self, sig: Any, data: Any) -> None:
        """A ledger may have been charged by now, so a full disk must not end the release."""
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except OSError:
            _warn_of_no_cache()


class _CheckedFiles:
    """A kernel's compiled code, in a file for each signature. It replaces Numba's own files.

    Those raise if one is damaged, and stay in use when a constant or a helper changes in another
    source file. Here a file starts with a digest of its content and of all that went into it, and
    one that does not match is rewritten.
    """

    def __init__(self, compiled: Kernel, folder: Path) -> None:
        self._compiled, self._folder = compiled, folder

    def load(self, key: object) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        digest, content = stored[:32], stored[32:]
        if digest != self._digest(content):
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None

    def save(self, key: object, code: Any) -> None:
        content = dumps((key, code))
        self._path(key).write_bytes(self._digest(content) + content)

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        function = self._compiled.py_func
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        return self._folder / f"{name}.{variant}.{sys.implementation.cache_tag}.nbc"

    def _digest(self, content: bytes) -> bytes:
        facts = [numba.__version__, np.__version__, *ingredients(self._compiled, set())]
        return hashlib.sha256(repr(facts).encode() + content).digest()


def ingredients(value: object, seen: set[int], names: tuple[str, ...] = ()) -> Iterator[object]:
    """All that Numba builds into a kernel: its code, and each constant and helper that it names."""
    if isinstance(value, Kernel):
        function = value.py_func
        yield function.__module__, function.__qualname__
        if id(value) in seen:
            return
        seen.add(id(value))
        yield value.targetoptions
        codes = list(_nested(function.__code__))
        names = tuple(name for code in codes for name in code.co_names)
        for code in codes:
            yield code.co_code, code.co_names, code.co_varnames
            yield [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        used = [function.__globals__.get(name) for name in names]
        yield from ingredients((function.__defaults__, *captured, *used), seen, names)
    elif isinstance(value, tuple):
        yield getattr(value, "_fields", len(value))
        for part in value:
            yield from ingredients(part, seen, names)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in ("numpy", "numba", "math"):
            yield from ingredients(tuple(vars(value).get(name) for name in names), seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, EnumType):
        yield dict(value.__members__)
    elif isinstance(value, type | FunctionType):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", None)
    else:
        yield value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "privopt cannot save its compiled code, so every run compiles again. "
        "Set NUMBA_CACHE_DIR to a folder that has room, and that only you can write.",
        RuntimeWarning,
        stacklevel=1,
    )
