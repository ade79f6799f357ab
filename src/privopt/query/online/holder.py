"""What the objects that answer over time have in common."""

import threading
from typing import NoReturn

from privopt.privacy.statement import Statement


class Holder:
    """Holds private data and a budget that is paid for. Only its answers may be published."""

    statement: Statement

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"A {type(self).__name__} holds private data and a budget, so it cannot be copied or "
            "pickled. Keep its answers instead."
        )
