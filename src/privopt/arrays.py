"""Array type aliases, and the one way in which loops are compiled."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Labels = NDArray[np.int32]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop, cached on disk and free to run on several threads at once.

    Fast-math stays off: without it every row gets the same IEEE arithmetic wherever it stands in
    a chunk, and comparisons with NaN are false. The privacy proofs rely on both.
    """
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so need not count references to any.

    Where short kernels pass an array to each other, that counting takes half of the time.
    """
    return _compiled(function, forceinline=True, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:
        # No folder is writable. A shared temporary one would let others choose the code to run.
        _warn_of_no_cache()
        return cast(Function, jit()(function))


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "privopt cannot save its compiled code, so every run compiles again. "
        "Set NUMBA_CACHE_DIR to a folder that only you can write.",
        RuntimeWarning,
        stacklevel=1,
    )


def inlined(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. A call with arrays costs 10 ns a row."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
