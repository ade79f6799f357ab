"""Checks that a data holder runs on their own mechanisms, solvers and simulated secrets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
