"""The whole source, for tests that look at every kernel or class."""

import pkgutil
from importlib import import_module

import privopt


def every_module():
    """All but Spark's driver, which needs PySpark and defines neither."""
    names = (module.name for module in pkgutil.walk_packages(privopt.__path__, "privopt."))
    return [import_module(name) for name in names if name != "privopt.data.sources.spark"]
