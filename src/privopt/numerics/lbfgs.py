"""L-BFGS within a box, by projection.

SciPy's L-BFGS-B reads its bounds in a Python loop and works on every entry, where here most of a
million rest at 0.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from privopt.numerics.arrays import Floats

MEMORY = 5
# The first step moves no entry by more than this.
FIRST_STEP = 0.1
# The search starts afresh when a step gains less than this, and ends if that gains no more.
LEAST_GAIN = 1e-8
MOST_BACKTRACKS = 12


def descend(
    objective: Callable[[Floats], tuple[float, Floats]], point: Floats, most: float, calls: int
) -> tuple[float, Floats]:
    """The least value found in about that many calls, and its flat point, from 0 to `most`."""
    value, gradient = objective(point)
    # Pairs of a step s and the change y that it made in the gradient.
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    while calls > 0:
        free = np.flatnonzero(((point > 0) & (gradient > 0)) | ((point < most) & (gradient < 0)))
        if not len(free):
            break
        step = _step(gradient[free], [(s[free], y[free]) for s, y in history])
        for backtracks in range(MOST_BACKTRACKS):
            trial, calls = point.copy(), calls - 1
            trial[free] = np.clip(point[free] - step / 4**backtracks, 0, most)
            lower, slope = objective(trial)
            if lower < value:
                break
        if lower < value - LEAST_GAIN:
            history.append((trial - point, slope - gradient))
            point, value, gradient = trial, lower, slope
        elif history:
            history.clear()
        else:
            break
    return value, point


def _step(gradient: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion, over the pairs along which the objective curves upwards."""
    pairs = [(s, y, curvature) for s, y in history if (curvature := s @ y) > 1e-18]
    if not pairs:
        return gradient * (FIRST_STEP / np.abs(gradient).max())
    step, parts = gradient.copy(), []
    for s, y, curvature in reversed(pairs):
        parts.append(s @ step / curvature)
        step -= parts[-1] * y
    _, y, curvature = pairs[-1]
    step *= curvature / (y @ y)
    for (s, y, curvature), part in zip(pairs, reversed(parts), strict=True):
        step += (part - y @ step / curvature) * s
    return step
