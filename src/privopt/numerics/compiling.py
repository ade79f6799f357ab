"""The one way in which loops are compiled. Numba is imported when the first of them is called."""

import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# Each is called when a kernel has to be compiled, which takes seconds.
listeners: list[Callable[[], None]] = []
# A kernel's first call often comes from several threads at once. From Python 3.12 `cached_property`
# has no lock, so each would make a dispatcher, and all but one could vanish under a calling kernel.
_making = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile a loop, cached on disk and free to run on several threads at once.

    Fast-math stays off: without it every row gets the same IEEE arithmetic wherever it stands in
    a chunk, and comparisons with NaN are false. The privacy proofs rely on both.
    """
    return cast(Function, Kernel(function, nogil=True))


def lean_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so need not count references to any.

    Where short kernels pass an array to each other, that counting takes half of the time.
    """
    return cast(Function, Kernel(function, nogil=True, forceinline=True, _nrt=False))


def inlined(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. A call with arrays costs 10 ns a row."""
    return cast(Function, Kernel(function, inline="always"))


class Kernel:
    """Stands for a Numba dispatcher.

    In another kernel, Numba types it by `_numba_type_`, and inlines it by `targetoptions` and
    `py_func`.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.targetoptions = {"error_model": "numpy", **options}
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__  # Pickled by name, like a function.

    @property
    def dispatcher(self) -> Any:
        if self._dispatcher is None:
            from privopt.numerics.kernel_cache import cached_dispatcher

            with _making:
                if self._dispatcher is None:
                    self._dispatcher = cached_dispatcher(self, listeners)
        return self._dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_
