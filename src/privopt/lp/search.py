"""The time that the solves of one release share, and what ended them early."""

import math
import time

# For integer programs, whose search may otherwise never end. The budget is spent by then, so it is
# long enough that few searches end with no point at all.
DEFAULT_SECONDS = 600.0


class Search:
    """The clock starts at the first solve, so that reading the private data takes none of it.

    stopped: whether a solve ended before it had proved its answer.
    interruption: what a signal handler raised. It is raised again once the result is made.
    """

    def __init__(self, seconds: float) -> None:
        self.stopped = False
        self.interruption: BaseException | None = None
        self._seconds = seconds
        self._deadline = math.nan

    def seconds_left(self) -> float:
        if math.isnan(self._deadline):
            self._deadline = time.monotonic() + self._seconds
        return max(self._deadline - time.monotonic(), 0)
