"""Private covering: choose sets for people, each of whom belongs to some of them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
