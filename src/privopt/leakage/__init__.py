"""Approximations that leak a bounded number of bits. They are not differentially private."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
