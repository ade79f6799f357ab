"""Array type aliases, and the one way in which loops are compiled."""

from collections.abc import Callable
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
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. A call with arrays costs 10 ns a row."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
