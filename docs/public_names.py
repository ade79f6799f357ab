"""What the reference covers. The site and the tests of docstrings both take it from here."""

import inspect
from functools import cached_property

import privopt


def public_names(module=privopt, prefix=""):
    """Each name that a user may write after `po.`, with its function or class."""
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from public_names(member, f"{prefix}{name}.")
        else:
            yield prefix + name, member


def public_members(cls):
    """The methods and properties that privopt defines, less those marked `:meta private:`."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("privopt")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        versions = [inspect.getattr_static(base, name) for base in ours if name in vars(base)]
        member = getattr(cls, name, None)
        is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
        is_ours = not name.endswith("_request")  # scikit-learn adds these to each subclass.
        if is_code and is_ours and not any(":meta private:" in (v.__doc__ or "") for v in versions):
            yield name, member


def is_property(member):
    return isinstance(member, property | cached_property)
